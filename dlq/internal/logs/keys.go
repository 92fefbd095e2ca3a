package logs

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
)

// grade is how surely a field's value stands for one message.
type grade uint8

const (
	// common values are those of many messages. They can rule a message out, and never in.
	common grade = iota
	// owner values name a customer or the like, who may have other messages.
	owner
	// identity values name what the message is about, such as an order.
	identity
	// chosen values are those of a join expression.
	chosen
	// assigned values are the IDs that AWS or a framework gave the message.
	assigned
)

// field is a place in the messages where values are found.
type field struct {
	// name is for people. Where it can be, it is a jq expression.
	name  string
	parts []string
	grade grade
	// repeats means that a message can have several values here.
	repeats bool
	// isKind means that it tells apart the messages about one thing, as an event's type does.
	isKind bool
	// messages counts those with a value here, and sharing those whose value another payload has too.
	messages, sharing int
}

// key is a value to look for.
type key struct {
	value string
	field *field
	// holders are the messages that have it. shared means that their payloads differ.
	holders []int32
	shared  bool
}

// wanted is a message to look for.
type wanted struct {
	keys    []int32
	payload uint64
	// sent is its SentTimestamp, and since the earliest that it can have failed. Both are in Unix milliseconds, or zero.
	sent, since int64
	// moved means that SQS dead-lettered it, so that it is as it was when it was sent.
	moved bool
	// undelivered means that SNS's own records may be about it.
	undelivered bool
}

// index holds every value by which a log may know the messages.
type index struct {
	messages []wanted
	keys     []key
	fields   map[string]*field
	byHash   map[uint64]int32
	// sieve has a bit for each hash in byHash and phrases. It turns most words away without a look-up.
	sieve [1 << 14]uint64
	// phrases has the lengths, in words, of the values that start with a word.
	phrases map[uint64][]int
	shapes  map[shape]bool
	// tooShort counts the messages by each field that is named like an ID and has values too short to trust.
	tooShort map[string]int
	// narrowed has the keys that stand for one holder of a shared key.
	narrowed map[[2]int32]int32

	seed  maphash.Seed
	words []word
}

// These bound what is taken from one message.
const (
	maxKeys     = 24
	maxDepth    = 6
	maxElements = 10
	maxFields   = 2000
	maxValue    = 256
	maxBody     = 2048
	// maxHolders is the most copies of a message that one error can stand for.
	maxHolders = 8
)

// clockSkew allows for a consumer's clock that is behind SQS's, in milliseconds.
const clockSkew = 5000

const (
	messageIDField = "the message ID"
	// joinPrefix keeps an expression apart from the field that it names.
	joinPrefix = "--join "
	bodyField  = "the quoted body"
)

func newIndex() *index {
	return &index{
		fields: map[string]*field{}, byHash: map[uint64]int32{}, phrases: map[uint64][]int{}, shapes: map[shape]bool{},
		tooShort: map[string]int{}, narrowed: map[[2]int32]int32{}, seed: maphash.MakeSeed(),
	}
}

var traceRoot = regexp.MustCompile(`Root=([\w-]+)`)

func (x *index) add(ctx context.Context, letter *origin.Letter, query *Query) {
	m := letter.Message
	w := wanted{
		payload: maphash.String(x.seed, letter.Payload), moved: letter.Kind == origin.SQS,
		undelivered: letter.Kind == origin.SNS || letter.Kind == origin.Unknown,
	}
	if sent := m.SentAt(); !sent.IsZero() {
		// A FIFO queue stamps a message anew when it moves it.
		if w.sent = sent.UnixMilli(); w.moved && !m.Ordered() {
			w.since = w.sent - clockSkew
		}
	}
	x.messages = append(x.messages, w)

	x.addID(messageIDField, m.ID)
	for _, id := range letter.IDs {
		if i := slices.IndexFunc(letter.Facts, func(f origin.Fact) bool { return f.Value == id }); i >= 0 {
			x.addID("the "+letter.Facts[i].Name, id)
		}
	}
	if query.RawDeliveries && w.undelivered && len(letter.IDs) == 0 {
		// A raw delivery has lost SNS's message ID. The delivery log also has the body's MD5.
		sum := md5.Sum([]byte(m.Body))
		x.addID("the body's MD5", hex.EncodeToString(sum[:]))
	}
	for _, program := range query.Join {
		for _, value := range valuesOf(ctx, program, letter) {
			x.addKey(x.field(joinPrefix+program.String(), program.String(), chosen), value)
		}
	}
	x.addContent(letter)
}

