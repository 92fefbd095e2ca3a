package stored

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/message"
)

// fields are the members of an object that SQS, Lambda or an SDK would have
// written. They differ only in the case of the names.
type fields struct {
	id, body, md5, system, attributes, queue, undlq, list gjson.Result
	count, foreign                                        int
	// firstForeign names the first member that is not SQS's.
	firstForeign string
	// marked means that a member is there which no payload is likely to have.
	marked bool
}

func readFields(doc gjson.Result) (f fields) {
	if !doc.IsObject() {
		return f
	}
	capitals := 0
	for key, value := range doc.ForEach {
		f.count++
		if key.Str == "MessageId" || key.Str == "Body" {
			capitals++
		}
		switch strings.ToLower(strings.ReplaceAll(key.Str, "_", "")) {
		case "messageid":
			f.id = value
		case "body":
			f.body = value
		case "attributes":
			f.system = value
		case "messageattributes":
			f.attributes = value
		case "eventsourcearn":
			f.queue = value
		case "md5ofbody":
			f.md5, f.marked = value, true
		case "undlq":
			f.undlq, f.marked = value, true
		case "receipthandle":
			f.marked = true
		case "eventsource":
			f.marked = f.marked || value.Str == "aws:sqs"
		case "messages", "records":
			f.list = value
		case "md5ofmessageattributes", "awsregion", "responsemetadata", "$metadata":
		default:
			f.foreign, f.firstForeign = f.foreign+1, cmp.Or(f.firstForeign, key.Str)
		}
	}
	f.marked = f.marked || capitals == 2
	return f
}

func (f *fields) isMessage() bool {
	return f.marked || f.foreign == 0 && !f.list.Exists() && (f.id.Exists() || f.body.Exists())
}

// batch returns the messages of a receive or a Lambda event, or an array of messages itself.
func (f *fields) batch(doc gjson.Result) (gjson.Result, bool) {
	list := f.list
	if doc.IsArray() {
		list = doc
	}
	if first := list.Get("0"); list.IsArray() && first.Exists() {
		head := readFields(first)
		return list, head.isMessage() && (head.marked || f.foreign == 0)
	}
	// An empty receive has no list, or an empty one.
	isEmpty := list.Type == gjson.Null || list.IsArray()
	return gjson.Result{}, isEmpty && f.foreign == 0 && (doc.IsArray() || f.count > 0 && !f.system.Exists() && !f.attributes.Exists())
}

func (f *fields) message() (*message.Message, error) {
	if f.body.Type == gjson.Null {
		return nil, errors.New("this message has no Body; save the messages whole, without a --query that leaves it out")
	}
	if f.id.Type != gjson.Null && f.id.Type != gjson.String && f.id.Type != gjson.Number {
		return nil, fmt.Errorf("this message's MessageId is %s, and must be a string", quote(f.id.Raw))
	}
	m := &message.Message{ID: bodyText(f.id), Body: bodyText(f.body), Meta: message.Meta{Version: message.FormatVersion}}
	if strings.HasPrefix(f.queue.Str, "arn:") {
		m.Meta.Queue = strings.Clone(f.queue.Str)
	}
	var err error
	if m.Attributes, err = members("Attributes", f.system, systemAttribute); err != nil {
		return nil, err
	}
	m.MessageAttributes, err = members("MessageAttributes", f.attributes, messageAttribute)
	return m, err
}

func members[V any](field string, object gjson.Result, read func(gjson.Result) (V, error)) (all map[string]V, err error) {
	if object.Type == gjson.Null {
		return nil, nil
	}
	if !object.IsObject() {
		return nil, fmt.Errorf("this message's %s is %s, and must be an object; %s", field, quote(object.Raw), depthHint)
	}
	for name, value := range object.ForEach {
		if all == nil {
			all = map[string]V{}
		}
		if all[name.Str], err = read(value); err != nil {
			return nil, fmt.Errorf("%s in this message's %s %w", quote(name.Str), field, err)
		}
	}
	return all, nil
}

const depthHint = "if PowerShell wrote the file, give ConvertTo-Json a -Depth of 10"

func systemAttribute(value gjson.Result) (string, error) {
	if value.Type == gjson.JSON {
		return "", fmt.Errorf("is %s, and must be a string", quote(value.Raw))
	}
	return bodyText(value), nil
}

func messageAttribute(doc gjson.Result) (a message.Attribute, err error) {
	var binary gjson.Result
	for key, value := range doc.ForEach {
		switch strings.ToLower(strings.ReplaceAll(key.Str, "_", "")) {
		case "datatype":
			a.DataType = value.Str
		case "stringvalue":
			a.StringValue = bodyText(value)
		case "binaryvalue":
			binary = value
		}
	}
	switch base, _, _ := strings.Cut(a.DataType, "."); {
	case !doc.IsObject():
		return a, fmt.Errorf("is %s, and must be an object with a DataType and a value; %s", quote(doc.Raw), depthHint)
	case base == "Binary":
		var ok bool
		if a.BinaryValue, ok = bytesOf(binary); !ok {
			return a, fmt.Errorf("has the BinaryValue %s, which must be base64, or the JSON of a Buffer or a Uint8Array", quote(bodyText(binary)))
		}
	case base != "String" && base != "Number":
		return a, fmt.Errorf("has the DataType %s, which must be String, Number or Binary, with an optional .label", quote(a.DataType))
	case a.StringValue == "":
		return a, fmt.Errorf("is a %s without a StringValue; give it one, or remove it", base)
	}
	return a, nil
}

func (f *fields) bodyWasAltered(m *message.Message) bool {
	if len(f.md5.Str) != 2*md5.Size {
		return false
	}
	sum := md5.Sum([]byte(m.Body))
	return !strings.EqualFold(hex.EncodeToString(sum[:]), f.md5.Str)
}

// bodyText is a string's text, or other JSON as it stands. Indentation
// belongs to the file and not to the message, so that is removed.
func bodyText(value gjson.Result) string {
	if value.Type == gjson.String || value.Type == gjson.Null {
		return value.Str
	}
	var compact bytes.Buffer
	if strings.Contains(value.Raw, "\n") && json.Compact(&compact, []byte(value.Raw)) == nil {
		return compact.String()
	}
	return value.Raw
}

// contentID names a message that has no ID. It depends on neither the line nor
// the spelling, so editing or reformatting a half-sent file cannot make this one look new.
func contentID(doc gjson.Result) string {
	content := bodyText(doc)
	content = jq.Canonical(&origin.Letter{Payload: content, JSON: origin.IsDocument(content)})
	sum := sha256.Sum256([]byte(content))
	return "file-" + hex.EncodeToString(sum[:12])
}
