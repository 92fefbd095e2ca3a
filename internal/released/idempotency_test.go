package released

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/idempotency"
)

// Functions and variables.

var _ func(context.Context, idempotency.TableOptions) (bool, error) = idempotency.CreateTable
var _ func(...string) string = idempotency.Digest
var _ func(context.Context, idempotency.Options) (*idempotency.Ledger, error) = idempotency.Open

// Methods.

var _ interface {
	Archived() bool
	Deleted() bool
	InQueue() bool
	RestoredTo() string
	Restores() int
	Segment() string
	Sends() []idempotency.Send
} = new(idempotency.Entry)

var _ interface {
	Close() error
	Deleted(context.Context, []*idempotency.Entry) error
	Elect(context.Context, string, []idempotency.Keeper) ([]idempotency.Keeper, error)
	Join(context.Context, idempotency.OwnerOptions) (*idempotency.Owner, error)
	Judge(context.Context, idempotency.Intent) (idempotency.Verdict, error)
	LiveRuns(context.Context, string) ([]string, error)
	Lookup(context.Context, []idempotency.Query) ([]*idempotency.Entry, error)
	Prune(context.Context) error
	Reconcile(context.Context, string, time.Time, func(id string) bool) error
	Reload(context.Context, []*idempotency.Entry) error
	Unsettled(context.Context, string) ([]*idempotency.Entry, error)
} = new(idempotency.Ledger)

var _ interface {
	Archived(context.Context, []*idempotency.Entry, string, bool) error
	Beat(context.Context) error
	Caused(*idempotency.Entry) bool
	Claim(context.Context, []idempotency.Intent) ([]idempotency.Verdict, error)
	Doubts(idempotency.Intent) bool
	Handled(*idempotency.Entry) bool
	Leave(context.Context) error
	Settle(context.Context, []idempotency.Settlement) error
} = new(idempotency.Owner)

var _ interface{ Acknowledged() bool } = idempotency.Send{}

// Types.

var _ = all(isInt(new(idempotency.Answer)), isInt(new(idempotency.Ruling)), isString(new(idempotency.Kind)),
	canCompare[idempotency.Intent](), canCompare[idempotency.Keeper](), canCompare[idempotency.Key](),
	canCompare[idempotency.OwnerOptions](), canCompare[idempotency.Send](), canCompare[idempotency.Verdict]())

// Constants.

var _ = holds{false: {}, idempotency.Accepted == idempotency.Answer(1) && idempotency.NoAnswer == idempotency.Answer(0) &&
	idempotency.Refused == idempotency.Answer(2): {}}
var _ = holds{false: {}, idempotency.AlreadySent == idempotency.Ruling(1) && idempotency.Clear == idempotency.Ruling(0) &&
	idempotency.InDoubt == idempotency.Ruling(3) && idempotency.Taken == idempotency.Ruling(2): {}}
var _ = holds{false: {}, idempotency.Copy == idempotency.Kind("copy") && idempotency.Move == idempotency.Kind("move") &&
	idempotency.Restore == idempotency.Kind("restore"): {}}
var _ = holds{false: {}, idempotency.RetryWindow == 4*time.Minute: {}}

// Fields.

func _(v *idempotency.Entry) {
	all(is[idempotency.Key](&v.Key), is[string](&v.Source, &v.SentBy, &v.EchoOf), is[int](&v.Laps))
}

func _(v *idempotency.Intent) {
	all(is[*idempotency.Entry](&v.Entry), is[idempotency.Send](&v.Send), is[bool](&v.InQueue, &v.Lasting, &v.Resend, &v.Force),
		is[string](&v.Run))
}

func _(v *idempotency.Keeper) {
	all(is[string](&v.BusinessKey, &v.Payload), is[idempotency.Key](&v.Message))
}

func _(v *idempotency.Key) { all(is[string](&v.Queue, &v.ID)) }

func _(v *idempotency.Options) { all(is[string](&v.Place), is[aws.Config](&v.AWS), is[bool](&v.Look)) }

func _(v *idempotency.OwnerOptions) { all(is[string](&v.Run, &v.Queue), is[time.Duration](&v.Silence)) }

func _(v *idempotency.Query) { all(is[idempotency.Key](&v.Key), is[[]string](&v.Marks)) }

func _(v *idempotency.Send) {
	all(is[idempotency.Kind](&v.Kind), is[string](&v.Destination, &v.Digest, &v.Token, &v.Owner, &v.Run, &v.NewID),
		is[bool](&v.Altered), is[int64](&v.ClaimedAt), isString(&v.State))
}

func _(v *idempotency.Settlement) {
	all(is[idempotency.Intent](&v.Intent), is[idempotency.Answer](&v.Answer), is[string](&v.NewID, &v.Source),
		is[[]string](&v.Marks))
}

func _(v *idempotency.TableOptions) { all(is[aws.Config](&v.AWS), is[string](&v.Table)) }

func _(v *idempotency.Verdict) {
	all(is[idempotency.Ruling](&v.Ruling), is[idempotency.Send](&v.Earlier), is[bool](&v.Resend), is[time.Time](&v.RetryUntil))
}
