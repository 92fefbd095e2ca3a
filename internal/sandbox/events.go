package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

func init() {
	register("events", service{protocol: jsonProtocol{}})
	handle("events", "ListEventBuses", (*Sandbox).listEventBuses)
	handleOn("events", "DescribeEventBus", (*Sandbox).busOf, (*Bus).describeEventBus)
	handleOn("events", "ListRules", (*Sandbox).busOf, (*Bus).listRules)
	handleOn("events", "ListTargetsByRule", (*Sandbox).busOf, (*Bus).listTargetsByRule)
	handle("events", "PutEvents", (*Sandbox).putEvents)

	scheduler := newRESTProtocol()
	register("scheduler", service{protocol: scheduler, denied: &Error{Status: http.StatusForbidden, Code: "AccessDeniedException"}})
	scheduler.route("GET /schedules/{Name}", "GetSchedule")
	handle("scheduler", "GetSchedule", (*Sandbox).getSchedule)
}

type busInput struct {
	Name, EventBusName, Rule, NextToken string
	Limit                               int
}

func (in *busInput) describe(sb *Sandbox, c *call) {
	c.Resource = sb.busARN(c, cmp.Or(in.EventBusName, in.Name))
}

func (in *busInput) size() int { return cmp.Or(in.Limit, 100) }

// busARN also creates the caller's default bus, which every account has.
func (sb *Sandbox) busARN(c *call, nameOrARN string) string {
	sb.bus(c.Region, c.Account, "default")
	if strings.HasPrefix(nameOrARN, "arn:") {
		return nameOrARN
	}
	return c.arn("events", "event-bus/"+cmp.Or(nameOrARN, "default"))
}

func (sb *Sandbox) busOf(c *call) (*Bus, error) {
	if b := sb.findBus(c.Resource); b != nil && b.region == c.Region {
		return b, nil
	}
	return nil, errorf(400, "ResourceNotFoundException", "Event bus %s does not exist.", c.Resource)
}

type busRow struct{ Name, Arn string }

// eventsPage is the output of every listing. Each fills one list.
type eventsPage struct {
	EventBuses []busRow    `json:",omitzero"`
	Rules      []*rule     `json:",omitzero"`
	Targets    []targetRow `json:",omitzero"`
	NextToken  string      `json:",omitempty"`
}

func (sb *Sandbox) listEventBuses(c *call, in *busInput) (out eventsPage, err error) {
	var rows []busRow
	for _, b := range sb.buses {
		if b.region == c.Region && b.account == c.Account {
			rows = append(rows, busRow{b.Name, b.ARN})
		}
	}
	out.EventBuses, out.NextToken, err = page(sb, rows, in.NextToken, in.size())
	return out, err
}

func (b *Bus) describeEventBus(_ *call, _ *busInput) (busRow, error) {
	return busRow{b.Name, b.ARN}, nil
}

func (b *Bus) listRules(_ *call, in *busInput) (out eventsPage, err error) {
	out.Rules, out.NextToken, err = page(b.sb, b.rules, in.NextToken, in.size())
	return out, err
}

type targetRow struct {
	ID                        string `json:"Id,omitempty"`
	Arn                       string
	RoleArn, Input, InputPath string               `json:",omitempty"`
	DeadLetterConfig          struct{ Arn string } `json:",omitzero"`
	SqsParameters             struct {
		Group string `json:"MessageGroupId"`
	} `json:",omitzero"`
}

func (t Target) row(id string) targetRow {
	row := targetRow{ID: id, Arn: t.ARN, RoleArn: t.RoleARN, Input: t.Input, InputPath: t.InputPath}
	row.DeadLetterConfig.Arn, row.SqsParameters.Group = t.DeadLetterARN, t.Group
	return row
}

