package runner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/internal/sandbox"
)

func pointerTo(key string) string {
	return fmt.Sprintf(`["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3BucketName":"payloads","s3Key":%q}]`, key)
}

// causeCodes counts a source's messages by their cause's code.
func causeCodes(d *drilltest.Drill, options dlq.PeekOptions) map[string]int {
	d.T.Helper()
	snapshot, err := d.Engine().Peek(d.T.Context(), options)
	d.Must(err)
	counts := map[string]int{}
	for _, cause := range snapshot.Causes {
		counts[cause.Code] += cause.Count
	}
	d.Must(snapshot.Close())
	return counts
}

func TestPayloadsAreFetchedArchivedAndNeverDeleted(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		const place = "s3://vault/inc-1"
		d.Sandbox.CreateBucket("vault")
		payloads := d.Sandbox.CreateBucket("payloads")
		payloads.Put("one", []byte(`{"n":1}`))
		payloads.Put("two", []byte(`{"n":2}`))
		refused := map[string]*sandbox.Error{"denied": sandbox.ErrDenied, "locked": {Code: "KMS.DisabledException"}}
		d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
			if name, ok := strings.CutPrefix(call.Resource, "arn:aws:s3:::payloads/"); ok && refused[name] != nil {
				return &sandbox.Fault{Err: refused[name]}
			}
			return nil
		})
		d.Seed(pointerTo("one"), pointerTo("two"), pointerTo("gone"), pointerTo("denied"), pointerTo("locked"))
		causeCodes(d, dlq.PeekOptions{Source: d.Dead.Name})
		if calls := d.Sandbox.Calls("s3:GetObject"); calls != 0 {
			t.Errorf("%d objects were read unasked", calls)
		}
		got := causeCodes(d, dlq.PeekOptions{Source: d.Dead.Name, FetchPayloads: true})
		if got["PayloadGone"] != 1 || got["PayloadDenied"] != 1 || got["PayloadRefused"] != 1 {
			t.Errorf("causes: %v", got)
		}

		plan := d.Plan(dlq.Archive, place)
		plan.FetchPayloads = true
		d.Expect(d.Run(plan), dlq.Outcomes{Archived: 5}, 0)
		var held []string
		for _, line := range d.Archived(place) {
			if line.Meta.Payload != nil {
				held = append(held, string(line.Meta.Payload))
			}
		}
		sameBodies(t, held, `{"n":1}`, `{"n":2}`)

		// The archive's copy is what a selection sees, and the pointer is what is sent.
		replay := drilltest.FromStore(place, dlq.Redrive)
		replay.Rules[0].Select.Where = []string{".n? == 2"}
		d.Expect(d.Run(replay), dlq.Outcomes{Sent: 1}, 0)
		sameBodies(t, sandbox.Bodies(d.Source.Arrivals()), pointerTo("two"))
		if keys := payloads.Keys(); !slices.Equal(keys, []string{"one", "two"}) {
			t.Errorf("the bucket holds %q", keys)
		}
	})
}

func TestAnArchiveOnS3IsASource(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		vault := d.Sandbox.CreateBucket("vault")
		d.Seed("a", "b", "c")
		d.Run(d.Plan(dlq.Archive, "s3://vault/inc-1"))
		segment := "s3://vault/" + vault.Keys()[0]
		d.Seed("d")
		d.Run(d.Plan(dlq.Archive, "s3://vault/inc-10"))
		for source, want := range map[string]int{"s3://vault/inc-1": 3, "s3://vault/inc-1/": 3, segment: 3, "s3://vault": 4} {
			got := 0
			for _, count := range causeCodes(d, dlq.PeekOptions{Source: source}) {
				got += count
			}
			if got != want {
				t.Errorf("%s has %d messages, want %d", source, got, want)
			}
		}
		d.Refuses(drilltest.FromStore("s3://vault/inc", dlq.Redrive), "no archive segments")
		d.Expect(d.Run(drilltest.FromStore(segment, dlq.Redrive)), dlq.Outcomes{Sent: 3}, 0)
		d.Expect(d.Run(drilltest.FromStore("s3://vault", dlq.Redrive)), dlq.Outcomes{Sent: 1, AlreadySent: 3}, 0)
		d.Holds(4, 0)
	})
}

func TestARoleWithOnlyTheTwoQueuesCanDrain(t *testing.T) {
	drilltest.Run(t, "orders", func(d *drilltest.Drill) {
		d.Dead.SeedFrom(d.Source, 12)
		d.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
			reads := []string{"sqs:GetQueueAttributes", "sqs:ReceiveMessage", "sqs:ChangeMessageVisibility", "sqs:DeleteMessage"}
			if call.Resource == d.Dead.ARN && slices.Contains(reads, call.Action) || call.Resource == d.Source.ARN && call.Action == "sqs:SendMessage" {
				return nil
			}
			return &sandbox.Fault{Err: sandbox.ErrDenied}
		})
		causeCodes(d, dlq.PeekOptions{Source: d.Dead.ARN})
		d.Expect(d.Run(drilltest.FromStore(d.Dead.ARN, dlq.Redrive)), dlq.Outcomes{Sent: 12}, 0)
		d.Holds(12, 0)
	})
}
