package main

import (
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"

	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/sandbox"
)

const (
	errorAttribute = "ErrorMessage"
	bodyStart      = `{"orderId":"ord-`
)

// failures are the causes, each with a part that varies.
var failures = []string{
	"ConnectTimeout: inventory.internal did not answer in %d ms",
	"CustomerNotFound: no customer with ID %d",
	"ValueError: quantity %d is out of range",
	"DeadlockDetected: transaction %d was rolled back",
}

// filler is text that compresses about as well as prose with IDs in it. Bodies are padded with parts of it.
var filler = sync.OnceValue(func() string {
	words := strings.Fields("order customer invoice parcel warehouse shipped pending refund address total discount the of for with")
	chance, text := rand.New(rand.NewPCG(1, 1)), strings.Builder{}
	for text.Len() < 8<<20 {
		fmt.Fprintf(&text, "%s %s %08x ", words[chance.IntN(len(words))], words[chance.IntN(len(words))], chance.Uint32())
	}
	return text.String()
})

// letters makes numbered dead letters, and knows each again by its bytes.
type letters struct {
	seed    maphash.Seed
	digests []uint64
	// attributes are shared among messages, to keep the sandbox small.
	attributes [1000]map[string]message.Attribute
}

func newLetters(n int) *letters {
	l := &letters{seed: maphash.MakeSeed(), digests: make([]uint64, n)}
	for i := range l.attributes {
		l.attributes[i] = sandbox.Text(errorAttribute, fmt.Sprintf(failures[i%len(failures)], 1000+i))
	}
	return l
}

// make returns letter i, of exactly size bytes as SQS counts them.
func (l *letters) make(i, size int) sandbox.Message {
	attributes := l.attributes[i%len(l.attributes)]
	head := fmt.Sprintf(bodyStart+`%d","schemaVersion":1,"customerId":"cus_%d","amount":%d.5,"items":[{"sku":"SKU-%d","quantity":%d}],"note":"`,
		i, i*7919%1_000_000, i%500, i%9000, 1+i%3)
	padding := size - message.Size(head+`"}`, attributes)
	at := i * 104_729 % (len(filler()) - padding)
	body := head + filler()[at:at+padding] + `"}`
	l.digests[i] = l.digest(body, attributes)
	return sandbox.Message{Body: body, Attributes: attributes}
}

func (l *letters) digest(body string, attributes map[string]message.Attribute) uint64 {
	return maphash.Comparable(l.seed, [2]string{body, attributes[errorAttribute].StringValue})
}

// tally counts the copies of each letter in one place. It is goroutine-safe.
type tally struct {
	letters *letters
	mu      sync.Mutex
	copies  []int
	total   int
	changed int
}

func (l *letters) tally() *tally { return &tally{letters: l, copies: make([]int, len(l.digests))} }

func (t *tally) add(body string, attributes map[string]message.Attribute) {
	number, _, _ := strings.Cut(strings.TrimPrefix(body, bodyStart), `"`)
	i, err := strconv.Atoi(number)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total++
	if err != nil || i < 0 || i >= len(t.copies) || t.letters.digests[i] != t.letters.digest(body, attributes) {
		t.changed++
		return
	}
	t.copies[i]++
}

func (t *tally) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.total
}

// damage is how a tally differs from one copy of each letter.
type damage struct{ lost, doubled, changed int }

// damage counts a letter that is only in stayed as not lost.
func (t *tally) damage(stayed *tally) damage {
	t.mu.Lock()
	defer t.mu.Unlock()
	d := damage{changed: t.changed}
	for i, copies := range t.copies {
		if copies > 1 {
			d.doubled++
		} else if copies == 0 && (stayed == nil || stayed.copies[i] == 0) {
			d.lost++
		}
	}
	return d
}

func (d damage) err() error {
	if d == (damage{}) {
		return nil
	}
	return fmt.Errorf("%d messages were lost, %d doubled and %d changed", d.lost, d.doubled, d.changed)
}
