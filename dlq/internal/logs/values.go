package logs

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"hash/maphash"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/origin"
)

// This file takes from each message the values by which a log may know it.

var traceRoot = regexp.MustCompile(`Root=([\w-]+)`)

func (x *index) add(ctx context.Context, letter *origin.Letter, query *Query) {
	m := letter.Message
	w := wanted{
		payload: maphash.String(x.seed, letter.Payload), moved: letter.Kind == origin.SQS, isJSON: letter.JSON,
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

func (x *index) addTokens(payload string) {
	const mostTokens = 1 << 16
	if len(x.payloadTokens) >= mostTokens {
		return
	}
	for _, token := range tokensOf(payload) {
		if !hasDigit(token) && !x.payloadTokens[token] {
			x.payloadTokens[strings.Clone(token)] = true
		}
	}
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
		value := cmp.Or(attributes[name].StringValue, string(attributes[name].BinaryValue))
		if utf8.ValidString(value) {
			x.addValue(member("$attr", name), name, value)
		}
	}
	x.addValue("$msg.Attributes.AWSTraceHeader", "traceId", letter.Message.TraceHeader())
	for _, fact := range letter.Facts {
		if fact.Name == origin.FactS3Object {
			_, object, _ := strings.Cut(strings.TrimPrefix(fact.Value, "s3://"), "/")
			x.addValue("the S3 object", "key", object)
		}
	}
	if letter.Payload != letter.Message.Body && origin.IsDocument(letter.Message.Body) {
		x.addEnvelope(gjson.Parse(letter.Message.Body), 0)
	}
	if letter.JSON {
		x.addJSON("", "", gjson.Parse(letter.Payload), 0)
	} else {
		x.addWords(letter.Payload[:min(len(letter.Payload), maxBody)])
	}
	const shortestBody = 8
	switch body, at := strings.TrimSpace(letter.Payload), int32(len(x.messages)-1); {
	case len(body) < shortestBody || len(body) > maxBody:
	case !x.hasIdentity(at):
		x.addKey(x.field(bodyField, "", identity), body)
	case x.spareBytes < maxSpareBytes:
		x.spareBodies[at], x.spareBytes = strings.Clone(body), x.spareBytes+len(body)
	}
}

// learnBodies falls back on the bodies of the messages whose values have turned out to be others' too.
func (x *index) learnBodies() {
	for _, at := range slices.Sorted(maps.Keys(x.spareBodies)) {
		if !x.hasIdentity(at) {
			x.giveKey(at, x.field(bodyField, "", identity), x.spareBodies[at])
		}
	}
	clear(x.spareBodies)
}

// addEnvelope takes the IDs by which a framework follows a message, from beside its payload or from its headers.
func (x *index) addEnvelope(object gjson.Result, depth int) {
	object.ForEach(func(key, value gjson.Result) bool {
		if name := strings.ToLower(key.Str); value.Type == gjson.String && containsAny(name, "correlation", "conversation", "traceparent", "activity-id", "requestid") {
			x.addValue("the envelope's "+key.Str, key.Str, value.Str)
		} else if depth == 0 && (name == "headers" || name == "properties") {
			x.addEnvelope(value, 1)
		}
		return true
	})
}

// addWords takes the IDs in a body that is not JSON. Broken JSON, XML and forms still say whose each one is.
func (x *index) addWords(text string) {
	words := appendWords(nil, text)
	for i, w := range words {
		value, name := w.in(text), ""
		if isNumber(value) || !looksGenerated(value) {
			continue
		}
		if i > 0 && strings.ContainsAny(text[words[i-1].end:w.start], ":=>") {
			if name = words[i-1].in(text); i > 1 && isLabelEnd(name) {
				name = words[i-2].in(text) + " " + name
			}
		}
		if name == "" || hasDigit(name) {
			x.addValue("a word of the body", "", value)
		} else {
			x.addValue(name+" in the body", name, value)
		}
	}
}

// hasIdentity reports that a message's payload has a value of its own, which any quotation of it would hold too.
func (x *index) hasIdentity(message int32) bool {
	return slices.ContainsFunc(x.messages[message].keys, func(i int32) bool {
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
	// workNouns name what a message is about, with or without "ID".
	workNouns = set(`order invoice job booking reservation ticket payment refund transaction txn shipment claim case correlation`)
	// measures are the names of amounts, sizes and times.
	measures = set(`amount total subtotal price cost fee tax balance sum value cents quantity qty count size length bytes weight
		time timestamp ts date at created updated expires expiry ttl epoch duration elapsed took after in ms millis micros nanos second seconds delay timeout
		version attempt attempts retry retries line port pid status code errno offset limit index zip postcode`)
	owners = set(`customer user username account tenant merchant client org organization organisation company store shop seller buyer vendor
		supplier partner owner member team workspace project session device host sku product item items warehouse email phone recipient
		campaign template promotion coupon plan model group batch sender source principal bucket region queue topic`)
	fileWords = set(`key path file filename`)
	// kinds tell apart the messages about one thing.
	kinds = set(`type event action kind operation command`)
	// references name another message's subject, or an error that came along with this one.
	references = set(`parent previous prev related causation replaces next error exception failure stack`)
	dateLike   = regexp.MustCompile(`^(\d{4}[-/.]\d\d?[-/.]\d\d?([T ][\d:.,]+.{0,7})?|\d\d?[-/.]\d\d?[-/.]\d{2,4}( .*)?|\d\d?:\d\d.*|[-+$]?[\d,]*\.\d+([eE].*)?|[-+]\d{1,8})$`)
)

// looksGenerated reports a value that no two things would have by chance.
func looksGenerated(value string) bool {
	count := 0
	for i := range len(value) {
		if classOf[value[i]] == digits {
			count++
		}
	}
	return len(value) >= 6 && (count >= 3 || (count > 0 && len(value) >= 16) || strings.Contains(value, "@") || isJumbled(value))
}

// isJumbled knows an ID such as "vid_UkXrvNZq8j": it has both cases, and no run of small letters that could be a word.
func isJumbled(value string) bool {
	const shortest, shortestWord = 9, 4
	value = value[strings.LastIndexAny(value, "-_")+1:]
	runs := strings.FieldsFunc(value, func(r rune) bool { return r < 'a' || r > 'z' })
	return len(value) >= shortest && len(runs) > 1 && strings.ToLower(value) != value && !slices.ContainsFunc(runs, func(run string) bool { return len(run) >= shortestWord })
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
	last, namedID := f.lastPart(), f.isNamedAsID()
	if fileWords[last] {
		x.addStem(f, value)
	}
	if workNouns[last] && !hasDigit(value) && !isScrambled(value) {
		namedID = false // A job may be called by its class.
	}
	switch {
	case kinds[last] && !looksGenerated(value) && !isNumber(value) && len(value) >= 4 && !strings.Contains(value, " "):
		f.grade, f.isKind, x.shapes[kindShape] = common, true, true
		x.addKey(f, value)
	case measures[last] && last != "code" && !isHexID(value), strings.Contains(value, " ") && !namedID, classOf[value[0]] != letters && dateLike.MatchString(value):
	case last == "code" && !isHexID(value):
		x.addCode(f, value)
	case namedID && len(value) >= 5, looksGenerated(value):
		f.generated++
		x.addKey(f, value)
	case namedID:
		x.tooShort[path]++
	default:
		x.addCode(f, value)
	}
}

// addStem takes "a1b2c3" from "incoming/a1b2c3.jpg", as consumers often call a file by it.
func (x *index) addStem(of *field, file string) {
	const shortest = 8
	stem, _, _ := strings.Cut(path.Base(file), ".")
	if stem == file || len(stem) < shortest || !looksGenerated(stem) || dateLike.MatchString(stem) {
		return
	}
	if f := x.field("the name in "+of.name, "file", of.grade); f != nil {
		f.isStem, f.repeats = true, of.repeats
		x.addKey(f, stem)
	}
}

// addCode notes a value such as "XZR7X2" or "blue-shirt", which is no word of a sentence.
func (x *index) addCode(f *field, value string) {
	if len(value) < 5 || (!strings.ContainsAny(value, "0123456789-_.") && strings.ToUpper(value) != value) {
		return
	}
	if f.codes == nil {
		f.codes = map[string][]int32{}
	}
	f.codes[strings.Clone(value)] = append(f.codes[value], int32(len(x.messages)-1))
}

// fewestCodes is how many messages, each with a code of its own, show that the codes are not those of states or currencies.
const fewestCodes = 5

// learnCodes makes keys of a field's codes if hardly any repeats. They are trusted as a customer's ID is.
func (x *index) learnCodes(f *field) {
	repeats := 0
	for _, holders := range f.codes {
		repeats += len(holders) - 1
	}
	// Where most values look generated, the rest only happen not to.
	if repeats*10 <= len(f.codes) && (len(f.codes) >= fewestCodes || len(f.codes) <= f.generated) {
		if len(f.codes) > f.generated {
			f.grade = min(f.grade, owner)
		}
		for _, value := range slices.Sorted(maps.Keys(f.codes)) {
			for _, message := range f.codes[value] {
				x.giveKey(message, f, value)
			}
		}
	}
	f.codes = nil
}

// addID turns down an ID that any line might hold by chance.
func (x *index) addID(name, id string) {
	if len(id) >= 6 || (!isNumber(id) && ((len(id) >= 2 && hasDigit(id)) || strings.ContainsAny(id, "-_"))) {
		x.addKey(x.field(name, "message id", assigned), id)
	}
}
