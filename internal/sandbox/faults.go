package sandbox

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/internal/message"
)

// Conditions are the ways in which AWS is slow or inexact. The zero value is an ideal AWS.
// Chances run from 0 to 1, for each receive.
type Conditions struct {
	// Latency is added to every call, half before it takes effect and half after.
	Latency time.Duration
	// FalseEmpties is the chance of an empty reply whatever the queue holds.
	FalseEmpties float64
	// ShortReceives is the chance of fewer messages than were asked for.
	ShortReceives float64
	// Duplicates is the chance that a standard queue repeats a recent message:
	// a hidden one, a deleted one, or one of the same reply.
	Duplicates float64
	// IgnoreStaleDeletes makes a standard queue's delete succeed and do nothing
	// when the message has since been received again.
	IgnoreStaleDeletes bool
	// CountLag is how old queue depths and a move task's count are: on AWS, a minute or more.
	// Seeded messages show at once.
	CountLag time.Duration
	// CancelLag is how long a cancelled move task goes on moving.
	CancelLag time.Duration
	// ClockSkew is how far AWS's clock is ahead of the local one.
	ClockSkew time.Duration
	// FIFOCallsPerSecond throttles each action on each FIFO queue that is not high-throughput. AWS's is FIFOQuota.
	FIFOCallsPerSecond int
	// LambdaCallsPerSecond throttles Lambda's control plane, which an account shares in a region. AWS's is LambdaQuota.
	LambdaCallsPerSecond int
	// LogsCallsPerSecond throttles FilterLogEvents likewise. In most regions AWS's is LogsQuota or twice that.
	LogsCallsPerSecond int
	// PageSize caps every page of a listing.
	PageSize int
	// Seed fixes the draws of the chances.
	Seed uint64
}

// SetConditions replaces the conditions.
func (sb *Sandbox) SetConditions(c Conditions) {
	defer sb.lock()()
	sb.conditions, sb.chance = c, rand.New(rand.NewPCG(c.Seed, 0))
	sb.skew.Store(int64(c.ClockSkew))
}

// happens draws a chance. The caller holds mu.
func (sb *Sandbox) happens(chance float64) bool { return chance > 0 && sb.chance.Float64() < chance }

// Call is a request, as a hook sees it before it takes effect.
type Call struct {
	// Caller is the name given to ConfigFor or EnvFor.
	Caller          string
	Account, Region string
	// Action is the IAM action, such as "sqs:SendMessage", and Operation the API's name, such as "SendMessageBatch".
	Action, Operation string
	// Resource is an ARN, or empty for a call that names none.
	Resource string
	// N counts the calls of this Action, from 1.
	N int
	// Entries are the messages that the call sends, deletes or hides. A call that is no batch has one.
	Entries []Entry
}

// Entry is one message of a call.
type Entry struct {
	// MessageID is set for a delete or a change of visibility.
	MessageID              string
	Body                   string
	Attributes             map[string]message.Attribute
	Group, DeduplicationID string
	// Visibility is the timeout that a change of visibility asks for.
	Visibility time.Duration
}

// Fault is what goes wrong with one call. Its fields combine.
type Fault struct {
	// Delay passes before the call takes effect, and DelayReply after.
	Delay, DelayReply time.Duration
	// Hang leaves the caller waiting until it gives up: the call has no effect. With HangReply it has.
	Hang, HangReply bool
	// HangBody sends the headers and half of the reply's body, and then nothing more.
	HangBody bool
	// Unreachable refuses the connection: the call has no effect. Over a socket it breaks the connection.
	Unreachable bool
	// LoseRequest breaks the connection before the call takes effect, and LoseReply after.
	LoseRequest, LoseReply bool
	// Err is the answer to a call that has no effect, and ErrAfter to one that has.
	Err, ErrAfter *Error
	// FailEntries fails entries by their index in Call.Entries; they have no effect.
	// A call that is no batch fails as a whole.
	FailEntries map[int]*Error
	// OmitEntries lists entries of a batch that take effect and are missing from the reply.
	OmitEntries []int
	// Empty and Duplicate do to one receive what Conditions does by chance.
	Empty, Duplicate bool
	// Rewrite replaces the body of a successful reply. S3's checksum headers are
	// dropped, so that only a reader who compares the bytes notices.
	Rewrite func(body []byte) []byte
	// Then runs once the call has taken effect, before the reply: the place to cancel a context.
	Then func()
}

// Error is an answer of AWS that is not a success.
type Error struct {
	// Status is the HTTP status, 400 if zero.
	Status        int
	Code, Message string
	// Type is SQS's second name for the error, where it differs from Code.
	Type string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// These errors go out in each service's own spelling.
var (
	ErrThrottled = &Error{Code: "ThrottlingException", Message: "Rate exceeded"}
	ErrDenied    = &Error{Code: "AccessDeniedException"}
	ErrInternal  = &Error{Status: http.StatusInternalServerError, Code: "InternalError", Message: "The request failed inside the service"}
	// ErrExpiredToken is the answer to a login that has run out.
	ErrExpiredToken = &Error{Status: http.StatusForbidden, Code: "ExpiredToken", Message: "The security token included in the request is expired"}
)

func errorf(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

type hook struct{ judge func(Call) *Fault }

// Hook shows every request to judge, which returns nil to let it pass. Every
// hook sees every request, and the first fault wins. Hooks run concurrently and
// hold no lock, so they may block and may call the sandbox.
func (sb *Sandbox) Hook(judge func(Call) *Fault) (remove func()) {
	added := &hook{judge}
	defer sb.lock()()
	sb.hooks = append(slices.Clone(sb.hooks), added)
	return func() {
		defer sb.lock()()
		sb.hooks = slices.DeleteFunc(slices.Clone(sb.hooks), func(h *hook) bool { return h == added })
	}
}

// Fail gives the fault to every call of an IAM action.
func (sb *Sandbox) Fail(action string, fault Fault) (remove func()) {
	return sb.Hook(func(c Call) *Fault {
		if c.Action != action {
			return nil
		}
		return &fault
	})
}

// FailNext gives the fault to the next n calls of an IAM action.
func (sb *Sandbox) FailNext(action string, n int, fault Fault) {
	var seen atomic.Int64
	sb.Hook(func(c Call) *Fault {
		if c.Action != action || seen.Add(1) > int64(n) {
			return nil
		}
		return &fault
	})
}

// Deny refuses IAM actions to every caller.
func (sb *Sandbox) Deny(actions ...string) (allow func()) {
	return sb.Hook(func(c Call) *Fault {
		if !slices.Contains(actions, c.Action) {
			return nil
		}
		return &Fault{Err: ErrDenied}
	})
}

// Calls counts the requests for these IAM actions, or all requests if none is named. Failed ones count too.
func (sb *Sandbox) Calls(actions ...string) int {
	total := 0
	for action, n := range sb.CallCounts() {
		if len(actions) == 0 || slices.Contains(actions, action) {
			total += n
		}
	}
	return total
}

// CallCounts counts the requests by IAM action.
func (sb *Sandbox) CallCounts() map[string]int {
	defer sb.lock()()
	return maps.Clone(sb.calls)
}

// ResetCalls sets the counts, and so Call.N, back to zero.
func (sb *Sandbox) ResetCalls() {
	defer sb.lock()()
	clear(sb.calls)
}