// valuesOf gives nothing for a message on which the expression fails: it has no such key.
func valuesOf(ctx context.Context, program *jq.Program, letter *origin.Letter) (values []string) {
	results, _, _ := program.Key(ctx, letter)
	for _, result := range gjson.Parse(results).Array() {
		if result.Type == gjson.String || result.Type == gjson.Number {
			values = append(values, scalar(result))
		}
	}
	return values
}

func scalar(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return value.Raw
}

func (x *index) addContent(letter *origin.Letter) {
	attributes := letter.Attributes()
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		x.addValue(member("$attr", name), name, attributes[name].StringValue)
	}
	x.addValue("$msg.Attributes.AWSTraceHeader", "traceId", letter.Message.TraceHeader())
	for _, fact := range letter.Facts {
		if fact.Name == origin.FactS3Object {
			_, object, _ := strings.Cut(strings.TrimPrefix(fact.Value, "s3://"), "/")
			x.addValue("the S3 object", "key", object)
		}
	}
	if letter.JSON {
		x.addJSON("", "", gjson.Parse(letter.Payload), 0)
	} else {
		text := letter.Payload[:min(len(letter.Payload), maxBody)]
		for _, w := range appendWords(nil, text) {
			if value := w.in(text); !isNumber(value) && looksGenerated(value) {
				x.addValue("a word of the body", "", value)
			}
		}
	}
	const shortestBody = 8
	if body := strings.TrimSpace(letter.Payload); shortestBody <= len(body) && len(body) <= maxBody && !x.lastHasIdentity() {
		x.addKey(x.field(bodyField, "", identity), body)
	}
}

