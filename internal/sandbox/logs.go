package sandbox

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
)

func init() {
	register("logs", service{protocol: jsonProtocol{}})
	handle("logs", "FilterLogEvents", (*Sandbox).filterLogEvents)
	handle("logs", "DescribeLogGroups", (*Sandbox).describeLogGroups)
}

// LogGroup is a CloudWatch Logs group.
type LogGroup struct {
	Name, ARN string

	sb      *Sandbox
	events  []logEvent // In order of time.
	scanned int
	// infrequent is the Infrequent Access class, which only Logs Insights reads.
	infrequent bool
}

type logEvent struct {
	ID        string `json:"eventId"`
	Stream    string `json:"logStreamName"`
	Message   string `json:"message"`
	Timestamp int64  `json:"timestamp"`
	Ingested  int64  `json:"ingestionTime"`
}

// LogGroup returns the group of this name in the default account and region, which it creates if need be.
func (sb *Sandbox) LogGroup(name string) *LogGroup {
	defer sb.lock()()
	return sb.logGroup(Region, Account, name)
}

func (sb *Sandbox) logGroup(region, account, name string) *LogGroup {
	arn := makeARN("logs", region, account, "log-group:"+name)
	g := sb.findLogGroup(arn)
	if g == nil {
		g = &LogGroup{Name: name, ARN: arn, sb: sb}
		sb.logGroups = append(sb.logGroups, g)
	}
	return g
}

func (sb *Sandbox) findLogGroup(arn string) *LogGroup {
	return find(sb.logGroups, func(g *LogGroup) bool { return g.ARN == arn })
}

// Put logs events to a stream, all at one time and in this order.
func (g *LogGroup) Put(stream string, at time.Time, events ...string) {
	defer g.sb.lock()()
	for _, text := range events {
		g.put(stream, at, text)
	}
}

func (g *LogGroup) put(stream string, at time.Time, text string) {
	millis := at.UnixMilli()
	e := logEvent{ID: fmt.Sprintf("%d%012d", millis, len(g.events)), Stream: stream, Message: text, Timestamp: millis, Ingested: millis}
	g.events = slices.Insert(g.events, g.after(millis), e)
}

// after is the index of the first event later than a time.
func (g *LogGroup) after(millis int64) int {
	return sort.Search(len(g.events), func(i int) bool { return g.events[i].Timestamp > millis })
}

// ScanPerPage makes each page of a search cover only n events, so that a
// selective pattern meets empty pages that carry a token.
func (g *LogGroup) ScanPerPage(n int) {
	defer g.sb.lock()()
	g.scanned = n
}

// SetInfrequentAccess puts the group in the class that refuses FilterLogEvents.
func (g *LogGroup) SetInfrequentAccess() {
	defer g.sb.lock()()
	g.infrequent = true
}

var errNoLogGroup = errorf(400, "ResourceNotFoundException", "The specified log group does not exist.")

type filterLogsInput struct {
	LogGroupName, LogGroupIdentifier, LogStreamNamePrefix, FilterPattern, NextToken string
	LogStreamNames                                                                  []string
	StartTime, EndTime                                                              int64
	Limit                                                                           int
	StartFromHead                                                                   *bool
}

func (in *filterLogsInput) describe(_ *Sandbox, c *call) {
	if c.Resource = cmp.Or(in.LogGroupName, in.LogGroupIdentifier); !strings.HasPrefix(c.Resource, "arn:") {
		c.Resource = c.arn("logs", "log-group:"+c.Resource)
	}
}

func (in *filterLogsInput) wants(stream string) bool {
	return strings.HasPrefix(stream, in.LogStreamNamePrefix) && (len(in.LogStreamNames) == 0 || slices.Contains(in.LogStreamNames, stream))
}

type filterLogsOutput struct {
	Events    []logEvent `json:"events"`
	NextToken string     `json:"nextToken,omitempty"`
}

const (
	maxLogEvents    = 10_000
	maxLogPageBytes = 1 << 20
)

func (sb *Sandbox) filterLogEvents(c *call, in *filterLogsInput) (out filterLogsOutput, err error) {
	g := sb.findLogGroup(c.Resource)
	if g == nil {
		return out, errNoLogGroup
	}
	if g.infrequent {
		return out, errorf(400, "InvalidOperationException", "FilterLogEvents is not supported for this log class.")
	}
	if len(in.LogStreamNames) > 100 || (len(in.LogStreamNames) > 0 && in.LogStreamNamePrefix != "") {
		return out, errorf(400, "InvalidParameterException", "Give up to 100 stream names, or a prefix.")
	}
	matches, patternErr := parseLogPattern(in.FilterPattern)
	start, tokenErr := strconv.ParseUint(cmp.Or(in.NextToken, "0"), 10, 31)
	end := cmp.Or(in.EndTime, math.MaxInt64)
	if err := cmp.Or(patternErr, tokenErr); err != nil {
		return out, errorf(400, "InvalidParameterException", "%v", err)
	}
	if in.Limit < 0 || in.Limit > maxLogEvents || in.StartTime < 0 || in.StartTime > end {
		return out, errorf(400, "InvalidParameterException", "The limit or the time range is invalid.")
	}
	events := g.events[g.after(in.StartTime-1):g.after(end)]
	limit := min(cmp.Or(in.Limit, maxLogEvents), cmp.Or(sb.conditions.PageSize, maxLogEvents))
	out.Events = []logEvent{}
	for at, size := int(start), 0; at < len(events); at++ {
		if len(out.Events) == limit || size >= maxLogPageBytes || g.scanned > 0 && at-int(start) == g.scanned {
			out.NextToken = strconv.Itoa(at)
			break
		}
		e := events[at]
		if in.StartFromHead != nil && !*in.StartFromHead {
			e = events[len(events)-1-at]
		}
		if in.wants(e.Stream) && matches(e.Message) {
			out.Events, size = append(out.Events, e), size+len(e.Message)
		}
	}
	return out, nil
}

type describeLogGroupsInput struct {
	LogGroupNamePrefix, LogGroupNamePattern, NextToken string
	Limit                                              int
}

type logGroupRow struct {
	Name string `json:"logGroupName"`
	ARN  string `json:"logGroupArn"`
}

type describeLogGroupsOutput struct {
	LogGroups []logGroupRow `json:"logGroups"`
	NextToken string        `json:"nextToken,omitempty"`
}

func (sb *Sandbox) describeLogGroups(c *call, in *describeLogGroupsInput) (out describeLogGroupsOutput, err error) {
	var rows []logGroupRow
	for _, g := range sb.logGroups {
		if strings.HasPrefix(g.ARN, c.arn("logs", "log-group:"+in.LogGroupNamePrefix)) && strings.Contains(g.Name, in.LogGroupNamePattern) {
			rows = append(rows, logGroupRow{g.Name, g.ARN})
		}
	}
	slices.SortFunc(rows, func(a, b logGroupRow) int { return cmp.Compare(a.Name, b.Name) })
	out.LogGroups, out.NextToken, err = page(sb, rows, in.NextToken, min(cmp.Or(in.Limit, 50), 50))
	return out, err
}
