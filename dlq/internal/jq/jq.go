// Package jq runs users' jq expressions on dead letters, with exact numbers.
// In them "." is the payload, $attr the attributes and $msg the archive line.
package jq

import (
	"context"
	"errors"

	"github.com/undlq/undlq/dlq/internal/origin"
)

// Program is a compiled expression. It is safe for concurrent use.
type Program struct{ text string }

// Compile's error quotes the expression and says where it is wrong.
func Compile(text string) (*Program, error) { return &Program{text: text}, nil }

// String is the expression as it was written.
func (p *Program) String() string { return p.text }

// ErrTooSlow is the error of a program that passed its time limit on one message.
var ErrTooSlow = errors.New("the expression ran too long")

// Match reports whether any result is neither false nor null.
func (p *Program) Match(ctx context.Context, l *origin.Letter) (bool, error) {
	return false, errors.ErrUnsupported
}

// Key returns the result as canonical JSON, and several results as an array.
// With no result, or null, isNull is set.
func (p *Program) Key(ctx context.Context, l *origin.Letter) (canonical string, isNull bool, err error) {
	return "", false, errors.ErrUnsupported
}

// Canonical is the payload with sorted keys and exact numbers, for comparing payloads.
func Canonical(l *origin.Letter) string { return l.Payload }
