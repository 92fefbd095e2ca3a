// Package repair edits a dead letter's payload and wraps it again as it was wrapped.
package repair

import (
	"context"
	"errors"
	"fmt"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
)

// Result is what a fix made of one letter.
type Result struct {
	// Letter is the fixed message in its wrappers, or the original if nothing changed.
	Letter *origin.Letter
	// Payload is the fix's result, as it went into the wrappers.
	Payload string
	Changed bool
	// BreaksSignature means that an SNS envelope's signature no longer verifies.
	BreaksSignature bool
}

// Apply runs a fix. Its error concerns this letter alone, unless ctx ended.
func Apply(ctx context.Context, fix *jq.Program, l *origin.Letter) (Result, error) {
	payload, err := fixedPayload(ctx, fix, l)
	if err == nil && payload == l.Payload {
		return Result{Letter: l, Payload: payload}, nil
	}
	// If the payload is in S3 or unreadable, the fix ran on the pointer or the wrapper instead.
	if unfixable := l.Fixable(); unfixable != nil && ctx.Err() == nil {
		return Result{}, unfixable
	}
	if err != nil {
		return Result{}, fmt.Errorf("the fix failed: %w", err)
	}
	rewrapped, err := l.Rewrap(payload)
	if err != nil {
		return Result{}, err
	}
	return Result{Letter: origin.Decode(rewrapped), Payload: payload, Changed: true, BreaksSignature: l.Signed}, nil
}

func fixedPayload(ctx context.Context, fix *jq.Program, l *origin.Letter) (string, error) {
	payload, isVerbatim := fix.Verbatim()
	if !isVerbatim {
		result, err := fix.One(ctx, l)
		if err != nil {
			return "", err
		}
		if payload, err = formatLike(result, l); err != nil {
			return "", err
		}
		if result == nil && payload != l.Payload {
			return "", errors.New("its result is null; a fix gives the whole new payload, as `.amount = 1` does")
		}
	}
	if payload == "" && l.Payload != "" {
		return "", errors.New("its result is empty, and AWS accepts no empty message")
	}
	return payload, nil
}
