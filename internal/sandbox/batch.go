package sandbox

import (
	"regexp"
	"slices"
)

const maxBatch = 10

var entryID = regexp.MustCompile(`^[\w-]{1,80}$`)

// batchEntry is the part of an SQS or SNS batch's entry, and of its result, that names it.
type batchEntry struct {
	ID string `json:"Id,omitempty" xml:"Id,omitempty"`
}

func (e batchEntry) entryID() string { return e.ID }

type failedEntry struct {
	batchEntry
	Code, Message string
	SenderFault   bool
}

type batchOutput[Result any] struct {
	Successful []Result      `xml:"Successful>member"`
	Failed     []failedEntry `xml:"Failed>member"`
}

func batchError(prefix, name, text string) *Error {
	return &Error{Code: prefix + name, Type: name, Message: text}
}

// checkBatch makes the checks that SQS and SNS share. prefix starts their error codes.
func checkBatch[E interface{ entryID() string }](prefix string, entries []E) error {
	if len(entries) == 0 {
		return batchError(prefix, "EmptyBatchRequest", "There should be at least one entry in the request.")
	}
	if len(entries) > maxBatch {
		return batchError(prefix, "TooManyEntriesInBatchRequest", "The maximum number of entries per request is 10.")
	}
	for i, e := range entries {
		if !entryID.MatchString(e.entryID()) {
			return batchError(prefix, "InvalidBatchEntryId", "A batch entry ID has at most 80 letters, digits, hyphens and underscores.")
		}
		if slices.ContainsFunc(entries[:i], func(earlier E) bool { return earlier.entryID() == e.entryID() }) {
			return batchError(prefix, "BatchEntryIdsNotDistinct", "Id "+e.entryID()+" repeated.")
		}
	}
	return nil
}

// runBatch carries out each entry that no hook fails.
func runBatch[E interface{ entryID() string }, Result any](c *call, entries []E, run func(E) (Result, *Error)) batchOutput[Result] {
	out := batchOutput[Result]{Successful: make([]Result, 0, len(entries)), Failed: []failedEntry{}}
	for i, e := range entries {
		result, err := runEntry(c, i, e, run)
		switch {
		case c.omits(i):
		case err != nil:
			out.Failed = append(out.Failed, failedEntry{batchEntry{e.entryID()}, err.Code, err.Message, err.faultSide() == "Sender"})
		default:
			out.Successful = append(out.Successful, result)
		}
	}
	return out
}

func runEntry[E, Result any](c *call, index int, e E, run func(E) (Result, *Error)) (result Result, err *Error) {
	if err := c.entryFault(index); err != nil {
		return result, err
	}
	return run(e)
}

// runSingle carries out a call that is no batch.
func runSingle[E, Result any](c *call, e E, run func(E) (Result, *Error)) (Result, error) {
	result, err := runEntry(c, 0, e, run)
	if err != nil {
		return result, err
	}
	return result, nil
}