func (b *Bus) listTargetsByRule(_ *call, in *busInput) (out eventsPage, err error) {
	r := find(b.rules, func(r *rule) bool { return r.Name == in.Rule })
	if r == nil {
		return out, errorf(400, "ResourceNotFoundException", "Rule %s does not exist on EventBus %s.", in.Rule, b.Name)
	}
	var rows []targetRow
	for i, t := range r.targets {
		rows = append(rows, t.row("target-"+strconv.Itoa(i+1)))
	}
	out.Targets, out.NextToken, err = page(b.sb, rows, in.NextToken, in.size())
	return out, err
}

type eventEntry struct {
	Source, DetailType, Detail, EventBusName, TraceHeader string
	Resources                                             []string
	Time                                                  float64
}

type putEventsInput struct{ Entries []eventEntry }

func (in *putEventsInput) describe(sb *Sandbox, c *call) {
	for _, e := range in.Entries {
		c.Resource, c.Entries = sb.busARN(c, e.EventBusName), append(c.Entries, Entry{Body: e.Detail})
	}
}

type eventResult struct {
	ID                      string `json:"EventId,omitempty"`
	ErrorCode, ErrorMessage string `json:",omitempty"`
}

type putEventsOutput struct {
	Entries          []eventResult
	FailedEntryCount int
}

func (sb *Sandbox) putEvents(c *call, in *putEventsInput) (out putEventsOutput, err error) {
	size := 0
	for _, e := range in.Entries {
		size += len(e.Source) + len(e.DetailType) + len(e.Detail) + len(strings.Join(e.Resources, ""))
		if e.Time != 0 {
			size += 14 // What EventBridge counts for a time.
		}
	}
	if len(in.Entries) == 0 || len(in.Entries) > maxBatch || size >= 1<<20 {
		return out, errorf(400, "ValidationException", "A request has 1 to 10 entries, of less than 1 MB together.")
	}
	for i, e := range in.Entries {
		result, err := runEntry(c, i, e, func(e eventEntry) (eventResult, *Error) { return sb.putEvent(c, e) })
		if err != nil {
			result, out.FailedEntryCount = eventResult{ErrorCode: err.Code, ErrorMessage: err.Message}, out.FailedEntryCount+1
		}
		if !c.omits(i) {
			out.Entries = append(out.Entries, result)
		}
	}
	return out, nil
}

// putEvent accepts and drops an event for a bus that does not exist, as EventBridge does.
func (sb *Sandbox) putEvent(c *call, e eventEntry) (eventResult, *Error) {
	switch {
	case e.Source == "" || e.DetailType == "" || e.Detail == "":
		return eventResult{}, errorf(400, "InvalidArgument", "Source, DetailType and Detail are required.")
	case strings.HasPrefix(e.Source, "aws."):
		return eventResult{}, errorf(400, "NotAuthorizedForSourceException", "Not authorized for the source.")
	case json.Unmarshal([]byte(e.Detail), new(struct{})) != nil:
		return eventResult{}, errorf(400, "MalformedDetail", "Detail is malformed.")
	}
	event := Event{ID: sb.newID(), Source: e.Source, DetailType: e.DetailType, Detail: e.Detail, TraceHeader: e.TraceHeader, Resources: e.Resources, Time: sb.Now()}
	if e.Time != 0 {
		event.Time = time.UnixMilli(int64(e.Time * 1000))
	}
	if b := sb.findBus(sb.busARN(c, e.EventBusName)); b != nil {
		b.events = append(b.events, event)
	}
	return eventResult{ID: event.ID}, nil
}

type getScheduleInput struct {
	Name  string
	Group string `json:"groupName"`
}

func (in *getScheduleInput) describe(_ *Sandbox, c *call) {
	c.Resource = c.arn("scheduler", schedulePath(in.Group, in.Name))
}

type scheduleRow struct {
	Arn, Name string
	Target    targetRow
}

func (sb *Sandbox) getSchedule(c *call, in *getScheduleInput) (scheduleRow, error) {
	target, ok := sb.schedules[c.Resource]
	if !ok {
		return scheduleRow{}, errorf(http.StatusNotFound, "ResourceNotFoundException", "Schedule %s does not exist.", in.Name)
	}
	return scheduleRow{c.Resource, in.Name, target.row("")}, nil
}
