package dlqtype

import "time"

// Outcome is what became of one selected message.
type Outcome string

// The outcomes. The first four count as done, once the message has left its queue.
const (
	Sent        Outcome = "sent"
	AlreadySent Outcome = "already_sent"
	Archived    Outcome = "archived"
	Duplicate   Outcome = "duplicate"
	Failed      Outcome = "failed"
	InDoubt     Outcome = "in_doubt"
	NotFound    Outcome = "not_found"
	Left        Outcome = "left"
)

// Outcomes counts messages by Outcome.
type Outcomes struct {
	Sent        int `json:"sent"`
	AlreadySent int `json:"already_sent"`
	Archived    int `json:"archived"`
	Duplicate   int `json:"duplicate"`
	Failed      int `json:"failed"`
	InDoubt     int `json:"in_doubt"`
	NotFound    int `json:"not_found"`
	Left        int `json:"left"`
}

// Done counts the messages that were sent or archived, now or before.
func (o Outcomes) Done() int { return o.Sent + o.AlreadySent + o.Archived + o.Duplicate }

// Total counts all messages.
func (o Outcomes) Total() int { return o.Done() + o.Failed + o.InDoubt + o.NotFound + o.Left }

// Verdict is the canary's result.
type Verdict string

// The verdicts. CanaryPassed means that none came back, and the Result's CanaryReason names the evidence.
const (
	CanaryNone      Verdict = "none"
	CanaryPassed    Verdict = "passed"
	CanaryBounced   Verdict = "bounced"
	CanaryUnchecked Verdict = "unchecked"
)

// Attention names a message that a person should look at.
type Attention struct {
	ID      string  `json:"id"`
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason"`
}

// Tally is a count of messages with the same Label.
type Tally struct {
	Label string `json:"label"`
	Count int    `json:"count"`
}

// Result is how a run ended, or how a dry run predicts that it would.
type Result struct {
	// Run is the run's ID. A dry run has none.
	Run    string `json:"run"`
	DryRun bool   `json:"dry_run"`
	// Complete means that all that the run covers is done.
	Complete       bool   `json:"complete"`
	StoppedBecause string `json:"stopped_because"`
	// Interrupted means that the run was stopped by its caller, and cleanly.
	Interrupted bool `json:"interrupted"`
	// Remaining counts what is not done, what could not be deleted, and Unreached.
	Remaining int `json:"remaining"`
	// Unreached is about how many messages the run never got to see.
	Unreached int `json:"unreached"`
	// Selected is the sum of Outcomes.
	Selected     int      `json:"selected"`
	Bounced      int      `json:"bounced"`
	Canary       Verdict  `json:"canary"`
	CanaryReason string   `json:"canary_reason,omitempty"`
	Outcomes     Outcomes `json:"outcomes"`
	// Attention names each message that failed, is in doubt, was not found, is
	// in a dedupe conflict, or could not be deleted.
	Attention []Attention `json:"attention"`
	// Resent names the messages that this attempt sent although they were in doubt. Each may have arrived twice.
	Resent []string `json:"resent,omitempty"`
	// Exposed names the messages that were sent or archived, but whose visibility timeout
	// ran out before they were deleted. A reader that does not share the ledger may have sent them too.
	Exposed []string `json:"exposed,omitempty"`
	// LoggedFailures counts the messages of this attempt for which the consumer's log shows a failure. They may not have come back yet.
	LoggedFailures int `json:"logged_failures,omitempty"`
	// Unwatched means that the run ended before its last sends could be seen to come back, so Bounced may be too low. Engine.Verify follows them.
	Unwatched bool `json:"unwatched,omitempty"`
	// Filling means that dead letters were still arriving when the queue was read.
	Filling bool `json:"filling,omitempty"`
	// LeftBecause counts the messages that were left, by reason.
	LeftBecause []Tally `json:"left_because,omitempty"`
	// SentTo names each destination that this attempt sent to, by its ARN or masked URL.
	SentTo []string `json:"sent_to,omitempty"`
	// Archives are the places that were written to.
	Archives []string `json:"archives,omitempty"`
	// WhereErrors counts messages that were not selected because an expression failed on them.
	WhereErrors int `json:"where_errors,omitempty"`
	// MatchedNothing means that there was a selection and no message met it.
	MatchedNothing bool `json:"matched_nothing,omitempty"`
	// InQueue says what is still in the source queue. It is nil for a dry run, an archive and a file.
	InQueue *Queued `json:"in_queue,omitempty"`
	// NothingToResume means that the run is not complete, and that a resume would do no more.
	NothingToResume bool `json:"nothing_to_resume,omitempty"`
	// Advice holds next steps, such as the command that goes on with the run.
	Advice []string `json:"advice,omitempty"`
}

