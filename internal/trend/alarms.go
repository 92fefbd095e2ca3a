package trend

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/undlq/undlq/internal/awsx"
)

// AlarmState sums up the alarms on a resource, in words fit for display.
type AlarmState string

// The states. AlarmSilent means that there are alarms, but none would tell anyone.
const (
	AlarmFiring    AlarmState = "firing"
	AlarmOK        AlarmState = "ok"
	AlarmNoData    AlarmState = "no data"
	AlarmSilent    AlarmState = "no action"
	AlarmNone      AlarmState = "none"
	AlarmUnchecked AlarmState = "not checked"
)

// Alarm is a CloudWatch alarm.
type Alarm struct {
	Name, ARN string
	State     types.StateValue
	// Metrics are those it watches, directly or through metric math.
	Metrics []Metric
	// Queries are its Metrics Insights queries, which can watch every queue at once.
	Queries []string
	// Actions are the ARNs that it calls when it fires, unless Disabled.
	Actions  []string
	Disabled bool
	// Acts reports whether firing does anything, by itself or through a composite alarm.
	Acts bool
}

// Alarms is a list of alarms.
type Alarms []Alarm

// ReadAlarms lists every alarm of a region: CloudWatch's lookup by metric takes
// a call per metric, and misses alarms that use metric math.
func ReadAlarms(ctx context.Context, clients *awsx.Clients, region string) (Alarms, error) {
	var alarms Alarms
	actingRules := ""
	pages := cloudwatch.NewDescribeAlarmsPaginator(clients.CloudWatch(region), &cloudwatch.DescribeAlarmsInput{
		AlarmTypes: []types.AlarmType{types.AlarmTypeMetricAlarm, types.AlarmTypeCompositeAlarm}, MaxRecords: aws.Int32(100),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx, askOnce)
		if err != nil {
			return nil, fail(clients, err, "cloudwatch:DescribeAlarms")
		}
		for _, a := range page.MetricAlarms {
			alarm := newAlarm(a.AlarmName, a.AlarmArn, a.StateValue, a.ActionsEnabled, a.AlarmActions)
			alarm.watch(a.Namespace, a.MetricName, a.Dimensions)
			for _, query := range a.Metrics {
				if stat := query.MetricStat; stat != nil && stat.Metric != nil {
					alarm.watch(stat.Metric.Namespace, stat.Metric.MetricName, stat.Metric.Dimensions)
				} else if text := aws.ToString(query.Expression); strings.Contains(text, "AWS/SQS") {
					alarm.Queries = append(alarm.Queries, text)
				}
			}
			alarms = append(alarms, alarm)
		}
		for _, a := range page.CompositeAlarms {
			alarm := newAlarm(a.AlarmName, a.AlarmArn, a.StateValue, a.ActionsEnabled, a.AlarmActions)
			if alarm.Acts {
				actingRules += aws.ToString(a.AlarmRule)
			}
			alarms = append(alarms, alarm)
		}
	}
	// A rule names an alarm as ALARM(name), quoted or not, or by its ARN.
	actingRules = strings.NewReplacer(`"`, "", ":alarm:", "(").Replace(actingRules)
	for i, alarm := range alarms {
		alarms[i].Acts = alarm.Acts || strings.Contains(actingRules, "("+alarm.Name+")")
	}
	return alarms, nil
}

func newAlarm(name, arn *string, state types.StateValue, enabled *bool, actions []string) Alarm {
	disabled := enabled != nil && !*enabled
	return Alarm{
		Name: aws.ToString(name), ARN: aws.ToString(arn), State: state,
		Actions: actions, Disabled: disabled, Acts: !disabled && len(actions) > 0,
	}
}

func (a *Alarm) watch(namespace, name *string, dimensions []types.Dimension) {
	for _, d := range dimensions {
		a.Metrics = append(a.Metrics, Metric{aws.ToString(namespace), aws.ToString(name), aws.ToString(d.Name), aws.ToString(d.Value)})
	}
}

// OnQueue keeps the alarms that watch one of these metrics of a queue, or any of its metrics if none is named.
func (all Alarms) OnQueue(queue string, names ...string) Alarms {
	watches := func(m Metric) bool {
		return m == QueueMetric(queue, m.Name) && (len(names) == 0 || slices.Contains(names, m.Name))
	}
	// The state of a query over many queues says nothing of this one, so it counts only when a metric is named.
	covers := func(query string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(query, name) }) &&
			(!strings.Contains(strings.ToUpper(query), " WHERE ") || strings.Contains(query, "'"+queue+"'"))
	}
	var kept Alarms
	for _, alarm := range all {
		if slices.ContainsFunc(alarm.Metrics, watches) || slices.ContainsFunc(alarm.Queries, covers) {
			kept = append(kept, alarm)
		}
	}
	return kept
}

// Act reports whether any of the alarms would do anything on firing.
func (all Alarms) Act() bool { return slices.ContainsFunc(all, func(a Alarm) bool { return a.Acts }) }

// State sums the alarms up.
func (all Alarms) State() AlarmState {
	some := func(state types.StateValue) bool {
		return slices.ContainsFunc(all, func(a Alarm) bool { return a.State == state })
	}
	switch {
	case len(all) == 0:
		return AlarmNone
	case some(types.StateValueAlarm):
		return AlarmFiring
	case !all.Act():
		return AlarmSilent
	case some(types.StateValueOk):
		return AlarmOK
	default:
		return AlarmNoData
	}
}
