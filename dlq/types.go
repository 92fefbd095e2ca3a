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

// Types for an Engine's options and errors, and for messages. Package [dlqtype] documents each one and its fields.
type (
	Message    = dlqtype.Message
	Attribute  = dlqtype.Attribute
	UsageError = dlqtype.UsageError
	Options    = dlqtype.Options
	Identity   = dlqtype.Identity
	GuardError = dlqtype.GuardError
)

// Types for the config file. Package [dlqtype] documents each one and its fields.
type (
	Config      = dlqtype.Config
	QueueConfig = dlqtype.QueueConfig
)

// Types for listing queues. Package [dlqtype] documents each one and its fields.
type (
	Queue       = dlqtype.Queue
	AlarmState  = dlqtype.AlarmState
	ListOptions = dlqtype.ListOptions
)

// Constants for listing queues. Package [dlqtype] documents each one.
const (
	AlarmFiring    = dlqtype.AlarmFiring
	AlarmOK        = dlqtype.AlarmOK
	AlarmNoData    = dlqtype.AlarmNoData
	AlarmSilent    = dlqtype.AlarmSilent
	AlarmNone      = dlqtype.AlarmNone
	AlarmUnchecked = dlqtype.AlarmUnchecked
)

// Types for scans. Package [dlqtype] documents each one and its fields.
type (
	Snapshot     = dlqtype.Snapshot
	PeekOptions  = dlqtype.PeekOptions
	PeekProgress = dlqtype.PeekProgress
	MessageGroup = dlqtype.MessageGroup
	LogSearch    = dlqtype.LogSearch
	Entry        = dlqtype.Entry
	LogLine      = dlqtype.LogLine
)

// Types for causes. Package [dlqtype] documents each one and its fields.
type (
	Evidence = dlqtype.Evidence
	Hint     = dlqtype.Hint
	Cause    = dlqtype.Cause
	Sample   = dlqtype.Sample
	Trait    = dlqtype.Trait
	Tail     = dlqtype.Tail
)

// Constants for causes. Package [dlqtype] documents each one.
const (
	EvidenceExpression = dlqtype.EvidenceExpression
	EvidenceAttribute  = dlqtype.EvidenceAttribute
	EvidenceRecord     = dlqtype.EvidenceRecord
	EvidenceLogs       = dlqtype.EvidenceLogs
	EvidencePayload    = dlqtype.EvidencePayload
	EvidenceShape      = dlqtype.EvidenceShape

	HintTransient = dlqtype.HintTransient
	HintPoison    = dlqtype.HintPoison
	HintUnknown   = dlqtype.HintUnknown

	ArchiveAtLaps = dlqtype.ArchiveAtLaps
)

// Types for plans. Package [dlqtype] documents each one and its fields.
type (
	Action    = dlqtype.Action
	Choice    = dlqtype.Choice
	Rate      = dlqtype.Rate
	Selection = dlqtype.Selection
	Rule      = dlqtype.Rule
	Plan      = dlqtype.Plan
)

// Constants for plans. Package [dlqtype] documents each one.
const (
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
)

// Types for proposals. Package [dlqtype] documents each one and its fields.
type (
	PrepareOptions = dlqtype.PrepareOptions
	Proposal       = dlqtype.Proposal
	Step           = dlqtype.Step
	CheckStatus    = dlqtype.CheckStatus
	Check          = dlqtype.Check
	Audience       = dlqtype.Audience
	FixPreview     = dlqtype.FixPreview
)

// Constants for proposals. Package [dlqtype] documents each one.
const (
	CheckOK        = dlqtype.CheckOK
	CheckWarning   = dlqtype.CheckWarning
	CheckUnchecked = dlqtype.CheckUnchecked
	CheckFailed    = dlqtype.CheckFailed
)

// Types for runs. Package [dlqtype] documents each one and its fields.
type (
	Outcome        = dlqtype.Outcome
	Outcomes       = dlqtype.Outcomes
	Verdict        = dlqtype.Verdict
	Attention      = dlqtype.Attention
	Tally          = dlqtype.Tally
	Result         = dlqtype.Result
	Phase          = dlqtype.Phase
	Progress       = dlqtype.Progress
	ActionProgress = dlqtype.ActionProgress
	QueueDepth     = dlqtype.QueueDepth
	RunOptions     = dlqtype.RunOptions
)

// Constants for runs. Package [dlqtype] documents each one.
const (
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
)

// Types for move tasks. Package [dlqtype] documents each one and its fields.
type (
	MoveState       = dlqtype.MoveState
	Move            = dlqtype.Move
	MoveOptions     = dlqtype.MoveOptions
	MoveProposal    = dlqtype.MoveProposal
	WaitMoveOptions = dlqtype.WaitMoveOptions
)

// Constants for move tasks. Package [dlqtype] documents each one.
const (
	DefaultMoveRate = dlqtype.DefaultMoveRate
	MaxMoveRate     = dlqtype.MaxMoveRate

	MoveRunning    = dlqtype.MoveRunning
	MoveCompleted  = dlqtype.MoveCompleted
	MoveCancelling = dlqtype.MoveCancelling
	MoveCancelled  = dlqtype.MoveCancelled
	MoveFailed     = dlqtype.MoveFailed
)

// Types for the history. Package [dlqtype] documents each one and its fields.
type (
	MessageHistory = dlqtype.MessageHistory
	RunStatus      = dlqtype.RunStatus
	RunSummary     = dlqtype.RunSummary
)

// Constants for the history. Package [dlqtype] documents each one.
const (
	RunActive      = dlqtype.RunActive
	RunComplete    = dlqtype.RunComplete
	RunIncomplete  = dlqtype.RunIncomplete
	RunInterrupted = dlqtype.RunInterrupted
	RunCrashed     = dlqtype.RunCrashed
)

// Types for reports. Package [dlqtype] documents each one and its fields.
type (
	ReportOptions = dlqtype.ReportOptions
	ReportRun     = dlqtype.ReportRun
	ReportCause   = dlqtype.ReportCause
	ReportAction  = dlqtype.ReportAction
	BugDraft      = dlqtype.BugDraft
)

// Types for Engine.Find. Package [dlqtype] documents each one and its fields.
type (
	Found      = dlqtype.Found
	Trail      = dlqtype.Trail
	TrailEvent = dlqtype.TrailEvent
)
