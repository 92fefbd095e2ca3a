package dlq

import (
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/report"
)

// Report is the write-up of one or more runs. It has the fields of [dlqtype.Report].
type Report dlqtype.Report

// Markdown is the report for people. Text from messages appears only as code,
// so it cannot link, mention or format, and it is safe to print on a terminal.
func (r *Report) Markdown() string { return report.Markdown((*dlqtype.Report)(r)) }

// Short is the report in a few lines, for a chat channel. It is as safe as Markdown.
func (r *Report) Short() string { return report.Short((*dlqtype.Report)(r)) }

// The value types. Package [dlqtype] documents each one and its fields.
type (
	Message    = dlqtype.Message
	Attribute  = dlqtype.Attribute
	UsageError = dlqtype.UsageError
	Options    = dlqtype.Options
	Identity   = dlqtype.Identity
	GuardError = dlqtype.GuardError

	Config      = dlqtype.Config
	QueueConfig = dlqtype.QueueConfig

	Queue       = dlqtype.Queue
	AlarmState  = dlqtype.AlarmState
	ListOptions = dlqtype.ListOptions

	Snapshot     = dlqtype.Snapshot
	Kept         = dlqtype.Kept
	Forgotten    = dlqtype.Forgotten
	NeededScan   = dlqtype.NeededScan
	PeekOptions  = dlqtype.PeekOptions
	PeekProgress = dlqtype.PeekProgress
	MessageGroup = dlqtype.MessageGroup
	LogSearch    = dlqtype.LogSearch
	Entry        = dlqtype.Entry
	LogLine      = dlqtype.LogLine

	Evidence = dlqtype.Evidence
	Hint     = dlqtype.Hint
	Cause    = dlqtype.Cause
	Deploy   = dlqtype.Deploy
	Sample   = dlqtype.Sample
	Trait    = dlqtype.Trait
	Tail     = dlqtype.Tail

	TryOptions  = dlqtype.TryOptions
	TryFormat   = dlqtype.TryFormat
	TryProgress = dlqtype.TryProgress
	Trial       = dlqtype.Trial
	Edits       = dlqtype.Edits

	Action    = dlqtype.Action
	Choice    = dlqtype.Choice
	Rate      = dlqtype.Rate
	Selection = dlqtype.Selection
	Rule      = dlqtype.Rule
	Plan      = dlqtype.Plan

	VerifyOptions = dlqtype.VerifyOptions
	Verification  = dlqtype.Verification
	Bounce        = dlqtype.Bounce
	Pending       = dlqtype.Pending

	PrepareOptions = dlqtype.PrepareOptions
	Proposal       = dlqtype.Proposal
	Step           = dlqtype.Step
	CheckStatus    = dlqtype.CheckStatus
	Check          = dlqtype.Check
	Audience       = dlqtype.Audience
	FixPreview     = dlqtype.FixPreview

	Outcome        = dlqtype.Outcome
	Outcomes       = dlqtype.Outcomes
	Verdict        = dlqtype.Verdict
	Queued         = dlqtype.Queued
	Attention      = dlqtype.Attention
	Tally          = dlqtype.Tally
	Result         = dlqtype.Result
	Phase          = dlqtype.Phase
	Progress       = dlqtype.Progress
	ActionProgress = dlqtype.ActionProgress
	QueueDepth     = dlqtype.QueueDepth
	RunOptions     = dlqtype.RunOptions

	MoveState       = dlqtype.MoveState
	Move            = dlqtype.Move
	MoveOptions     = dlqtype.MoveOptions
	MoveProposal    = dlqtype.MoveProposal
	WaitMoveOptions = dlqtype.WaitMoveOptions

	MessageHistory = dlqtype.MessageHistory
	RunStatus      = dlqtype.RunStatus
	RunSummary     = dlqtype.RunSummary

	ReportOptions = dlqtype.ReportOptions
	ReportRun     = dlqtype.ReportRun
	ReportCause   = dlqtype.ReportCause
	ReportAction  = dlqtype.ReportAction
	BugDraft      = dlqtype.BugDraft

	Found      = dlqtype.Found
	Trail      = dlqtype.Trail
	TrailEvent = dlqtype.TrailEvent
)