// lastHasIdentity reports that the last message's payload has a value of its own, which any quotation of it would hold too.
func (x *index) lastHasIdentity() bool {
	return slices.ContainsFunc(x.messages[len(x.messages)-1].keys, func(i int32) bool {
		k := &x.keys[i]
		return k.field.grade == identity && k.field.name[0] == '.' && !k.shared
	})
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func member(path, name string) string {
	if strings.ContainsAny(name, "-.:/@$ ") || !plainName.MatchString(name) {
		return path + "." + string(jq.AppendScalar(nil, name))
	}
	return path + "." + name
}

// phpProperty is a name and its text or number in an object that PHP serialised, as Laravel does a job. NULs mark a private name.
var phpProperty = regexp.MustCompile(`s:\d+:"(?:\x00[^\x00]*\x00)?(\w+)";(?:s:\d+:"([^"]*)"|i:(\d+));`)

// addJSON takes a document's values. name is the last two names of the path, as "id" says little without "order".
func (x *index) addJSON(path, name string, value gjson.Result, depth int) {
	switch {
	case depth > maxDepth:
	case value.IsObject():
		value.ForEach(func(key, inner gjson.Result) bool {
			x.addJSON(member(path, key.Str), name[strings.LastIndexByte(name, ' ')+1:]+" "+key.Str, inner, depth+1)
			return len(x.messages[len(x.messages)-1].keys) < maxKeys
		})
	case value.IsArray():
		n := 0
		value.ForEach(func(_, element gjson.Result) bool {
			x.addJSON(cmp.Or(path, ".")+"[]", name, element, depth+1)
			n++
			return n < maxElements
		})
	case value.Type == gjson.String && origin.IsDocument(value.Str):
		x.addJSON(path+" | fromjson | ", name, gjson.Parse(value.Str), depth+1)
	case value.Type == gjson.String && strings.HasPrefix(value.Str, "O:") && phpProperty.MatchString(value.Str):
		for _, property := range phpProperty.FindAllStringSubmatch(value.Str, maxKeys) {
			x.addValue(property[1]+" in "+path, property[1], property[2]+property[3])
		}
	case path != "" && (value.Type == gjson.String || value.Type == gjson.Number):
		x.addValue(path, name, scalar(value))
	}
}

var (
	idWords = set(`id ids uuid guid key ref reference number no num nr token jid arn`)
	// measures are the names of amounts, sizes and times.
	measures = set(`amount total subtotal price cost fee tax balance sum value cents quantity qty count size length bytes weight
		time timestamp ts date at created updated expires expiry ttl epoch duration elapsed took after in ms millis micros nanos second seconds delay timeout
		version attempt attempts retry retries line port pid status code errno offset limit index zip postcode`)
	owners = set(`customer user username account tenant merchant client org organization organisation company store shop seller buyer vendor
		supplier partner owner member team workspace project session device host sku product item items warehouse email phone recipient
		group batch sender source principal bucket region queue topic`)
	// kinds tell apart the messages about one thing.
	kinds = set(`type event action kind operation command`)
	// references name another message's subject, or an error that came along with this one.
	references = set(`parent previous prev related causation replaces next error exception failure stack`)
	dateLike   = regexp.MustCompile(`^(\d{4}[-/.]\d\d?[-/.]\d\d?([T ][\d:.,]+.{0,7})?|\d\d?[-/.]\d\d?[-/.]\d{2,4}( .*)?|\d\d?:\d\d.*|[-+$]?[\d,]*\.\d+([eE].*)?|[-+]\d+)$`)
)

// looksGenerated reports a value that no two things would have by chance.
func looksGenerated(value string) bool {
	count := 0
	for i := range len(value) {
		if classOf[value[i]] == digits {
			count++
		}
	}
	return len(value) >= 6 && (count >= 3 || (count > 0 && len(value) >= 16) || strings.Contains(value, "@"))
}

// addValue takes a value if it could be an identity. An amount, a date or a short number is none.
func (x *index) addValue(path, name, value string) {
	if value == "" || len(value) > maxValue {
		return
	}
	if trace := w3cTrace(value); trace != "" {
		value = trace
	} else if strings.Contains(value, "Root=") {
		if root := traceRoot.FindStringSubmatch(value); root != nil {
			value = root[1]
			// OpenTelemetry writes an X-Ray trace's ID without its version and hyphens.
			x.addValue(path, name, strings.ReplaceAll(strings.TrimPrefix(value, "1-"), "-", ""))
		}
	}
	f := x.field(path, name, identity)
	if f == nil || slices.ContainsFunc(f.parts, func(part string) bool { return references[part] }) {
		return
	}
	last := ""
	if len(f.parts) > 0 {
		last = f.parts[len(f.parts)-1]
	}
	namedID := idWords[last] || (strings.HasSuffix(last, "id") && len(last) > 5)
	switch {
	case kinds[last] && !looksGenerated(value) && !isNumber(value) && len(value) >= 4 && !strings.Contains(value, " "):
		f.grade, f.isKind, x.shapes[kindShape] = common, true, true
		x.addKey(f, value)
	case measures[last] && !isHexID(value), strings.Contains(value, " ") && !namedID, classOf[value[0]] != letters && dateLike.MatchString(value):
	case isNumber(value) && len(value) >= 6, !isNumber(value) && (looksGenerated(value) || (namedID && len(value) >= 5)):
		x.addKey(f, value)
	case namedID:
		x.tooShort[path]++
	}
}

// addID turns down an ID that any line might hold by chance.
func (x *index) addID(name, id string) {
	if len(id) >= 6 || (!isNumber(id) && ((len(id) >= 2 && hasDigit(id)) || strings.ContainsAny(id, "-_"))) {
		x.addKey(x.field(name, "message id", assigned), id)
	}
}

func (x *index) field(path, name string, g grade) *field {
	f := x.fields[path]
	if f == nil && (len(x.fields) < maxFields || g > identity) {
		f = &field{name: strings.Clone(path), parts: nameParts(strings.Clone(name)), grade: g, repeats: strings.Contains(path, "[]") || name == ""}
		if g == identity && namesOwner(f.parts) {
			f.grade = owner
		}
		x.fields[f.name] = f
	}
	return f
}

// namesOwner goes by the last word that says what a thing is: "customer.orderId" is an order's.
func namesOwner(parts []string) bool {
	for _, part := range slices.Backward(parts) {
		if !idWords[part] && part != "name" && part != "address" {
			return owners[part]
		}
	}
	return false
}

// addKey gives a value to the last message.
func (x *index) addKey(f *field, value string) {
	at := int32(len(x.messages) - 1)
	m := &x.messages[at]
	if x.words = appendWords(x.words[:0], value); f == nil || len(x.words) == 0 || (len(m.keys) >= maxKeys && f.grade < chosen) {
		return
	}
	hash := phraseHash(x.words)
	i, known := x.byHash[hash]
	if !known {
		i, x.byHash[hash] = int32(len(x.keys)), int32(len(x.keys))
		x.note(hash)
		x.note(x.words[0].hash)
		x.keys = append(x.keys, key{value: strings.Clone(value), field: f})
		if first := x.words[0]; len(x.words) == 1 {
			x.shapes[shapeOf(first.in(value))] = true
		} else if !slices.Contains(x.phrases[first.hash], len(x.words)) {
			x.phrases[first.hash] = append(x.phrases[first.hash], len(x.words))
		}
	}
	if k := &x.keys[i]; !slices.Contains(m.keys, i) {
		if f.grade > k.field.grade && f.grade >= chosen {
			// Another message only refers to this one.
			k.field, k.holders, k.shared = f, nil, false
		}
		if m.keys = append(m.keys, i); k.field.grade < chosen || f.grade >= chosen {
			k.shared = k.shared || (len(k.holders) > 0 && x.messages[k.holders[0]].payload != m.payload)
			k.holders = append(k.holders, at)
		}
	}
}

func (x *index) note(hash uint64) { x.sieve[hash>>50] |= 1 << (hash & 63) }

func (x *index) mayHave(hash uint64) bool { return x.sieve[hash>>50]&(1<<(hash&63)) != 0 }

func (x *index) lookUp(hash uint64) (key int32, known bool) {
	if x.mayHave(hash) {
		key, known = x.byHash[hash]
	}
	return key, known
}

// learn finds the fields whose values do not tell the messages apart.
func (x *index) learn() {
	for i := range x.keys {
		k := &x.keys[i]
		if k.field.messages += len(k.holders); (k.shared && (k.field.grade != identity || !x.shapes[kindShape])) || len(k.holders) > maxHolders {
			k.field.sharing += len(k.holders)
		}
	}
	// It takes a few messages to show that each has a customer of its own.
	const fewestOwners = 3
	hasIdentity := slices.ContainsFunc(x.keys, func(k key) bool { return k.field.grade == identity && k.field.name != bodyField })
	for _, f := range x.fields {
		if f.tooCommon(f.sharing, f.messages) || (f.grade == owner && f.messages < fewestOwners && hasIdentity) {
			f.grade = common
		}
	}
}

// tooCommon reports that so many of a field's values are shared that the rest cannot be trusted either.
func (f *field) tooCommon(shared, all int) bool {
	return (f.grade == owner && shared*10 > all) || (f.grade == identity && !f.repeats && shared*2 > all)
}

func (x *index) holds(message, key int32) bool {
	return slices.Contains(x.messages[message].keys, key) || x.keys[key].holders[0] == message
}
