package trend_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/sandbox"
	"github.com/undlq/undlq/internal/trend"
)

func TestSparkline(t *testing.T) {
	for want, values := range map[string][]float64{
		"": nil, "▁▁": {0, 0}, "▃▃": {75, 75}, "▁▂▅█": {0, 1, 500, 1000}, "██": {999, 1000},
		"▁█▁": trend.Fit([]float64{0, 0, 9, 0, 0, 0, 0}, 3),
	} {
		if got := trend.Sparkline(values); got != want {
			t.Errorf("%v: got %s, want %s", values, got, want)
		}
	}
}

func TestFetchReadsAThousandQueuesInFewCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		var names []string
		arn := func(i int) string { return "arn:aws:sqs:us-east-1:123456789012:" + names[i] }
		for i := range 1000 {
			names = append(names, fmt.Sprint("q", i))
		}
		sb.PutMetric(arn(999), trend.Visible, 0, 12, 24)
		states := []trend.AlarmState{trend.AlarmFiring, trend.AlarmOK, trend.AlarmNoData, trend.AlarmSilent, trend.AlarmNone}
		for i, alarm := range []sandbox.Alarm{{State: "ALARM"}, {Math: true}, {State: "INSUFFICIENT_DATA"}, {Disabled: true}} {
			alarm.Name, alarm.ResourceARN, alarm.Metric, alarm.Actions = names[i], arn(i), trend.Visible, []string{"pager"}
			sb.PutAlarm(alarm)
		}
		queues, err := trend.Fetch(t.Context(), awsx.New(sb.Config()), names)
		if last := queues["q999"]; err != nil || !slices.Equal(last.Depth, []float64{0, 12, 24}) || last.PerMinute != 12 || len(queues["q0"].Depth) > 0 || sb.Calls() != 3 {
			t.Errorf("got %+v, %v after %v", last, err, sb.CallCounts())
		}
		for i, want := range states {
			if got := queues[names[i]].Alarm; got != want {
				t.Errorf("%s: got %s, want %s", names[i], got, want)
			}
		}

		sb.Deny("cloudwatch:DescribeAlarms")
		queues, err = trend.Fetch(t.Context(), awsx.New(sb.Config()), names)
		if last := queues["q999"]; !awsx.IsDenied(err) || last.PerMinute != 12 || last.Alarm != trend.AlarmUnchecked {
			t.Errorf("got %+v, %v", last, err)
		}
	})
}

func TestReadFillsGapsAndAsksABrokenEndpointOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb := sandbox.New()
		defer sb.Close()
		q, clients := sb.CreateQueue("q", sandbox.QueueOptions{}), awsx.New(sb.Config())
		sb.PutMetric(q.ARN, trend.Visible, 7)
		sb.PutMetric(q.ARN, trend.Sent, 7)
		time.Sleep(2 * time.Minute)
		level, count := trend.QueueMetric("q", trend.Visible), trend.QueueMetric("q", trend.Sent)
		got, err := trend.Read(t.Context(), clients, "", []trend.Metric{level, count})
		if err != nil || !slices.Equal(got[level], trend.Series{7, 7, 7}) || len(got[count]) != 60 || !slices.Equal(got[count][56:], trend.Series{0, 7, 0, 0}) {
			t.Errorf("got %v, %v", got, err)
		}

		sb.ResetCalls()
		sb.FailNext("cloudwatch:GetMetricData", 1, sandbox.Fault{Err: sandbox.ErrThrottled})
		sb.Fail("cloudwatch:GetMetricData", sandbox.Fault{Err: sandbox.ErrInternal})
		if _, err := trend.Read(t.Context(), clients, "", []trend.Metric{level}); err == nil || sb.Calls() != 2 {
			t.Errorf("got %v after %d calls, want one for the throttle and one for the failure", err, sb.Calls())
		}
	})
}
