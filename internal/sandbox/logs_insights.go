package sandbox

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

func init() {
	handle("logs", "StartQuery", (*Sandbox).startQuery)
	handle("logs", "GetQueryResults", (*Sandbox).getQueryResults)
	handle("logs", "StopQuery", (*Sandbox).stopQuery)
}

// logQuery is a Logs Insights query. It scans at a steady rate for queryTime.
type logQuery struct {
	started time.Time
	stopped bool
	bytes   int
	rows    []logEvent
}

const queryTime = time.Second

// RunningQueries counts the Logs Insights queries that are neither complete nor stopped.
func (sb *Sandbox) RunningQueries() (n int) {
	defer sb.lock()()
	for _, q := range sb.logQueries {
		if q.status() == "Running" {
			n++
		}
	}
	return n
}

func (q *logQuery) status() string {
	switch {
	case q.stopped:
		return "Cancelled"
	case time.Since(q.started) < queryTime:
		return "Running"
	}
	return "Complete"
}

type startQueryInput struct {
	LogGroupName, QueryString string
	LogGroupIdentifiers       []string
	StartTime, EndTime        int64
	Limit                     int
}

func (in *startQueryInput) describe(_ *Sandbox, c *call) {
	if c.Resource = cmp.Or(in.LogGroupName, strings.Join(in.LogGroupIdentifiers, " ")); !strings.HasPrefix(c.Resource, "arn:") {
		c.Resource = c.arn("logs", "log-group:"+c.Resource)
	}
}

// queryForm is the one form of query that the sandbox reads.
var queryForm = regexp.MustCompile(`^fields @timestamp, @message, @logStream(?: \| filter @message like /((?:[^/\\]|\\.)+)/)? \| sort @timestamp asc$`)

func (sb *Sandbox) startQuery(c *call, in *startQueryInput) (map[string]string, error) {
	const maxQueryRows = 100_000
	g, parts := sb.findLogGroup(c.Resource), queryForm.FindStringSubmatch(in.QueryString)
	switch {
	case g == nil:
		return nil, errNoLogGroup
	case in.Limit > maxQueryRows || in.StartTime > in.EndTime:
		return nil, errorf(400, "InvalidParameterException", "The limit or the time range is invalid.")
	case parts == nil:
		return nil, errorf(400, "MalformedQueryException", "The sandbox does not read this query.")
	}
	filter, err := regexp.Compile(parts[1])
	if err != nil {
		return nil, errorf(400, "MalformedQueryException", "%v", err)
	}
	q := &logQuery{started: time.Now()}
	for _, e := range g.events[g.after(in.StartTime*1000-1):g.after(in.EndTime*1000)] {
		if q.bytes += len(e.Message); len(q.rows) < cmp.Or(in.Limit, maxLogEvents) && filter.MatchString(e.Message) {
			q.rows = append(q.rows, e)
		}
	}
	sb.logQueries = append(sb.logQueries, q)
	return map[string]string{"queryId": strconv.Itoa(len(sb.logQueries) - 1)}, nil
}

type queryInput struct{ QueryID, NextToken string }

func (sb *Sandbox) logQuery(id string) (*logQuery, error) {
	if i, err := strconv.Atoi(id); err == nil && 0 <= i && i < len(sb.logQueries) {
		return sb.logQueries[i], nil
	}
	return nil, errorf(400, "ResourceNotFoundException", "The query does not exist.")
}

type resultField struct {
	Field string `json:"field"`
	Value string `json:"value"`
}

type queryResultsOutput struct {
	Status     string             `json:"status"`
	Results    [][]resultField    `json:"results"`
	Statistics map[string]float64 `json:"statistics"`
	NextToken  string             `json:"nextToken,omitempty"`
}

func (sb *Sandbox) getQueryResults(_ *call, in *queryInput) (out queryResultsOutput, err error) {
	q, err := sb.logQuery(in.QueryID)
	if err != nil {
		return out, err
	}
	done := min(1, time.Since(q.started).Seconds()/queryTime.Seconds())
	out.Status, out.Statistics = q.status(), map[string]float64{"bytesScanned": done * float64(q.bytes)}
	if out.Status != "Complete" {
		return out, nil
	}
	rows, next, err := page(sb, q.rows, in.NextToken, maxLogEvents)
	out.Results, out.NextToken = slices.Grow(out.Results, len(rows)), next
	for _, e := range rows {
		at := time.UnixMilli(e.Timestamp).UTC().Format("2006-01-02 15:04:05.000")
		out.Results = append(out.Results, []resultField{{"@timestamp", at}, {"@message", e.Message}, {"@logStream", e.Stream}, {"@ptr", e.ID}})
	}
	return out, err
}

func (sb *Sandbox) stopQuery(_ *call, in *queryInput) (map[string]bool, error) {
	q, err := sb.logQuery(in.QueryID)
	if err != nil {
		return nil, err
	}
	if q.status() != "Running" {
		return nil, errorf(400, "InvalidParameterException", "The query is not running.")
	}
	q.stopped = true
	return map[string]bool{"success": true}, nil
}