// The constants. Package [dlqtype] documents each one.
const (
	AlarmFiring    = dlqtype.AlarmFiring
	AlarmOK        = dlqtype.AlarmOK
	AlarmNoData    = dlqtype.AlarmNoData
	AlarmSilent    = dlqtype.AlarmSilent
	AlarmNone      = dlqtype.AlarmNone
	AlarmUnchecked = dlqtype.AlarmUnchecked

	EvidenceExpression = dlqtype.EvidenceExpression
	EvidenceAttribute  = dlqtype.EvidenceAttribute
	EvidenceRecord     = dlqtype.EvidenceRecord
	EvidenceLogs       = dlqtype.EvidenceLogs
	EvidencePayload    = dlqtype.EvidencePayload
	EvidenceShape      = dlqtype.EvidenceShape
	EvidenceTrial      = dlqtype.EvidenceTrial

	CodePassed        = dlqtype.CodePassed
	TryEvent          = dlqtype.TryEvent
	TryBody           = dlqtype.TryBody
	TryPayload        = dlqtype.TryPayload
	DefaultTryTimeout = dlqtype.DefaultTryTimeout

	HintTransient = dlqtype.HintTransient
	HintPoison    = dlqtype.HintPoison
	HintUnknown   = dlqtype.HintUnknown

	ArchiveAtLaps = dlqtype.ArchiveAtLaps

	Leave     = dlqtype.Leave
	Archive   = dlqtype.Archive
	Redrive   = dlqtype.Redrive
	Republish = dlqtype.Republish
	Restore   = dlqtype.Restore

	ChooseLeave   = dlqtype.ChooseLeave
	ChooseArchive = dlqtype.ChooseArchive
	ChooseResend  = dlqtype.ChooseResend
	ChooseSend    = dlqtype.ChooseSend

	DefaultRate = dlqtype.DefaultRate
	MaxRate     = dlqtype.MaxRate

	DefaultVisibility = dlqtype.DefaultVisibility
	DefaultMaxBounces = dlqtype.DefaultMaxBounces
	DefaultCanary     = dlqtype.DefaultCanary
	NoCanary          = dlqtype.NoCanary

	CheckOK        = dlqtype.CheckOK
	CheckWarning   = dlqtype.CheckWarning
	CheckUnchecked = dlqtype.CheckUnchecked
	CheckFailed    = dlqtype.CheckFailed

	Sent        = dlqtype.Sent
	AlreadySent = dlqtype.AlreadySent
	Archived    = dlqtype.Archived
	Duplicate   = dlqtype.Duplicate
	Failed      = dlqtype.Failed
	InDoubt     = dlqtype.InDoubt
	NotFound    = dlqtype.NotFound
	Left        = dlqtype.Left

	CanaryNone      = dlqtype.CanaryNone
	CanaryPassed    = dlqtype.CanaryPassed
	CanaryBounced   = dlqtype.CanaryBounced
	CanaryUnchecked = dlqtype.CanaryUnchecked

	PhaseCanary      = dlqtype.PhaseCanary
	PhaseApproval    = dlqtype.PhaseApproval
	PhaseRunning     = dlqtype.PhaseRunning
	PhasePaused      = dlqtype.PhasePaused
	PhaseWaiting     = dlqtype.PhaseWaiting
	PhaseBlind       = dlqtype.PhaseBlind
	PhaseUnreachable = dlqtype.PhaseUnreachable
	PhaseWatching    = dlqtype.PhaseWatching
	PhaseStopping    = dlqtype.PhaseStopping
	PhaseFinished    = dlqtype.PhaseFinished

	DefaultMoveRate = dlqtype.DefaultMoveRate
	MaxMoveRate     = dlqtype.MaxMoveRate

	MoveRunning    = dlqtype.MoveRunning
	MoveCompleted  = dlqtype.MoveCompleted
	MoveCancelling = dlqtype.MoveCancelling
	MoveCancelled  = dlqtype.MoveCancelled
	MoveFailed     = dlqtype.MoveFailed

	RunActive      = dlqtype.RunActive
	RunComplete    = dlqtype.RunComplete
	RunIncomplete  = dlqtype.RunIncomplete
	RunInterrupted = dlqtype.RunInterrupted
	RunCrashed     = dlqtype.RunCrashed
)
