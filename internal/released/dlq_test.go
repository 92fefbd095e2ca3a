package released

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq"
)

// Functions and variables.

var _ = is[error](&dlq.ErrReadOnly)
var _ func([]dlq.Cause, int) ([]dlq.Cause, dlq.Tail) = dlq.Fold
var _ func(dlq.Plan, *dlq.Snapshot) []byte = dlq.FormatPlan
var _ func(*dlq.Message) dlq.Reading = dlq.Inspect
var _ func(string) bool = dlq.IsStored
var _ func(string) (dlq.Config, error) = dlq.LoadConfig
var _ func(dlq.Options) (*dlq.Engine, error) = dlq.New
var _ func(string) (*dlq.Matcher, error) = dlq.NewMatcher
var _ func(string, []byte) (dlq.Plan, error) = dlq.ParsePlan
var _ func(string) (dlq.Rate, error) = dlq.ParseRate
var _ func(context.Context, string, *dlq.Message) dlq.FixPreview = dlq.PreviewFix
var _ func(io.Reader) ([]string, error) = dlq.ReadIDs
var _ func(string) string = dlq.ReplaceWith
var _ func(dlq.Cause) (dlq.Action, string) = dlq.SuggestAction
var _ func(*dlq.Snapshot) dlq.Plan = dlq.SuggestPlan

// Methods.

var _ interface{ For(string) dlq.QueueConfig } = dlq.Config{}

var _ interface {
	CancelMove(context.Context, string) (*dlq.Move, error)
	CheckMove(context.Context, dlq.MoveOptions) (*dlq.MoveProposal, error)
	Find(context.Context, string) (*dlq.Found, error)
	History(context.Context, *dlq.Message) (dlq.MessageHistory, error)
	Identity(context.Context) dlq.Identity
	List(context.Context, dlq.ListOptions) ([]dlq.Queue, error)
	MoveStatus(context.Context, string) (*dlq.Move, error)
	Peek(context.Context, dlq.PeekOptions) (*dlq.Snapshot, error)
	Prepare(context.Context, dlq.Plan, dlq.PrepareOptions) (*dlq.Proposal, error)
	PrepareResume(context.Context, string, func(*dlq.Plan), dlq.PrepareOptions) (*dlq.Proposal, error)
	QueueNames(context.Context, string) ([]string, error)
	ReadOnly(string) bool
	RefreshDepths(context.Context, []dlq.Queue) ([]dlq.Queue, error)
	Report(context.Context, dlq.ReportOptions) (*dlq.Report, error)
	Runs(context.Context) ([]dlq.RunSummary, error)
	Snapshot(context.Context, string, string) (*dlq.Snapshot, error)
	Start(context.Context, *dlq.Proposal, dlq.RunOptions) (*dlq.Run, error)
	StartMove(context.Context, dlq.MoveOptions) (*dlq.Move, error)
	WaitMove(context.Context, *dlq.Move, dlq.WaitMoveOptions) (*dlq.Move, error)
} = new(dlq.Engine)

var _ interface{ Error() string } = new(dlq.GuardError)

var _ interface {
	Match(context.Context, *dlq.Message) (bool, error)
	Where() string
} = new(dlq.Matcher)

var _ interface {
	Active() bool
	OK() bool
} = new(dlq.Move)

var _ interface{ Refusal() error } = new(dlq.MoveProposal)

var _ interface {
	Done() int
	Total() int
} = dlq.Outcomes{}

var _ interface {
	Close() error
	Refusal() error
} = new(dlq.Proposal)

var _ interface{ Depth() int } = dlq.Queue{}
var _ interface{ String() string } = dlq.Rate(0)
var _ interface{ Markdown() string } = new(dlq.Report)
var _ interface{ Resumable() bool } = dlq.ReportRun{}
var _ interface{ OK() bool } = new(dlq.Result)

var _ interface {
	Approve()
	Done() <-chan struct{}
	ID() string
	Pause(bool)
	Progress() dlq.Progress
	SetRate(dlq.Rate)
	Stop()
	Wait() (*dlq.Result, error)
} = new(dlq.Run)

var _ interface{ Resumable() bool } = dlq.RunSummary{}