// Queued counts the messages that are still in a queue after a run, by reason. It is an estimate where the run did not receive them all.
type Queued struct {
	Total int `json:"total"`
	// NotSelected are outside the run. NotDone failed, are in doubt or were left.
	NotSelected int `json:"not_selected"`
	NotDone     int `json:"not_done"`
	// NotReached were hidden from the run, or it stopped first.
	NotReached int `json:"not_reached"`
	// Undeleted are done, but were only copied or could not be deleted.
	Undeleted    int `json:"undeleted"`
	CameBack     int `json:"came_back"`
	ArrivedLater int `json:"arrived_later"`
}

// OK reports whether there is nothing more to do or to look at.
func (r *Result) OK() bool {
	return r.Complete && r.Bounced+r.LoggedFailures == 0 && !r.MatchedNothing && len(r.Exposed) == 0
}

// Phase is what a run is doing.
type Phase string

// The phases.
const (
	// PhaseCanary sends the canary and watches it.
	PhaseCanary Phase = "canary"
	// PhaseApproval waits for Run.Approve or Run.Stop after an unchecked canary.
	PhaseApproval Phase = "approval"
	PhaseRunning  Phase = "running"
	PhasePaused   Phase = "paused"
	// PhaseWaiting waits for messages that someone else holds.
	PhaseWaiting Phase = "waiting"
	// PhaseBlind holds sends back, after an outage or a lapsed lease, until the queue has been read again.
	PhaseBlind Phase = "blind"
	// PhaseUnreachable retries a destination that gives no connection.
	PhaseUnreachable Phase = "unreachable"
	// PhaseWatching keeps watching for bounces after the last send.
	PhaseWatching Phase = "watching"
	PhaseStopping Phase = "stopping"
	PhaseFinished Phase = "finished"
)

// Progress is a run at one moment.
type Progress struct {
	Phase Phase
	// Until is when the phase ends, if it is a timed one.
	Until time.Time
	// Expected is how many messages the run covers. It can be an estimate.
	Expected int
	Outcomes Outcomes
	// Actions has one entry for each action that the plan uses.
	Actions []ActionProgress
	// Rate is the limit now in force, and Speed the messages done a second lately.
	Rate      Rate
	Speed     float64
	Throttled bool
	// TimeLeft is zero until it can be estimated.
	TimeLeft time.Duration

	Canary       Verdict
	CanarySent   int
	CanaryReason string
	Bounced      int
	// Destinations are the depths of the queues being sent to, as last read.
	Destinations []QueueDepth
	// Attention holds the latest few messages that need it.
	Attention []Attention
}

// ActionProgress is the share of a run that belongs to one action.
type ActionProgress struct {
	Action   Action
	Expected int
	Outcomes Outcomes
}

// QueueDepth is a queue's approximate counts.
type QueueDepth struct {
	ARN               string
	Visible, InFlight int
}

// RunOptions configure Engine.Start.
type RunOptions struct {
	// Attended makes an unchecked canary wait in PhaseApproval. Otherwise it stops the run.
	Attended bool
	// Incident labels this run, in place of the Engine's label.
	Incident string
}
