package sandbox

import "time"

// dedupeWindow is how long FIFO queues and topics remember a deduplication or attempt ID.
const dedupeWindow = 5 * time.Minute

// window is a map that forgets each key after dedupeWindow.
type window[V any] struct {
	values map[string]V
	order  []stamped[string]
}

type stamped[T any] struct {
	at    time.Time
	value T
}

func (w *window[V]) get(now time.Time, key string) (V, bool) {
	for len(w.order) > 0 && now.Sub(w.order[0].at) >= dedupeWindow {
		delete(w.values, w.order[0].value)
		w.order = w.order[1:]
	}
	value, ok := w.values[key]
	return value, ok
}

// put adds a key that get did not find.
func (w *window[V]) put(now time.Time, key string, value V) {
	if w.values == nil {
		w.values = map[string]V{}
	}
	w.values[key] = value
	w.order = append(w.order, stamped[string]{now, key})
}

// lagged remembers what a count was just before each time that it may have changed.
type lagged[T any] []stamped[T]

func (l *lagged[T]) record(now time.Time, lag time.Duration, before T) {
	for len(*l) > 0 && now.Sub((*l)[0].at) >= lag {
		*l = (*l)[1:]
	}
	const samples = 1000
	if n := len(*l); lag > 0 && (n == 0 || now.Sub((*l)[n-1].at) > lag/samples) {
		*l = append(*l, stamped[T]{now, before})
	}
}

// read returns the count as it was lag ago.
func (l lagged[T]) read(now time.Time, lag time.Duration, current T) T {
	for _, sample := range l {
		if now.Sub(sample.at) < lag {
			return sample.value
		}
	}
	return current
}
