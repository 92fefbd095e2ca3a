// Package logsource reads log events from files, exports and CloudWatch Logs. It knows nothing of what they mean.
package logsource

import "time"

// Event is one log event, one row of an export, or one line of a file.
type Event struct {
	// At is the time that CloudWatch, a column or a collector's prefix gives. It is zero for a plain line.
	At time.Time
	// Local means that At had no zone, and was taken as UTC.
	Local bool
	// Source is the file or the log group, and Stream the log stream, pod or host, if that is known.
	Source, Stream string
	// Text is what the consumer wrote. It shares memory with its neighbours, so clone what is kept.
	Text string
	// Columns is a JSON object with the other columns of an exported row, or empty.
	Columns string
	// Excerpt means that the event's neighbours are unknown, as when a filter found it.
	Excerpt bool
	// Part numbers a stretch that was read without a gap. Within one part, a stream's events come oldest first.
	Part int
	// Index counts the events before this one in its file.
	Index int
}

// Sink takes events. Its methods are called from one goroutine.
type Sink interface {
	Add(Event)
	// Full reports that the sink can hold no more.
	Full() bool
	// Open says what is still unknown. The search of a busy group calls it between its passes.
	Open() Open
	// Followed says that every event with one of these request IDs was added.
	Followed(requests []string)
}

// Open is what a sink still lacks.
type Open struct {
	// Messages counts those that have no error yet.
	Messages int
	// Terms are values by which the logs may know those messages, best first.
	Terms []string
	// Requests are the request and trace IDs whose other lines may help.
	Requests []string
	// Spots are the excerpts whose neighbours may help.
	Spots []Spot
}

// Spot is the place of an event.
type Spot struct {
	Source, Stream string
	At             time.Time
}

// Reading is how much of a source was read.
type Reading struct {
	Events int
	Bytes  int64
	// Queries counts the Logs Insights queries, and Scanned the bytes that AWS bills them for.
	Queries int
	Scanned int64
	// Bound says why not all was read.
	Bound string
}

func (r *Reading) count(text string) { r.Events, r.Bytes = r.Events+1, r.Bytes+int64(len(text)) }

const sinkFull = "stopped, as no more lines about the messages fit in memory"
