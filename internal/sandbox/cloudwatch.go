package sandbox

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

func init() {
	register("monitoring", service{protocol: cborProtocol{}, prefix: "cloudwatch", denied: &Error{Status: http.StatusForbidden, Code: "AccessDenied"}})
	handle("monitoring", "GetMetricData", (*Sandbox).getMetricData)
	handle("monitoring", "DescribeAlarms", (*Sandbox).describeAlarms)
}

const (
	depthMetric      = "ApproximateNumberOfMessagesVisible"
	maxMetricQueries = 500
)

type dimension struct{ Name, Value string }

type metricName struct {
	Namespace, MetricName string
	Dimensions            []dimension
}

// metricKey tells one metric from all others.
type metricKey struct {
	region, account, namespace, name string
	dimension
}

func metricOf(resourceARN, name string) metricKey {
	resource, err := arn.Parse(resourceARN)
	must(err)
	kind := map[string][2]string{"sqs": {"AWS/SQS", "QueueName"}, "sns": {"AWS/SNS", "TopicName"}, "lambda": {"AWS/Lambda", "FunctionName"}}[resource.Service]
	return metricKey{resource.Region, resource.AccountID, kind[0], name, dimension{kind[1], strings.TrimPrefix(resource.Resource, "function:")}}
}

type cloudWatch struct {
	// values holds each metric by Unix minute.
	values map[metricKey]map[int64]float64
	alarms []Alarm
	// counted is set once metrics are live, and holds the topics' counts as of the last report.
	counted map[*Topic]TopicCounts
}

func (w *cloudWatch) minutes(key metricKey) map[int64]float64 {
	if w.values[key] == nil {
		w.values[key] = map[int64]float64{}
	}
	return w.values[key]
}

// PutMetric sets a metric of the queue, topic or function with this ARN: a
// value a minute, the last of them for this minute.
func (sb *Sandbox) PutMetric(resourceARN, name string, values ...float64) {
	defer sb.lock()()
	minutes, first := sb.metrics.minutes(metricOf(resourceARN, name)), sb.Now().Unix()/60-int64(len(values))+1
	for i, value := range values {
		minutes[first+int64(i)] = value
	}
}

// LiveMetrics makes the depths of queues and the counts of topics show in CloudWatch from now on.
func (sb *Sandbox) LiveMetrics() {
	defer sb.lock()()
	w := &sb.metrics
	w.counted = map[*Topic]TopicCounts{}
	for _, t := range sb.topics {
		w.counted[t] = t.counts
	}
}

// report brings live metrics up to date.
func (w *cloudWatch) report(sb *Sandbox) {
	if w.counted == nil {
		return
	}
	minute := sb.Now().Unix() / 60
	for _, q := range sb.queues {
		q.advance()
		w.minutes(metricOf(q.ARN, depthMetric))[minute] = float64(q.reportedDepth().visible)
	}
	for _, t := range sb.topics {
		now, before := t.counts, w.counted[t]
		w.counted[t] = now
		for name, more := range map[string]int{
			"NumberOfMessagesPublished":                 now.Published - before.Published,
			"NumberOfNotificationsDelivered":            now.Delivered - before.Delivered,
			"NumberOfNotificationsFilteredOut":          now.Filtered - before.Filtered,
			"NumberOfNotificationsFailed":               now.Failed - before.Failed,
			"NumberOfNotificationsRedrivenToDlq":        now.DeadLettered - before.DeadLettered,
			"NumberOfNotificationsFailedToRedriveToDlq": now.NotDeadLettered - before.NotDeadLettered,
		} {
			if more > 0 {
				w.minutes(metricOf(t.ARN, name))[minute] += float64(more)
			}
		}
	}
}

type metricStat struct {
	Metric metricName
	Period int
	Stat   string
}

type metricQuery struct {
	ID         string      `json:"Id"`
	MetricStat *metricStat `json:",omitempty"`
	Expression string      `json:",omitempty"`
}

type getMetricDataInput struct {
	MetricDataQueries  []metricQuery
	StartTime, EndTime time.Time
	NextToken          string
}

type metricResult struct {
	ID                string `json:"Id"`
	Label, StatusCode string
	Timestamps        []time.Time
	Values            []float64
}

type getMetricDataOutput struct {
	MetricDataResults []metricResult
	NextToken         string `json:",omitempty"`
}

