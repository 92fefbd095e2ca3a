package dest

import (
	"context"
	"errors"
	"sync"

	"github.com/undlq/undlq/internal/awsx"
)

// memo keeps the first final answer for each key. Callers who miss at once
// all compute, which costs little, as the wiring reader joins their calls.
type memo[Key comparable, Value any] struct {
	mu      sync.RWMutex
	answers map[Key]answer[Value]
}

type answer[Value any] struct {
	value Value
	err   error
}

func (m *memo[Key, Value]) get(key Key, compute func() (Value, error)) (Value, error) {
	m.mu.RLock()
	known, ok := m.answers[key]
	m.mu.RUnlock()
	if ok {
		return known.value, known.err
	}
	value, err := compute()
	if !isFinal(err) {
		return value, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if known, ok := m.answers[key]; ok {
		return known.value, known.err
	}
	if m.answers == nil {
		m.answers = map[Key]answer[Value]{}
	}
	m.answers[key] = answer[Value]{value, err}
	return value, err
}

// isFinal reports an answer that asking again would not change.
func isFinal(err error) bool {
	_, left := errors.AsType[*NoRoute](err)
	return err == nil || left || awsx.IsDenied(err) || awsx.IsNotFound(err)
}

// isTransient reports a cancellation, a timeout, throttling or an expired login, none of which answers the question.
func isTransient(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) || awsx.IsThrottle(err) || awsx.IsLoginError(err)
}
