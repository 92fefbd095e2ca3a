package stored

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/textfile"
)

const knownForms = "undlq reads its archives, the JSON output of `aws sqs receive-message`, a Lambda SQS event, a JSON array and JSON Lines"

// A fileReader reads a stream of JSON values. They are all SQS messages or all
// bare payloads: a mixture is more likely a mistake than meant.
type fileReader struct {
	*builder
	scanner *scanner
	// Of the top-level values, how many there were and how many were arrays.
	values, arrays int
	messages       int
	payloads       int
	// listedDocument is where an array first held a payload that is not a string.
	listedDocument place
	// empties counts the "{}" met before it was known whether they are payloads or empty receives.
	empties int
	// emptyLists counts the other values that were taken for empty receives.
	emptyLists   int
	firstPayload *message.Message
	altered      int
	// ignored names a member of a message that is not sent with it.
	ignored string
}

func (b *builder) readFile(ctx context.Context, name string, in io.Reader) error {
	text, err := textfile.NewReader(in)
	if err == nil {
		r := &fileReader{builder: b, scanner: &scanner{text: text, at: place{1, 1}}}
		if err = r.readValues(ctx); err == nil {
			err = r.conclude(name)
		}
	}
	if full, ok := errors.AsType[*spoolError](err); ok {
		return full
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (r *fileReader) readValues(ctx context.Context) error {
	for ; ; r.values++ {
		next, err := r.scanner.peek()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case next == '[':
			r.arrays++
			err = r.readArray(ctx)
		default:
			err = r.readValue(ctx, false)
		}
		if err != nil {
			return err
		}
	}
}

// readArray streams, as one array may hold a whole queue.
func (r *fileReader) readArray(ctx context.Context) error {
	s, start := r.scanner, r.scanner.at
	s.skip(1)
	for afterValue := false; ; {
		next, err := s.peek()
		switch {
		case errors.Is(err, io.EOF):
			return s.cutShort(start)
		case err != nil:
			return err
		case next == ']':
			s.skip(1)
			return nil
		case afterValue && next != ',':
			return s.at.errorf("a comma or ] is missing before %s, in the array that begins on line %d", s.quoteLine(), start.line)
		case afterValue:
			s.skip(1)
		default:
			if err := r.readValue(ctx, true); err != nil {
				return err
			}
		}
		afterValue = !afterValue
	}
}

func (r *fileReader) readValue(ctx context.Context, listed bool) error {
	start := r.scanner.at
	value, err := r.scanner.next()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	doc := gjson.Parse(string(value))
	payloads := r.payloads
	if index, err := r.take(doc); err != nil {
		return start.after(value[:index]).errorf("%w", err)
	}
	if listed && r.payloads > payloads && doc.Type != gjson.String && r.listedDocument.line == 0 {
		r.listedDocument = start
	}
	return nil
}

// take adds the messages in a value. With an error it returns the offset of the one at fault.
func (r *fileReader) take(doc gjson.Result) (index int, err error) {
	fields := readFields(doc)
	switch {
	case doc.Type == gjson.Null: // `--query Messages` prints this for an empty receive.
		r.emptyLists++
		return 0, nil
	case fields.isMessage():
		return doc.Index, r.takeMessage(doc, &fields)
	case doc.IsObject() && fields.count == 0 && r.payloads == 0:
		r.empties++
		return 0, nil
	}
	if batch, ok := fields.batch(doc); ok {
		if !batch.Exists() {
			r.emptyLists++
		}
		batch.ForEach(func(_, element gjson.Result) bool {
			index, err = r.take(element)
			return err == nil
		})
		return index, err
	}
	return doc.Index, r.takePayload(doc)
}

func (r *fileReader) takeMessage(doc gjson.Result, fields *fields) error {
	if r.payloads > 0 {
		return errors.New("this is an SQS message, but bare payloads came before it; keep the two in separate files")
	}
	r.messages++
	if fields.undlq.Exists() {
		m, err := archive.Unmarshal([]byte(doc.Raw))
		if err != nil {
			return err
		}
		return r.add(m, archiveLine)
	}
	m, err := fields.message()
	if err != nil {
		return err
	}
	if fields.bodyWasAltered(m) {
		r.altered++
	}
	r.ignored = cmp.Or(r.ignored, fields.firstForeign)
	if m.ID == "" {
		m.ID = contentID(doc)
		return r.add(m, barePayload)
	}
	return r.add(m, sqsMessage)
}

func (r *fileReader) takePayload(doc gjson.Result) error {
	switch {
	case r.messages > 0:
		return fmt.Errorf("%s is not an SQS message like those before it, which have a MessageId and a Body; fix or remove it", quote(doc.Raw))
	case doc.Type != gjson.JSON && doc.Str == "":
		return fmt.Errorf("%s is not a message; %s", quote(doc.Raw), knownForms)
	}
	for ; r.empties > 0; r.empties-- {
		if err := r.addPayload(gjson.Parse("{}")); err != nil {
			return err
		}
	}
	return r.addPayload(doc)
}

func (r *fileReader) addPayload(doc gjson.Result) error {
	m := &message.Message{ID: contentID(doc), Body: bodyText(doc), Meta: message.Meta{Version: message.FormatVersion}}
	if r.payloads++; r.payloads == 1 {
		r.firstPayload = m
	}
	return r.add(m, barePayload)
}

// conclude judges what only the whole file shows.
func (r *fileReader) conclude(name string) error {
	switch {
	case r.values == 0:
		return errors.New("it is empty; check the command that wrote it (`aws sqs receive-message` prints nothing when it receives nothing)")
	case r.values > 1 && r.listedDocument.line > 0:
		return r.listedDocument.errorf("it is unclear whether this array is one payload or a list of them, as the file holds more; " +
			"put all the payloads in one array, as `jq -s .` does")
	case r.values == 1 && r.arrays == 0 && r.payloads == 1 && !couldBeOnePayload(name, r.firstPayload):
		return place{1, 1}.errorf("%s is not an SQS message; %s. If it is one message's payload, put it in an array: [ … ]",
			quote(r.firstPayload.Body), knownForms)
	}
	if r.payloads > 0 {
		r.warnf("%s holds no SQS messages, so each of its %d JSON values is taken as a payload, with an ID made from its content", name, r.payloads)
	}
	if r.payloads > 0 && r.emptyLists > 0 {
		r.warnf("%s: %d values such as null or {\"Records\":[]} hold nothing, and are skipped", name, r.emptyLists)
	}
	if r.ignored != "" {
		r.warnf("%s is read as SQS messages, so only Body and its attributes are sent, and members such as %s are not; "+
			"if these are whole payloads, write each as a string, as `jq tojson` does", name, quote(r.ignored))
	}
	if r.altered > 0 {
		r.warnf("%s: the body of %d of %d messages does not match its MD5, so it was edited or saved in the wrong encoding", name, r.altered, r.messages)
	}
	return nil
}

// couldBeOnePayload keeps any stray JSON file from passing for a dead letter.
func couldBeOnePayload(name string, m *message.Message) bool {
	name = strings.TrimSuffix(strings.ToLower(name), ".gz")
	return strings.HasSuffix(name, ".jsonl") || strings.HasSuffix(name, ".ndjson") || len(origin.Decode(m).Layers) > 0
}
