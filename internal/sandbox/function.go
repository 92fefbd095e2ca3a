package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/internal/message"
)

// FunctionOptions are a Lambda function's settings.
type FunctionOptions struct {
	Region, Account string
	// Handler runs each invocation, with no lock held. An error is a FunctionError. Nil always succeeds.
	Handler func(Invocation) (response []byte, err error)
	// Timeout is 3 s unless set. It is reported, and not enforced.
	Timeout time.Duration
	// LogGroup is /aws/lambda/NAME unless set. It is named, and not created.
	LogGroup string
	// DeadLetterARN gets the events of failed asynchronous invocations. OnFailureARN is only reported.
	DeadLetterARN, OnFailureARN string
	// Durable refuses an invocation that names no version or alias.
	Durable bool
	// Policy is the resource policy.
	Policy string
	// ReservedConcurrency of zero throttles every invocation.
	ReservedConcurrency *int
}

// Invocation is one run of a function.
type Invocation struct {
	// ARN ends in the version or alias, if one was named.
	ARN, RequestID, TraceHeader string
	Payload                     []byte
	Async                       bool
}

// Function is a Lambda function. Every version and alias of it exists.
type Function struct {
	Name, ARN string

	sb          *Sandbox
	options     FunctionOptions
	mappings    []mappingRow
	invocations []Invocation
	// deploys has the time of each published version.
	deploys []time.Time
}

// CreateFunction panics if the function exists.
func (sb *Sandbox) CreateFunction(name string, options FunctionOptions) *Function {
	defer sb.lock()()
	f := &Function{Name: name, ARN: makeARN("lambda", options.Region, options.Account, "function:"+name), sb: sb, options: options}
	if sb.function(f.ARN) != nil {
		must(fmt.Errorf("%s exists", f.ARN))
	}
	sb.functions = append(sb.functions, f)
	return f
}

func (sb *Sandbox) function(arn string) *Function {
	return find(sb.functions, func(f *Function) bool { return strings.HasPrefix(arn+":", f.ARN+":") })
}

// Update changes the settings, except the region and the account.
func (f *Function) Update(change func(*FunctionOptions)) {
	defer f.sb.lock()()
	change(&f.options)
}

// Deploy publishes the next version, and makes it the latest. A function that was never deployed has no LastModified.
func (f *Function) Deploy(at time.Time) {
	defer f.sb.lock()()
	f.deploys = append(f.deploys, at)
}

// Delete removes the function and its mappings.
func (f *Function) Delete() {
	defer f.sb.lock()()
	f.sb.functions = slices.DeleteFunc(f.sb.functions, func(other *Function) bool { return other == f })
}

// Invocations lists every run so far.
func (f *Function) Invocations() []Invocation {
	defer f.sb.lock()()
	return slices.Clone(f.invocations)
}

// MappingOptions describe an event source mapping.
type MappingOptions struct {
	Disabled bool
	// BatchSize is 10 unless set.
	BatchSize, MaxConcurrency int
	BatchWindow               time.Duration
	ReportItemFailures        bool
	OnFailureARN              string
}

// Map lists the function as the consumer of a queue or stream, and returns the
// mapping's UUID. It polls nothing: Queue.Consume does that.
func (f *Function) Map(sourceARN string, o MappingOptions) string {
	defer f.sb.lock()()
	row := mappingRow{
		UUID: f.sb.newID(), EventSourceArn: sourceARN, FunctionArn: f.ARN, State: "Enabled", StateTransitionReason: "USER_INITIATED",
		BatchSize: cmp.Or(o.BatchSize, 10), MaximumBatchingWindowInSeconds: int(o.BatchWindow / time.Second),
		FunctionResponseTypes: []string{}, DestinationConfig: onFailure(o.OnFailureARN),
	}
	if o.Disabled {
		row.State = "Disabled"
	}
	if o.ReportItemFailures {
		row.FunctionResponseTypes = []string{"ReportBatchItemFailures"}
	}
	row.ScalingConfig.MaximumConcurrency = o.MaxConcurrency
	f.mappings = append(f.mappings, row)
	return row.UUID
}

// invoke is called with the lock held, and releases it for the handler.
func (f *Function) invoke(in Invocation) (response []byte, err error) {
	f.invocations = append(f.invocations, in)
	if handler := f.options.Handler; handler != nil {
		f.sb.unlocked(func() { response, err = handler(in) })
	}
	return response, err
}

// invokeLater runs an asynchronous invocation once, without Lambda's retries.
func (f *Function) invokeLater(in Invocation) {
	in.Async, in.RequestID = true, cmp.Or(in.RequestID, f.sb.newID())
	f.sb.spawn(func(context.Context) {
		defer f.sb.lock()()
		_, err := f.invoke(in)
		if dead := f.sb.queue(f.options.DeadLetterARN); err != nil && dead != nil {
			text := err.Error()
			attributes := Text("RequestID", in.RequestID, "ErrorMessage", strings.ToValidUTF8(text[:min(len(text), 1024)], ""))
			attributes["ErrorCode"] = message.Attribute{DataType: "Number", StringValue: "200"}
			dead.advance()
			dead.send(Message{Body: string(in.Payload), Attributes: attributes}, dead.options.Delay)
		}
	})
}
