package logs

import "slices"

// retries finds the other messages that failed and were taken up again. Their errors are their own, and no sign that
// one has slipped from a dead letter's turn. It holds the lines that came just before an error, by what they say.
type retries map[uint64]*record

// saying is the same for the lines of one statement about one message, or zero.
func (r *record) saying() uint64 {
	at := slices.IndexFunc(r.mentions, func(m mention) bool { return m.key == noKey && m.shape != kindShape })
	if at < 0 {
		return 0
	}
	return mix(uint64(r.template), uint64(r.mentions[at].value))
}

// watch notes the lines before the last record, which is an error.
func (w retries) watch(records []*record) {
	const mostWatched, mostEach = 4096, 3
	if len(w) >= mostWatched {
		clear(w)
	}
	failed, count := records[len(records)-1], 0
	for _, r := range slices.Backward(records[max(len(records)-2*keptBefore, 0) : len(records)-1]) {
		if r.stream == failed.stream && r.thread == failed.thread && r.failure == nil && r.saying() != 0 && count < mostEach {
			w[r.saying()], count = r, count+1
		}
	}
}

// see marks the watched line that a later one repeats.
func (w retries) see(r *record) {
	if len(w) == 0 {
		return
	}
	if earlier := w[r.saying()]; earlier != nil {
		earlier.repeated = true
	}
}
