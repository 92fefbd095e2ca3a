package dlq_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

func pointerTo(key string) string {
	return fmt.Sprintf(`["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":"payloads","s3Key":%q}]`, key)
}

// causeCodes counts a source's messages by their cause's code.
func (d *drill) causeCodes(options dlq.PeekOptions) map[string]int {
	d.t.Helper()
	snapshot, err := d.engine().Peek(d.t.Context(), options)
	d.must(err)
	counts := map[string]int{}
	for _, cause := range snapshot.Causes {
		counts[cause.Code] += cause.Count
	}
	d.must(snapshot.Close())
	return counts
}

func TestPayloadsAreFetchedArchivedAndNeverDeleted(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		const place = "s3://vault/inc-1"
		d.sb.CreateBucket("vault")
		payloads := d.sb.CreateBucket("payloads")
		payloads.Put("one", []byte(`{"n":1}`))
		payloads.Put("two", []byte(`{"n":2}`))
		refused := map[string]*sandbox.Error{"denied": sandbox.ErrDenied, "locked": {Code: "KMS.DisabledException"}}
		d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
			if name, ok := strings.CutPrefix(call.Resource, "arn:aws:s3:::payloads/"); ok && refused[name] != nil {
				return &sandbox.Fault{Err: refused[name]}
			}
			return nil
		})
		d.seed(pointerTo("one"), pointerTo("two"), pointerTo("gone"), pointerTo("denied"), pointerTo("locked"))
		d.causeCodes(dlq.PeekOptions{Source: d.dead.Name})
		if calls := d.sb.Calls("s3:GetObject"); calls != 0 {
			t.Errorf("%d objects were read unasked", calls)
		}
		got := d.causeCodes(dlq.PeekOptions{Source: d.dead.Name, FetchPayloads: true})
		if got["PayloadGone"] != 1 || got["PayloadDenied"] != 1 || got["PayloadRefused"] != 1 {
			t.Errorf("causes: %v", got)
		}

		plan := d.plan(dlq.Archive, place)
		plan.FetchPayloads = true
		d.expect(d.run(plan), dlq.Outcomes{Archived: 5}, 0)
		var held []string
		for _, line := range d.archived(place) {
			if line.Meta.Payload != nil {
				held = append(held, string(line.Meta.Payload))
			}
		}
		sameBodies(t, held, `{"n":1}`, `{"n":2}`)

		// The archive's copy is what a selection sees, and the pointer is what is sent.
		replay := fromStore(place, dlq.Redrive)
		replay.Rules[0].Select.Where = []string{".n? == 2"}
		d.expect(d.run(replay), dlq.Outcomes{Sent: 1}, 0)
		sameBodies(t, sandbox.Bodies(d.source.Arrivals()), pointerTo("two"))
		if keys := payloads.Keys(); !slices.Equal(keys, []string{"one", "two"}) {
			t.Errorf("the bucket holds %q", keys)
		}
	})
}

func TestAnArchiveOnS3IsASource(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		vault := d.sb.CreateBucket("vault")
		d.seed("a", "b", "c")
		d.run(d.plan(dlq.Archive, "s3://vault/inc-1"))
		segment := "s3://vault/" + vault.Keys()[0]
		d.seed("d")
		d.run(d.plan(dlq.Archive, "s3://vault/inc-10"))
		for source, want := range map[string]int{"s3://vault/inc-1": 3, "s3://vault/inc-1/": 3, segment: 3, "s3://vault": 4} {
			got := 0
			for _, count := range d.causeCodes(dlq.PeekOptions{Source: source}) {
				got += count
			}
			if got != want {
				t.Errorf("%s has %d messages, want %d", source, got, want)
			}
		}
		d.refuses(fromStore("s3://vault/inc", dlq.Redrive), "no archive segments")
		d.expect(d.run(fromStore(segment, dlq.Redrive)), dlq.Outcomes{Sent: 3}, 0)
		d.expect(d.run(fromStore("s3://vault", dlq.Redrive)), dlq.Outcomes{Sent: 1, AlreadySent: 3}, 0)
		d.holds(4, 0)
	})
}

func TestARoleWithOnlyTheTwoQueuesCanDrain(t *testing.T) {
	inDrill(t, "orders", func(d *drill) {
		d.dead.SeedFrom(d.source, 12)
		d.sb.Hook(func(call sandbox.Call) *sandbox.Fault {
			reads := []string{"sqs:GetQueueAttributes", "sqs:ReceiveMessage", "sqs:ChangeMessageVisibility", "sqs:DeleteMessage"}
			if call.Resource == d.dead.ARN && slices.Contains(reads, call.Action) || call.Resource == d.source.ARN && call.Action == "sqs:SendMessage" {
				return nil
			}
			return &sandbox.Fault{Err: sandbox.ErrDenied}
		})
		d.causeCodes(dlq.PeekOptions{Source: d.dead.ARN})
		d.expect(d.run(fromStore(d.dead.ARN, dlq.Redrive)), dlq.Outcomes{Sent: 12}, 0)
		d.holds(12, 0)
	})
}
