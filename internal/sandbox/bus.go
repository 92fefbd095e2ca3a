package sandbox

import (
	"cmp"
	"slices"
	"time"
)

// Bus is an EventBridge event bus. It records events; its rules are listed, and deliver nothing.
type Bus struct {
	Name, ARN string

	sb              *Sandbox
	region, account string
	rules           []*rule
	events          []Event
}

// Event is an event that a bus accepted.
type Event struct {
	ID, Source, DetailType, Detail, TraceHeader string
	Resources                                   []string
	Time                                        time.Time
}

// Target is where a rule or a schedule sends.
type Target struct {
	ARN, DeadLetterARN, RoleARN string
	// Group is the message group for a FIFO queue.
	Group string
	// At most one of Input and InputPath is set.
	Input, InputPath string
}

type rule struct {
	Name, Arn, EventBusName, State string
	targets                        []Target
}

// Bus returns the bus of this name in the default account and region, which it creates if need be.
func (sb *Sandbox) Bus(name string) *Bus {
	defer sb.lock()()
	return sb.bus(Region, Account, name)
}

func (sb *Sandbox) bus(region, account, name string) *Bus {
	arn := makeARN("events", region, account, "event-bus/"+name)
	b := sb.findBus(arn)
	if b == nil {
		b = &Bus{Name: name, ARN: arn, sb: sb, region: region, account: account}
		sb.buses = append(sb.buses, b)
	}
	return b
}

func (sb *Sandbox) findBus(arn string) *Bus {
	return find(sb.buses, func(b *Bus) bool { return b.ARN == arn })
}

// PutRule adds a rule and returns its ARN.
func (b *Bus) PutRule(name string, targets ...Target) string {
	defer b.sb.lock()()
	r := &rule{Name: name, Arn: b.ruleARN(name), EventBusName: b.Name, State: "ENABLED", targets: targets}
	b.rules = append(b.rules, r)
	return r.Arn
}

func (b *Bus) ruleARN(name string) string {
	if b.Name != "default" {
		name = b.Name + "/" + name
	}
	return makeARN("events", b.region, b.account, "rule/"+name)
}

// Events lists all that the bus accepted.
func (b *Bus) Events() []Event {
	defer b.sb.lock()()
	return slices.Clone(b.events)
}

// PutSchedule adds an EventBridge Scheduler schedule, which never fires, and returns its ARN. An empty group is "default".
func (sb *Sandbox) PutSchedule(group, name string, target Target) string {
	defer sb.lock()()
	arn := makeARN("scheduler", "", "", schedulePath(group, name))
	sb.schedules[arn] = target
	return arn
}

func schedulePath(group, name string) string {
	return "schedule/" + cmp.Or(group, "default") + "/" + name
}
