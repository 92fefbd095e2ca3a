package trend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/undlq/undlq/internal/awsx"
)

// The metrics of a queue.
const (
	Visible   = "ApproximateNumberOfMessagesVisible"
	InFlight  = "ApproximateNumberOfMessagesNotVisible"
	Delayed   = "ApproximateNumberOfMessagesDelayed"
	OldestAge = "ApproximateAgeOfOldestMessage"
	Sent      = "NumberOfMessagesSent"
	Received  = "NumberOfMessagesReceived"
	Deleted   = "NumberOfMessagesDeleted"
)

// The metrics of a topic.
const (
	Published   = "NumberOfMessagesPublished"
	Delivered   = "NumberOfNotificationsDelivered"
	Failed      = "NumberOfNotificationsFailed"
	FilteredOut = "NumberOfNotificationsFilteredOut"
	Redriven    = "NumberOfNotificationsRedrivenToDlq"
	NotRedriven = "NumberOfNotificationsFailedToRedriveToDlq"
)

// The metrics of a function.
const (
	Invocations = "Invocations"
	Errors      = "Errors"
	Throttles   = "Throttles"
)

const (
	windowMinutes = 60
	// recentMinutes is long enough to ride out the lag and noise of SQS's counts.
	recentMinutes = 10
	// maxQueries is GetMetricData's limit.
	maxQueries = 500
)

// Metric names one metric of one resource.
type Metric struct{ Namespace, Name, Dimension, Resource string }

// QueueMetric names a metric of the queue with this name.
func QueueMetric(queue, name string) Metric { return Metric{"AWS/SQS", name, "QueueName", queue} }

// TopicMetric names a metric of the topic with this name.
func TopicMetric(topic, name string) Metric { return Metric{"AWS/SNS", name, "TopicName", topic} }

// FunctionMetric names a metric of a function, all its versions together.
func FunctionMetric(function, name string) Metric {
	function, _, _ = strings.Cut(function, ":")
	return Metric{"AWS/Lambda", name, "FunctionName", function}
}

// isLevel tells a level, such as a depth, from a count of events.
func (m Metric) isLevel() bool { return strings.HasPrefix(m.Name, "Approximate") }

// Series has a value for each minute up to now, oldest first. A count spans the
// last hour; a level begins at its first report. Without any report it is empty.
type Series []float64

// Sum adds up a count.
func (s Series) Sum() (sum float64) {
	for _, value := range s {
		sum += value
	}
	return sum
}

// Last is the newest value, or zero.
func (s Series) Last() float64 {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1]
}

// Recent is the last ten minutes.
func (s Series) Recent() Series { return s[max(0, len(s)-recentMinutes):] }

// PerMinute is how fast a level changed in the last ten minutes.
func (s Series) PerMinute() float64 {
	recent := s.Recent()
	if len(recent) < 2 {
		return 0
	}
	return (recent.Last() - recent[0]) / float64(len(recent)-1)
}

// Read fetches the last hour of each metric. With an error it still returns what it could read.
func Read(ctx context.Context, clients *awsx.Clients, region string, metrics []Metric) (map[Metric]Series, error) {
	start := time.Now().Truncate(time.Minute).Add(-(windowMinutes - 1) * time.Minute)
	all := make(map[Metric]Series, len(metrics))
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(4)
	for batch := range slices.Chunk(metrics, maxQueries) {
		group.Go(func() error {
			reports, err := readBatch(ctx, clients.CloudWatch(region), batch, start, windowMinutes)
			mu.Lock()
			defer mu.Unlock()
			for i, byMinute := range reports {
				all[batch[i]] = fill(byMinute, batch[i].isLevel())
			}
			return fail(clients, err, "cloudwatch:GetMetricData")
		})
	}
	return all, group.Wait()
}

// ReadMinutes returns, for each metric's index, what it reported by minute since start. It fills no gaps.
func ReadMinutes(ctx context.Context, clients *awsx.Clients, region string, metrics []Metric, start time.Time, minutes int) (map[int]map[int]float64, error) {
	reports, err := readBatch(ctx, clients.CloudWatch(region), metrics, start, minutes)
	return reports, fail(clients, err, "cloudwatch:GetMetricData")
}

func readBatch(ctx context.Context, client *cloudwatch.Client, metrics []Metric, start time.Time, minutes int) (map[int]map[int]float64, error) {
	input := &cloudwatch.GetMetricDataInput{StartTime: &start, EndTime: aws.Time(start.Add(time.Duration(minutes) * time.Minute))}
	for i, metric := range metrics {
		input.MetricDataQueries = append(input.MetricDataQueries, metric.query(i))
	}
	reports := map[int]map[int]float64{}
	for pages := cloudwatch.NewGetMetricDataPaginator(client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx, askOnce)
		if err != nil {
			return nil, err
		}
		for _, result := range page.MetricDataResults {
			if result.StatusCode == types.StatusCodeForbidden || result.StatusCode == types.StatusCodeInternalError {
				return nil, awsx.EntryError(aws.String(string(result.StatusCode)), result.Label)
			}
			i, err := strconv.Atoi(strings.TrimPrefix(aws.ToString(result.Id), "m"))
			if err != nil || i < 0 || i >= len(metrics) || len(result.Values) != len(result.Timestamps) {
				return nil, fmt.Errorf("the reply has a malformed result %q", aws.ToString(result.Id))
			}
			if reports[i] == nil {
				reports[i] = map[int]float64{}
			}
			for j, at := range result.Timestamps {
				reports[i][int(at.Sub(start)/time.Minute)] = result.Values[j]
			}
		}
	}
	return reports, nil
}

// fail puts plain words in place of the decoder's complaint about an emulator's reply.
func fail(clients *awsx.Clients, err error, permission string) error {
	if _, garbled := errors.AsType[*smithy.DeserializationError](err); garbled {
		err = errors.New("the endpoint does not answer in CloudWatch's CBOR protocol")
	}
	return clients.Fail(err, permission, "")
}

// askOnce keeps an endpoint that does not serve CloudWatch from stalling a
// command: every caller can do without the answer. Throttling is worth a wait.
func askOnce(o *cloudwatch.Options) { o.Retryer = throttleOnly{o.Retryer} }

type throttleOnly struct{ aws.Retryer }

func (throttleOnly) IsErrorRetryable(err error) bool { return awsx.IsThrottle(err) }

func (m Metric) query(index int) types.MetricDataQuery {
	statistic := "Sum"
	if m.isLevel() {
		statistic = "Maximum"
	}
	return types.MetricDataQuery{
		Id: aws.String("m" + strconv.Itoa(index)),
		MetricStat: &types.MetricStat{
			Metric: &types.Metric{
				Namespace: &m.Namespace, MetricName: &m.Name,
				Dimensions: []types.Dimension{{Name: &m.Dimension, Value: &m.Resource}},
			},
			Period: aws.Int32(60), Stat: &statistic,
		},
	}
}

// fill closes the gaps: a minute without a report counted nothing, or kept its level.
func fill(byMinute map[int]float64, level bool) Series {
	if len(byMinute) == 0 {
		return nil
	}
	var series Series
	for minute := range windowMinutes {
		value, reported := byMinute[minute]
		switch {
		case reported || !level:
			series = append(series, value)
		case len(series) > 0:
			series = append(series, series.Last())
		}
	}
	return series
}