var _ interface {
	Close() error
	Entry(int) dlq.Entry
	Find(string) (int, bool)
	Len() int
	LogLines(int) ([]dlq.LogLine, error)
	Message(int) (*dlq.Message, error)
	Messages() iter.Seq2[*dlq.Message, error]
	Regroup(context.Context, string) (*dlq.Snapshot, error)
} = new(dlq.Snapshot)

var _ interface{ String() string } = dlq.Tail{}
var _ interface{ Error() string } = new(dlq.UsageError)

// Types.

var _ = is[archive.Attribute](new(dlq.Attribute))
var _ = is[archive.Message](new(dlq.Message))
var _ = all(isString(new(dlq.Action)), isString(new(dlq.AlarmState)), isString(new(dlq.CheckStatus)), isString(new(dlq.Choice)),
	isString(new(dlq.Evidence)), isString(new(dlq.Hint)), isString(new(dlq.MoveState)), isString(new(dlq.Outcome)),
	isString(new(dlq.Phase)), isString(new(dlq.RunStatus)), isString(new(dlq.Verdict)), isFloat(new(dlq.Rate)),
	canCompare[dlq.ActionProgress](), canCompare[dlq.Attention](), canCompare[dlq.AttributeReading](),
	canCompare[dlq.Audience](), canCompare[dlq.Check](), canCompare[dlq.Entry](), canCompare[dlq.Fact](),
	canCompare[dlq.GuardError](), canCompare[dlq.Identity](), canCompare[dlq.LogLine](), canCompare[dlq.LogSearch](),
	canCompare[dlq.MessageGroup](), canCompare[dlq.MoveOptions](), canCompare[dlq.Outcomes](), canCompare[dlq.QueueDepth](),
	canCompare[dlq.ReportAction](), canCompare[dlq.ReportCause](), canCompare[dlq.RunOptions](), canCompare[dlq.Step](),
	canCompare[dlq.Tally](), canCompare[dlq.TrailEvent](), canCompare[dlq.Trait](), canCompare[dlq.UsageError]())

// Constants.

var _ = holds{false: {}, dlq.AlarmFiring == dlq.AlarmState("firing") && dlq.AlarmNoData == dlq.AlarmState("no data") &&
	dlq.AlarmNone == dlq.AlarmState("none") && dlq.AlarmOK == dlq.AlarmState("ok") && dlq.AlarmSilent == dlq.AlarmState("no action") &&
	dlq.AlarmUnchecked == dlq.AlarmState("not checked"): {}}
var _ = holds{false: {}, dlq.AlreadySent == dlq.Outcome("already_sent") && dlq.Archived == dlq.Outcome("archived") &&
	dlq.Duplicate == dlq.Outcome("duplicate") && dlq.Failed == dlq.Outcome("failed") && dlq.InDoubt == dlq.Outcome("in_doubt") &&
	dlq.Left == dlq.Outcome("left") && dlq.NotFound == dlq.Outcome("not_found") && dlq.Sent == dlq.Outcome("sent"): {}}
var _ = holds{false: {}, dlq.Archive == dlq.Action("archive") && dlq.Leave == dlq.Action("leave") &&
	dlq.Redrive == dlq.Action("redrive") && dlq.Republish == dlq.Action("republish") && dlq.Restore == dlq.Action("restore"): {}}
var _ = holds{false: {}, dlq.ArchiveAtLaps == untyped(3) && dlq.DefaultCanary == untyped(10) && dlq.DefaultMaxBounces == untyped(5) &&
	dlq.DefaultMoveRate == untyped(50) && dlq.MaxMoveRate == untyped(500) && dlq.NoCanary == untyped(-1): {}}
var _ = holds{false: {}, dlq.CanaryBounced == dlq.Verdict("bounced") && dlq.CanaryNone == dlq.Verdict("none") &&
	dlq.CanaryPassed == dlq.Verdict("passed") && dlq.CanaryUnchecked == dlq.Verdict("unchecked"): {}}
var _ = holds{false: {}, dlq.CheckFailed == dlq.CheckStatus("failed") && dlq.CheckOK == dlq.CheckStatus("ok") &&
	dlq.CheckUnchecked == dlq.CheckStatus("unchecked") && dlq.CheckWarning == dlq.CheckStatus("warning"): {}}
