// Package dlqtype declares the values that package dlq takes and returns.
// Package dlq has an alias for each, so a program need not import this package.
package dlqtype

import (
	"context"
	"fmt"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/message"
)

type (
	// Message is one dead letter: its ID, Body, system Attributes, MessageAttributes, and
	// Meta, which says where it was read and archived. Its JSON form is the archive line.
	Message = message.Message
	// Attribute is a message attribute: its DataType, and a StringValue or a BinaryValue.
	Attribute = message.Attribute
)

// UsageError is a mistake in what was asked, as opposed to a refusal or a failure.
type UsageError struct{ Reason string }

func (e *UsageError) Error() string { return e.Reason }

// Options configure an Engine. Only AWS is needed, and not even that to read files.
type Options struct {
	AWS aws.Config
	// Profile is the name of the profile that AWS was loaded from, for display.
	Profile string
	// LoadProfile loads another profile, for a plan that sends with one.
	LoadProfile func(ctx context.Context, name string) (aws.Config, error)
	// StateDir holds the ledger, snapshots and history. The default is
	// UNDLQ_STATE_DIR, else XDG's state folder.
	StateDir string
	// ReadOnly refuses every send, delete and move.
	ReadOnly bool
	// NoSave keeps the text of messages and logs out of the state folder. Scans and runs then keep only IDs, counts and hashes.
	NoSave bool
	// Incident labels the runs, for the report.
	Incident string
	// Config holds defaults by queue.
	Config Config
	// Stdin is the source named "-". The default is os.Stdin.
	Stdin io.Reader
	// Warn receives what went wrong without stopping the work, once each, from any goroutine.
	Warn func(text string)
}

// Identity is the AWS account, role and region that an Engine works with.
type Identity struct {
	Profile string
	Region  string
	// Account and ARN are empty when AWS would not say.
	Account string
	ARN     string
}

// GuardError refuses to read a queue that reading could harm. Force overrides it.
type GuardError struct {
	// Queue is the queue's ARN.
	Queue  string
	Reason string
}

func (e *GuardError) Error() string {
	return fmt.Sprintf("%s %s. Pass --force to read it anyway", awsx.Name(e.Queue), e.Reason)
}
