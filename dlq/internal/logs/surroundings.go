package logs

import "slices"

// surroundings picks the records about other messages that are worth keeping. Most of
// a log is such, and they matter only near an error or a wanted message, where they
// show what else was under way.
type surroundings struct {
	// recent holds the latest that were not kept, as a ring whose slots are used again.
	recent  []record
	offered int
	gaps    uint32
	// threads counts how many more to keep of each thread. All are kept of the latest requests.
	threads  map[uint32]int
	requests []uint64
	// namedErrors counts the errors since the last that named no wanted message, or listed several errors.
	namedErrors int
}

const keptBefore, keptAfter = 16, 3

// admit appends a record that matters, after those that came just before it.
func (s *surroundings) admit(records []*record, r *record) []*record {
	if s.threads == nil {
		s.threads = map[uint32]int{}
	}
	if s.threads[r.thread] = keptAfter; len(r.requests) > 0 && r.scoped && !slices.Contains(s.requests, r.requests[0]) {
		s.requests = append(s.requests[max(len(s.requests)-keptBefore, 0):], r.requests[0])
	}
	if r.failure != nil {
		if s.namedErrors++; r.failure.inner != nil || !slices.ContainsFunc(r.mentions, func(m mention) bool { return m.key != noKey }) {
			s.namedErrors = 0
		}
	}
	// Where errors have long named their messages, the order of lines is seldom needed, and other requests would fill the memory.
	const longRun = 500
	if s.namedErrors > longRun && len(r.requests) > 0 {
		for i := max(s.offered-keptBefore, 0); i < s.offered; i++ {
			if near := &s.recent[i%keptBefore]; i >= s.offered-keptAfter || len(near.requests) == 0 || near.requests[0] == r.requests[0] {
				records = append(records, near.clone())
			}
		}
		s.offered, s.gaps = 0, s.gaps+1
	}
	records = s.settle(records)
	r.gaps = s.gaps
	return append(records, r)
}

// offer appends a record about another message if it follows one that matters. It does not keep r itself.
func (s *surroundings) offer(records []*record, r *record) []*record {
	if left := s.threads[r.thread]; left > 0 || (r.scoped && len(r.requests) > 0 && slices.Contains(s.requests, r.requests[0])) {
		s.threads[r.thread] = left - 1
		return append(s.settle(records), r.clone())
	}
	at := s.offered % keptBefore
	if s.offered++; at == len(s.recent) {
		s.recent = append(s.recent, record{})
	}
	slot := &s.recent[at]
	mentions, requests, tags := append(slot.mentions[:0], r.mentions...), append(slot.requests[:0], r.requests...), append(slot.tags[:0], r.tags...)
	*slot = *r
	slot.mentions, slot.requests, slot.tags = mentions, requests, tags
	return records
}

// settle appends the recent records.
func (s *surroundings) settle(records []*record) []*record {
	for i := max(s.offered-keptBefore, 0); i < s.offered; i++ {
		records = append(records, s.recent[i%keptBefore].clone())
	}
	if s.offered > keptBefore {
		s.gaps++
	}
	s.offered = 0
	return records
}

func (r *record) clone() *record {
	kept := *r
	kept.mentions, kept.requests, kept.tags = slices.Clone(r.mentions), slices.Clone(r.requests), slices.Clone(r.tags)
	return &kept
}
