package logs

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"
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
	// isStem means that its values are files' names without folder or extension.
	isStem bool
	// isDetail means that the log has lowered its grade from identity to owner.
	isDetail bool
	// messages counts those with a value here, and sharing those whose value another payload has too.
	messages, sharing int
	// codes holds, with the messages that have each, the values that are identities only if the messages differ in them.
	codes map[string][]int32
	// generated counts the values that are identities by their look.
	generated int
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
	isJSON      bool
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
	// shortestNumber is the length of the shortest key that is a number.
	shortestNumber int
	// starts has the keys that are random UUIDs by their first eight digits, or noKey where two share them.
	starts map[uint64]int32
	// tooShort counts the messages by each field that is named like an ID and has values too short to trust.
	tooShort map[string]int
	// narrowed has the keys that stand for one holder of a shared key.
	narrowed map[[2]int32]int32
	// spareBodies are those of messages that seem to have an identity, until all messages are in.
	spareBodies map[int32]string
	spareBytes  int
	// payloadTokens are the words of the payloads, so a line that has them may only be quoting.
	payloadTokens map[string]bool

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

const maxSpareBytes = 8 << 20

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
		fields: map[string]*field{}, byHash: map[uint64]int32{}, phrases: map[uint64][]int{}, shapes: map[shape]bool{}, shortestNumber: maxValue, starts: map[uint64]int32{},
		tooShort: map[string]int{}, narrowed: map[[2]int32]int32{}, spareBodies: map[int32]string{}, seed: maphash.MakeSeed(),
		payloadTokens: set(`null nil None true True false False`),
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

func (f *field) lastPart() string {
	if len(f.parts) == 0 {
		return ""
	}
	return f.parts[len(f.parts)-1]
}

func (f *field) isNamedAsID() bool {
	last := f.lastPart()
	return idWords[last] || workNouns[last] || (strings.HasSuffix(last, "id") && len(last) > 5)
}

// isCalled also takes the plural, as a URL has it.
func (f *field) isCalled(noun string) bool {
	return slices.Contains(f.parts, noun) || slices.Contains(f.parts, strings.TrimSuffix(noun, "s"))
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
func (x *index) addKey(f *field, value string) { x.giveKey(int32(len(x.messages)-1), f, value) }

func (x *index) giveKey(at int32, f *field, value string) {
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
			x.noteWord(i, first.in(value))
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

// noteWord learns how a key of one word looks.
func (x *index) noteWord(key int32, word string) {
	const version = 14
	if x.shapes[shapeOf(word)] = true; isNumber(word) {
		x.shortestNumber = min(x.shortestNumber, len(word))
	} else if isUUID(word) && word[version] == '4' {
		start := hashOf(word[:uuidStart])
		if _, shared := x.starts[start]; shared {
			key = noKey
		}
		x.starts[start] = key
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
	for _, name := range slices.Sorted(maps.Keys(x.fields)) {
		x.learnCodes(x.fields[name])
	}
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
		if (f.grade <= identity && (!f.repeats || f.grade == owner) && f.sharing*2 > f.messages) || (f.grade == owner && f.messages < fewestOwners && hasIdentity) {
			f.grade = common
		}
	}
	x.learnBodies()
}

// tooCommon reports that so many of a field's values are shared that the rest cannot be trusted either.
func (f *field) tooCommon(shared, all int) bool {
	return (f.grade == owner && shared*10 > all) || (f.grade == identity && !f.repeats && shared*2 > all)
}

func (x *index) holds(message, key int32) bool {
	return slices.Contains(x.messages[message].keys, key) || x.keys[key].holders[0] == message
}