var _ = holds{false: {}, dlq.ChooseArchive == dlq.Choice("archive") && dlq.ChooseLeave == dlq.Choice("leave") &&
	dlq.ChooseResend == dlq.Choice("resend") && dlq.ChooseSend == dlq.Choice("send"): {}}
var _ = holds{false: {}, dlq.DefaultRate == dlq.Rate(50) && dlq.MaxRate == dlq.Rate(-1): {}}
var _ = holds{false: {}, dlq.DefaultVisibility == 30*time.Second: {}}
var _ = holds{false: {}, dlq.EvidenceAttribute == dlq.Evidence("attribute") && dlq.EvidenceExpression == dlq.Evidence("expression") &&
	dlq.EvidenceLogs == dlq.Evidence("logs") && dlq.EvidencePayload == dlq.Evidence("payload") &&
	dlq.EvidenceRecord == dlq.Evidence("record") && dlq.EvidenceShape == dlq.Evidence("shape"): {}}
var _ = holds{false: {}, dlq.HintPoison == dlq.Hint("poison") && dlq.HintTransient == dlq.Hint("transient") &&
	dlq.HintUnknown == dlq.Hint("unknown"): {}}
var _ = holds{false: {}, dlq.MoveCancelled == dlq.MoveState("CANCELLED") && dlq.MoveCancelling == dlq.MoveState("CANCELLING") &&
	dlq.MoveCompleted == dlq.MoveState("COMPLETED") && dlq.MoveFailed == dlq.MoveState("FAILED") &&
	dlq.MoveRunning == dlq.MoveState("RUNNING"): {}}
var _ = holds{false: {}, dlq.PhaseApproval == dlq.Phase("approval") && dlq.PhaseCanary == dlq.Phase("canary") &&
	dlq.PhaseFinished == dlq.Phase("finished") && dlq.PhasePaused == dlq.Phase("paused") && dlq.PhaseRunning == dlq.Phase("running") &&
	dlq.PhaseStopping == dlq.Phase("stopping") && dlq.PhaseWaiting == dlq.Phase("waiting") &&
	dlq.PhaseWatching == dlq.Phase("watching"): {}}
var _ = holds{false: {}, dlq.RunActive == dlq.RunStatus("running") && dlq.RunComplete == dlq.RunStatus("complete") &&
	dlq.RunCrashed == dlq.RunStatus("crashed") && dlq.RunIncomplete == dlq.RunStatus("incomplete") &&
	dlq.RunInterrupted == dlq.RunStatus("interrupted"): {}}

// Fields.

func _(v *dlq.ActionProgress) {
	all(is[dlq.Action](&v.Action), is[int](&v.Expected), is[dlq.Outcomes](&v.Outcomes))
}

func _(v *dlq.Attention) { all(is[string](&v.ID, &v.Reason), is[dlq.Outcome](&v.Outcome)) }

func _(v *dlq.AttributeReading) {
	all(is[string](&v.Name, &v.DataType, &v.Value), is[bool](&v.InEnvelope))
}

func _(v *dlq.Audience) {
	all(is[string](&v.Topic, &v.Protocol, &v.Endpoint), is[int](&v.Count, &v.Unknown))
}

func _(v *dlq.BugDraft) {
	all(is[string](&v.Cause, &v.Title, &v.Why, &v.Sample, &v.Error), is[int](&v.Count), is[time.Time](&v.First, &v.Last),
		is[[]string](&v.Sources, &v.Traits, &v.MessageIDs), is[bool](&v.Masked))
}

func _(v *dlq.Cause) {
	all(is[string](&v.ID, &v.Code, &v.Title, &v.Apart, &v.HintReason), is[dlq.Evidence](&v.Evidence), is[bool](&v.Guess),
		is[int](&v.Count, &v.Duplicates, &v.Laps, &v.Lapped), is[time.Time](&v.First, &v.Last, &v.Expires), is[[]int](&v.Histogram),
		is[[]dlq.Tally](&v.Sources), is[dlq.Sample](&v.Sample), is[[]dlq.Trait](&v.Traits), is[dlq.Hint](&v.Hint),
		is[[]string](&v.MessageIDs))
}

func _(v *dlq.Check) { all(is[string](&v.Name, &v.Summary), is[dlq.CheckStatus](&v.Status)) }

