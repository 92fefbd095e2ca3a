package decide

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/advice"
)

// duplicateMarker is part of the archive format: it starts the reason of a duplicate's line, and the keeper's ID follows.
const duplicateMarker = "duplicate of "

// dedupe picks one message to keep for each business key, and replaces the decisions of the others.
func (dr *Decider) dedupe(ctx context.Context, decisions []Decision) error {
	var keyed []*Decision
	for i, d := range decisions {
		if dr.withheldBefore(d) {
			decisions[i] = d.Left(Reason{history.ReasonWithheld, "an earlier run archived the message as a duplicate; pass --force to send it anyway"})
		} else if d.businessKey != "" && d.Outcome != dlqtype.Failed && d.Outcome != dlqtype.Left {
			// A message that was or may have been sent stands for election too, so that its copies are not sent after it.
			keyed = append(keyed, &decisions[i])
		}
	}
	conflicts, err := dr.markDuplicates(ctx, keyed)
	if err != nil {
		return err
	}
	conflicts = slices.DeleteFunc(conflicts, func(d *Decision) bool { return d.Kind != Send })
	for _, d := range conflicts {
		switch dr.Plan.OnConflict {
		case dlqtype.ChooseSend:
			// Its own exact repeats are still duplicates.
			d.businessKey = idempotency.Digest(d.businessKey, d.payload)
		case dlqtype.ChooseArchive:
			*d = dr.archiveInstead(*d, dlqtype.Archived, "dedupe conflict")
		default:
			*d = d.Left(Reason{history.ReasonConflict, "another message has the same dedupe key and a different payload; " + advice.SettleConflict.In(ctx)})
		}
	}
	if dr.Plan.OnConflict == dlqtype.ChooseSend {
		_, err = dr.markDuplicates(ctx, conflicts)
	}
	return err
}

// withheldBefore keeps a replay from sending what an earlier run archived as a duplicate. A restore only undoes the archiving.
func (dr *Decider) withheldBefore(d Decision) bool {
	return dr.Set != nil && !dr.Plan.Force && d.Kind == Send && dr.Rules[d.Rule].Action != dlqtype.Restore &&
		(d.Entry.Duplicate() || strings.HasPrefix(d.Message().Meta.Reason, duplicateMarker))
}

// markDuplicates marks keepers and duplicates, and returns the messages whose keeper has another payload.
func (dr *Decider) markDuplicates(ctx context.Context, keyed []*Decision) (conflicts []*Decision, err error) {
	if len(keyed) == 0 {
		return nil, nil
	}
	keepers, err := dr.earlierKeepers(ctx, keyed)
	if err != nil {
		return nil, err
	}
	inherited := map[idempotency.Key]bool{}
	var (
		nominees []idempotency.Keeper
		standing []int
	)
	for i, d := range keyed {
		isKeeperAgain, err := dr.cameBackFrom(ctx, d, keepers[i].Message)
		switch first, known := dr.firstPayloads[d.businessKey]; {
		case err != nil:
			return nil, err
		// An earlier run's keeper that came back stands for election again, against that run's other copies.
		case keepers[i] != idempotency.Keeper{} && !isKeeperAgain:
			inherited[keepers[i].Message] = true
		case known && first != d.payload:
			keepers[i] = idempotency.Keeper{Payload: first}
		default:
			standing = append(standing, i)
			nominees = append(nominees, cmp.Or(dr.sentKeepers[d.businessKey], idempotency.Keeper{BusinessKey: d.businessKey, Payload: d.payload, Message: d.Entry.Key}))
		}
	}
	if nominees, err = dr.elect(ctx, nominees); err != nil {
		return nil, err
	}
	for n, i := range standing {
		keepers[i] = nominees[n]
	}
	var (
		duplicates, cameBack []*Decision
		queries              []idempotency.Query
	)
	for i, d := range keyed {
		keeper := keepers[i]
		isKeeperAgain, err := dr.cameBackFrom(ctx, d, keeper.Message)
		switch {
		case err != nil:
			return nil, err
		case keeper.Message == d.Entry.Key:
			d.KeptAs = &keeper.Message
		case isKeeperAgain:
			d.businessKey, cameBack = idempotency.Digest(d.businessKey, keeper.Message.ID), append(cameBack, d)
		case keeper.Payload != d.payload:
			conflicts = append(conflicts, d)
		case d.ClaimedBy != "":
			// If that send is refused, this run must not make it in its place.
			*d = d.Left(Passing("a duplicate, left because another run is sending it"))
		case d.Kind == Send:
			*d = dr.archiveInstead(*d, dlqtype.Duplicate, duplicateMarker+keeper.Message.ID)
			d.Keeper, d.to = &keeper.Message, ""
			duplicates, queries = append(duplicates, d), append(queries, idempotency.Query{Key: keeper.Message})
		}
	}
	more, err := dr.markDuplicates(ctx, cameBack)
	if conflicts = append(conflicts, more...); err != nil || len(queries) == 0 {
		return conflicts, err
	}
	entries, err := dr.Ledger.Lookup(ctx, queries)
	for i, entry := range entries {
		kind := duplicates[i].Intent.Send.Kind
		if slices.ContainsFunc(entry.Sends(), func(s idempotency.Send) bool {
			return s.Acknowledged() && s.Kind == kind && (kind == idempotency.Move || s.Run == dr.RunID || inherited[queries[i].Key])
		}) {
			duplicates[i].Keeper = nil
		}
	}
	return conflicts, err
}

// cameBackFrom reports whether a message may be its keeper, sent by another run and dead-lettered
// again. It is then the only copy left to deliver, and no duplicate.
func (dr *Decider) cameBackFrom(ctx context.Context, d *Decision, keeper idempotency.Key) (bool, error) {
	own := d.Entry
	if own.Laps == 0 || keeper == own.Key || keeper.ID == "" {
		return false, nil
	}
	entries, err := dr.Ledger.Lookup(ctx, []idempotency.Query{{Key: keeper}})
	return err == nil && slices.ContainsFunc(entries[0].Sends(), func(s idempotency.Send) bool {
		return s.Kind == idempotency.Move && s.Run != dr.RunID && (s.Run == own.SentBy || s.Run == own.EchoOf || own.Laps > entries[0].Laps+1)
	}), err
}

// elect returns the keeper of each nominee's business key: the first that was ever nominated in this run.
func (dr *Decider) elect(ctx context.Context, nominees []idempotency.Keeper) (_ []idempotency.Keeper, err error) {
	if len(nominees) == 0 {
		return nil, nil
	}
	if dr.forecastKeepers == nil {
		return dr.Ledger.Elect(ctx, dr.RunID, nominees)
	}
	keepers := make([]idempotency.Keeper, len(nominees))
	if dr.Resumed != nil {
		elections := make([]idempotency.Election, len(nominees))
		for i, nominee := range nominees {
			elections[i] = idempotency.Election{Run: dr.RunID, BusinessKey: nominee.BusinessKey}
		}
		if keepers, err = dr.Ledger.Keepers(ctx, elections); err != nil {
			return nil, err
		}
	}
	for i, nominee := range nominees {
		if keepers[i].Message != (idempotency.Key{}) {
			nominee = keepers[i]
		}
		if _, elected := dr.forecastKeepers[nominee.BusinessKey]; !elected {
			dr.forecastKeepers[nominee.BusinessKey] = nominee
		}
		keepers[i] = dr.forecastKeepers[nominee.BusinessKey]
	}
	return keepers, nil
}