// getMetricData answers newest first, as CloudWatch does unless told.
func (sb *Sandbox) getMetricData(c *call, in *getMetricDataInput) (out getMetricDataOutput, err error) {
	if n := len(in.MetricDataQueries); n == 0 || n > maxMetricQueries {
		return out, errorf(400, "ValidationError", "MetricDataQueries must have from 1 to %d members.", maxMetricQueries)
	}
	w := &sb.metrics
	w.report(sb)
	queries, next, err := page(sb, in.MetricDataQueries, in.NextToken, maxMetricQueries)
	for _, query := range queries {
		stat := query.MetricStat
		if stat == nil || stat.Period != 60 || len(stat.Metric.Dimensions) != 1 {
			return out, errorf(400, "ValidationError", "The sandbox serves metrics by the minute, with one dimension.")
		}
		result := metricResult{ID: query.ID, Label: stat.Metric.MetricName, StatusCode: "Complete"}
		minutes := w.values[metricKey{c.Region, c.Account, stat.Metric.Namespace, stat.Metric.MetricName, stat.Metric.Dimensions[0]}]
		for _, minute := range slices.Backward(slices.Sorted(maps.Keys(minutes))) {
			if at := time.Unix(minute*60, 0); !at.Before(in.StartTime) && at.Before(in.EndTime) {
				result.Timestamps, result.Values = append(result.Timestamps, at), append(result.Values, minutes[minute])
			}
		}
		out.MetricDataResults = append(out.MetricDataResults, result)
	}
	out.NextToken = next
	return out, err
}

// Alarm is a CloudWatch alarm in the default account and region. Set ResourceARN and Metric, or Query, or Rule.
type Alarm struct {
	Name, ResourceARN, Metric string
	// Math wraps the metric in metric math.
	Math bool
	// Query is a Metrics Insights query, and Rule makes a composite alarm.
	Query, Rule string
	Actions     []string
	// Disabled turns the actions off.
	Disabled bool
	// State, unless set, is ALARM for the depth of a queue that is not empty, and else OK.
	State string
}

// PutAlarm adds an alarm.
func (sb *Sandbox) PutAlarm(alarm Alarm) {
	defer sb.lock()()
	w := &sb.metrics
	w.alarms = append(w.alarms, alarm)
}

type alarmRow struct {
	AlarmName, AlarmArn, StateValue string
	ActionsEnabled                  bool
	AlarmActions                    []string
	Namespace                       string        `json:",omitempty"`
	MetricName                      string        `json:",omitempty"`
	Dimensions                      []dimension   `json:",omitempty"`
	Metrics                         []metricQuery `json:",omitempty"`
	AlarmRule                       string        `json:",omitempty"`
}

type describeAlarmsInput struct {
	AlarmTypes []string
	MaxRecords int
	NextToken  string
}

type describeAlarmsOutput struct {
	MetricAlarms, CompositeAlarms []alarmRow
	NextToken                     string `json:",omitempty"`
}

func (sb *Sandbox) describeAlarms(c *call, in *describeAlarmsInput) (out describeAlarmsOutput, err error) {
	if c.Region != Region || c.Account != Account {
		return out, nil
	}
	alarms, next, err := page(sb, sb.metrics.alarms, in.NextToken, min(cmp.Or(in.MaxRecords, 50), 100))
	for _, alarm := range alarms {
		if alarm.Rule == "" {
			out.MetricAlarms = append(out.MetricAlarms, sb.alarmRow(alarm))
		} else if slices.Contains(in.AlarmTypes, "CompositeAlarm") {
			out.CompositeAlarms = append(out.CompositeAlarms, sb.alarmRow(alarm))
		}
	}
	out.NextToken = next
	return out, err
}

func (sb *Sandbox) alarmRow(a Alarm) alarmRow {
	row := alarmRow{
		AlarmName: a.Name, AlarmArn: makeARN("cloudwatch", "", "", "alarm:"+a.Name), StateValue: cmp.Or(a.State, "OK"),
		ActionsEnabled: !a.Disabled, AlarmActions: a.Actions, AlarmRule: a.Rule,
	}
	if q := sb.queue(a.ResourceARN); a.State == "" && a.Metric == depthMetric && q != nil && q.reportedDepth().visible > 0 {
		row.StateValue = "ALARM"
	}
	if a.Query != "" {
		row.Metrics = []metricQuery{{ID: "q", Expression: a.Query}}
	}
	if a.ResourceARN == "" {
		return row
	}
	key := metricOf(a.ResourceARN, a.Metric)
	if watched := (metricName{key.namespace, key.name, []dimension{key.dimension}}); a.Math {
		row.Metrics = []metricQuery{{ID: "e", Expression: "RATE(m)"}, {ID: "m", MetricStat: &metricStat{watched, 60, "Maximum"}}}
	} else {
		row.Namespace, row.MetricName, row.Dimensions = watched.Namespace, watched.MetricName, watched.Dimensions
	}
	return row
}