func _(v *dlq.Config) {
	all(is[dlq.QueueConfig](&v.Defaults), is[map[string]dlq.QueueConfig](&v.Queues))
}

func _(v *dlq.Entry) {
	all(is[string](&v.ID, &v.Group), is[time.Time](&v.SentAt), is[int](&v.Cause, &v.Size, &v.Copies, &v.Laps))
}

func _(v *dlq.Fact) { all(is[string](&v.Name, &v.Value)) }

func _(v *dlq.FixPreview) {
	all(is[string](&v.MessageID, &v.Before, &v.After, &v.Error), is[bool](&v.Changed, &v.BreaksSignature),
		is[[]string](&v.Diff, &v.Dropped))
}

func _(v *dlq.Found) {
	all(is[string](&v.Text), is[[]dlq.Trail](&v.Messages), is[bool](&v.More), is[int](&v.Runs, &v.Snapshots, &v.Archives),
		is[[]string](&v.Unchecked))
}

func _(v *dlq.GuardError) { all(is[string](&v.Queue, &v.Reason)) }

func _(v *dlq.Identity) { all(is[string](&v.Profile, &v.Region, &v.Account, &v.ARN)) }

func _(v *dlq.ListOptions) { all(is[bool](&v.All, &v.Thorough), is[func([]dlq.Queue)](&v.Partial)) }

func _(v *dlq.LogLine) {
	all(is[time.Time](&v.At), is[string](&v.Source, &v.Text), is[bool](&v.Decisive))
}

func _(v *dlq.LogSearch) {
	all(is[string](&v.Source, &v.Incomplete), is[int](&v.Events, &v.Matched), is[int64](&v.Bytes))
}

func _(v *dlq.MessageGroup) {
	all(is[string](&v.ID, &v.Head, &v.HeadCause), is[int](&v.Seen), is[time.Time](&v.First), is[bool](&v.MayHideMore))
}

func _(v *dlq.MessageHistory) {
	all(is[int](&v.Laps), is[string](&v.LastRun, &v.RestoredFrom, &v.Segment), is[[]string](&v.Notes))
}

func _(v *dlq.Move) {
	all(is[dlq.MoveState](&v.Status), is[int](&v.Moved, &v.Remaining, &v.Total, &v.Rate),
		is[string](&v.Queue, &v.To, &v.FailureReason), is[time.Time](&v.Started), is[[]string](&v.Advice), is[float64](&v.Speed),
		is[time.Duration](&v.TimeLeft), is[bool](&v.Rechecking))
}

func _(v *dlq.MoveOptions) {
	all(is[string](&v.Queue, &v.To, &v.Ledger), is[int](&v.Rate), is[bool](&v.Force))
}

func _(v *dlq.MoveProposal) {
	all(is[string](&v.Queue), is[[]string](&v.To), is[int](&v.Messages, &v.Rate), is[[]dlq.Check](&v.Checks))
}

func _(v *dlq.Options) {
	all(is[aws.Config](&v.AWS), is[string](&v.Profile, &v.StateDir, &v.Incident),
		is[func(ctx context.Context, name string) (aws.Config, error)](&v.LoadProfile), is[bool](&v.ReadOnly),
		is[dlq.Config](&v.Config), is[io.Reader](&v.Stdin), is[func(text string)](&v.Warn))
}

func _(v *dlq.Outcomes) {
	all(is[int](&v.Sent, &v.AlreadySent, &v.Archived, &v.Duplicate, &v.Failed, &v.InDoubt, &v.NotFound, &v.Left))
}

func _(v *dlq.PeekOptions) {
	all(is[string](&v.Source, &v.GroupBy), is[dlq.Selection](&v.Select), is[time.Duration](&v.Visibility),
		is[bool](&v.Force, &v.FetchPayloads), is[[]string](&v.Logs), is[func(dlq.PeekProgress)](&v.Progress))
}

func _(v *dlq.PeekProgress) {
	all(is[int](&v.Scanned, &v.ApproximateDepth), is[string](&v.SearchingLogs), is[[]dlq.Cause](&v.Causes))
}

