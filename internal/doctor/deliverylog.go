package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

// A tally of reasons needs a sample of the log, not all of it.
const (
	maxLogRecords = 1000
	maxLogPages   = 10
)

// loggingPrefixes begin the names of a protocol's logging attributes. Email has no delivery logs, and SMS's are the account's.
var loggingPrefixes = map[string]string{
	"sqs": "SQS", "lambda": "Lambda", "http": "HTTP", "https": "HTTP", "firehose": "Firehose", "application": "Application",
}

// LogRecord is one delivery attempt in SNS's delivery logs. Its text is safe to print.
type LogRecord struct {
	Endpoint string `json:"endpoint"`
	// Status is SUCCESS or FAILURE.
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`
}

func successLog(topicARN string) string {
	return "sns/" + regionOf(topicARN) + "/" + accountOf(topicARN) + "/" + awsx.Name(topicARN)
}

func failureLog(topicARN string) string { return successLog(topicARN) + "/Failure" }

// loggingRoles lists the roles with which a topic writes delivery logs.
func loggingRoles(t *topic) (arns []string) {
	for name, arn := range t.attributes.value {
		if strings.HasSuffix(name, "FeedbackRoleArn") && arn != "" {
			arns = append(arns, arn)
		}
	}
	slices.Sort(arns)
	return slices.Compact(arns)
}

// readLog returns a group's records since a time: all, or those of one message.
func (d *Doctor) readLog(ctx context.Context, topicARN, group, messageID string, since time.Time) (records []LogRecord, err error) {
	input := &cloudwatchlogs.FilterLogEventsInput{LogGroupName: &group, StartTime: aws.Int64(since.UnixMilli()), Limit: aws.Int32(maxLogRecords)}
	if messageID != "" {
		input.FilterPattern = aws.String(`"` + messageID + `"`)
	}
	pages := cloudwatchlogs.NewFilterLogEventsPaginator(d.clients.Logs(regionOf(topicARN)), input)
	for n := 0; pages.HasMorePages() && n < maxLogPages && len(records) < maxLogRecords; n++ {
		page, err := pages.NextPage(ctx)
		if awsx.IsNotFound(err) { // SNS creates the group with its first record.
			break
		} else if err != nil {
			return records, d.clients.Fail(err, "logs:FilterLogEvents", group)
		}
		for _, event := range page.Events {
			line := gjson.Parse(aws.ToString(event.Message))
			if line.Get("status").Exists() && (messageID == "" || line.Get("notification.messageId").Str == messageID) {
				records = append(records, newLogRecord(line))
			}
		}
	}
	return records, nil
}

func newLogRecord(line gjson.Result) LogRecord {
	record := LogRecord{Endpoint: safe.Line(safe.Endpoint(line.Get("delivery.destination").Str)), Status: safe.Line(line.Get("status").Str)}
	if record.Status == "SUCCESS" {
		return record
	}
	response := line.Get("delivery.providerResponse").String()
	if code := gjson.Get(response, "ErrorCode").Str; code != "" {
		response = strings.TrimSuffix(code+": "+gjson.Get(response, "ErrorMessage").Str, ": ")
	}
	words := strings.Fields(cmp.Or(response, "no reason given"))
	for i, word := range words {
		words[i] = safe.Endpoint(word)
	}
	record.Reason = safe.Line(fmt.Sprintf("%.200s", strings.Join(words, " ")))
	if status := line.Get("delivery.statusCode").Int(); status != 0 {
		record.Reason += fmt.Sprintf(" (status %d)", status)
	}
	return record
}