func _(v *dlq.Plan) {
	all(is[string](&v.Source, &v.Snapshot, &v.DedupeBy, &v.DedupeAttribute, &v.ArchiveTo, &v.PostTo, &v.ToProfile, &v.Ledger),
		is[[]dlq.Rule](&v.Rules), is[dlq.Selection](&v.Only), is[time.Duration](&v.Visibility, &v.Watch),
		is[bool](&v.Force, &v.FetchPayloads, &v.Keep, &v.AllowReorder), is[*int](&v.Expect), is[dlq.Rate](&v.Rate),
		is[dlq.Choice](&v.InDoubt, &v.OnConflict), is[int](&v.Canary, &v.MaxBounces))
}

func _(v *dlq.PrepareOptions) {
	all(is[bool](&v.Survey, &v.DryRun), is[func(read int, about int)](&v.Progress))
}

func _(v *dlq.Progress) {
	all(is[dlq.Phase](&v.Phase), is[time.Time](&v.Until), is[int](&v.Expected, &v.CanarySent, &v.Bounced),
		is[dlq.Outcomes](&v.Outcomes), is[[]dlq.ActionProgress](&v.Actions), is[dlq.Rate](&v.Rate), is[float64](&v.Speed),
		is[bool](&v.Throttled), is[time.Duration](&v.TimeLeft), is[dlq.Verdict](&v.Canary), is[string](&v.CanaryReason),
		is[[]dlq.QueueDepth](&v.Destinations), is[[]dlq.Attention](&v.Attention))
}

func _(v *dlq.Proposal) {
	all(is[dlq.Plan](&v.Plan), is[int](&v.Selected), is[bool](&v.Exact), is[string](&v.Coverage), is[[]dlq.Step](&v.Steps),
		is[[]dlq.Check](&v.Checks), is[[]dlq.Audience](&v.Notified), is[[]dlq.FixPreview](&v.Fixes), is[time.Duration](&v.Watch),
		is[dlq.Result](&v.Prediction))
}

func _(v *dlq.Queue) {
	all(is[string](&v.Name, &v.ARN, &v.URL), is[bool](&v.FIFO), is[int](&v.Visible, &v.InFlight, &v.Delayed),
		is[[]string](&v.FedBy, &v.Feeders), is[time.Duration](&v.Retention), is[time.Time](&v.FirstExpiry), is[[]float64](&v.Trend),
		is[float64](&v.Growth), is[dlq.AlarmState](&v.Alarm))
}

func _(v *dlq.QueueConfig) {
	all(is[string](&v.ArchiveTo, &v.Ledger), is[[]string](&v.Logs), is[dlq.Rate](&v.Rate), is[bool](&v.ReadOnly))
}

func _(v *dlq.QueueDepth) { all(is[string](&v.ARN), is[int](&v.Visible, &v.InFlight)) }

func _(v *dlq.Reading) {
	all(is[string](&v.Origin, &v.Payload, &v.ErrorCode, &v.ErrorText, &v.Stack, &v.Defect), is[[]string](&v.Layers),
		is[bool](&v.JSON), is[[]dlq.Fact](&v.Facts), is[[]dlq.AttributeReading](&v.Attributes))
}

func _(v *dlq.Report) {
	all(is[string](&v.Incident), is[[]string](&v.Sources, &v.Who, &v.Notes), is[time.Time](&v.Started, &v.Ended),
		is[bool](&v.Complete), is[int](&v.Selected, &v.Remaining, &v.Overlap, &v.Returned, &v.Bounced), is[dlq.Outcomes](&v.Outcomes),
		is[[]dlq.ReportRun](&v.Runs), is[[]dlq.ReportCause](&v.Causes), is[[]dlq.ReportAction](&v.Actions),
		is[[]dlq.Attention](&v.Attention), is[[]dlq.Tally](&v.LeftBecause, &v.Archives), is[[]dlq.BugDraft](&v.Bugs))
}

func _(v *dlq.ReportAction) {
	all(is[dlq.Action](&v.Action), is[dlq.Outcome](&v.Outcome), is[string](&v.To), is[bool](&v.Fixed, &v.Copied), is[int](&v.Count))
}

func _(v *dlq.ReportCause) {
	all(is[string](&v.ID, &v.Title), is[dlq.Evidence](&v.Evidence), is[bool](&v.Guess), is[dlq.Hint](&v.Hint),
		is[int](&v.Count, &v.Fixed), is[dlq.Outcomes](&v.Outcomes))
}

func _(v *dlq.ReportOptions) {
	all(is[[]string](&v.Runs), is[string](&v.Incident), is[bool](&v.ShowValues))
}

func _(v *dlq.ReportRun) {
	all(is[dlq.RunSummary](&v.RunSummary), is[int](&v.Resumes), is[float64](&v.Speed), is[string](&v.CanaryReason))
}

func _(v *dlq.Result) {
	all(is[string](&v.Run, &v.StoppedBecause, &v.CanaryReason), is[bool](&v.DryRun, &v.Complete, &v.Interrupted, &v.MatchedNothing),
		is[int](&v.Remaining, &v.Unreached, &v.Selected, &v.Bounced, &v.WhereErrors), is[dlq.Verdict](&v.Canary),
		is[dlq.Outcomes](&v.Outcomes), is[[]dlq.Attention](&v.Attention), is[[]string](&v.Resent, &v.Archives, &v.Advice),
		is[[]dlq.Tally](&v.LeftBecause))
}

func _(v *dlq.Rule) {
	all(is[string](&v.Name, &v.To, &v.Fix), is[dlq.Selection](&v.Select), is[dlq.Action](&v.Action))
}

func _(v *dlq.RunOptions) { all(is[bool](&v.Attended)) }

func _(v *dlq.RunSummary) {
	all(is[string](&v.ID, &v.Incident, &v.Source, &v.Who, &v.StoppedBecause), is[time.Time](&v.Started, &v.Ended),
		is[dlq.RunStatus](&v.Status), is[[]dlq.Action](&v.Actions), is[bool](&v.Keep), is[dlq.Rate](&v.Rate),
		is[int](&v.Selected, &v.Remaining, &v.Bounced), is[dlq.Outcomes](&v.Outcomes), is[dlq.Verdict](&v.Canary),
		is[[]string](&v.Archives))
}

func _(v *dlq.Sample) { all(is[string](&v.ID, &v.Payload, &v.Error), is[[]string](&v.Objects)) }

func _(v *dlq.Selection) {
	all(is[[]string](&v.Causes, &v.Where, &v.IDs), is[time.Time](&v.Since, &v.Until), is[int](&v.Limit))
}

func _(v *dlq.Snapshot) {
	all(is[string](&v.ID, &v.Source, &v.StoppedBecause, &v.GroupBy), is[bool](&v.Stored, &v.FIFO, &v.Complete, &v.Sample),
		is[time.Time](&v.Taken, &v.First, &v.Last, &v.Expires),
		is[int](&v.Scanned, &v.ApproximateDepth, &v.Unreleased, &v.Selected, &v.WhereErrors, &v.Duplicates),
		is[[]dlq.Cause](&v.Causes), is[[]dlq.MessageGroup](&v.Groups), is[[]dlq.LogSearch](&v.Logs), is[[]string](&v.Advice))
}

func _(v *dlq.Step) {
	all(is[int](&v.Rule, &v.Count), is[dlq.Action](&v.Action), is[dlq.Outcome](&v.Outcome), is[string](&v.To, &v.Note),
		is[bool](&v.Fixed))
}

func _(v *dlq.Tail) { all(is[[]dlq.Cause](&v.Causes), is[int](&v.Count)) }

func _(v *dlq.Tally) { all(is[string](&v.Label), is[int](&v.Count)) }

func _(v *dlq.Trail) {
	all(is[string](&v.ID, &v.Source, &v.Cause, &v.Match, &v.Excerpt, &v.Summary), is[dlq.Outcome](&v.Outcome),
		is[[]dlq.TrailEvent](&v.Events))
}

func _(v *dlq.TrailEvent) {
	all(is[time.Time](&v.At), is[string](&v.Text, &v.Run, &v.To, &v.NewID, &v.Segment), is[dlq.Outcome](&v.Outcome))
}

func _(v *dlq.Trait) { all(is[string](&v.Text, &v.Field), is[float64](&v.Here, &v.Elsewhere)) }

func _(v *dlq.UsageError) { all(is[string](&v.Reason)) }

func _(v *dlq.WaitMoveOptions) { all(is[func(dlq.Move)](&v.Progress)) }
