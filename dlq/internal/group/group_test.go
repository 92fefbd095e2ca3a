package group

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestMask(t *testing.T) {
	for text, want := range map[string]string{
		"order ord-20177 of 3f2a9c1e-0b7d-4c55-9a10-77aa01bc9e02 costs 41.50": "order <id> of <id> costs <n>",
		"dial tcp 10.0.3.7:5432: i/o timeout after 250ms":                     "dial tcp <addr>: i/o timeout after <n>",
		"expired at 2026-12-25T03:14:00.120Z, or Fri Dec 25 03:14:00 UTC":     "expired at <time>, or <time> <time> <n> <time> <time>",
		"GET https://bob:pw@api.example.com:8443/v1/x?token=abc gave 404":     "GET https://api.example.com:<n><path> gave 404",
		`open C:\data\in.csv or /tmp/a-1/b: denied for ann@example.com`:       "open <path> or <path>: denied for <addr>",
		"over 500 characters at position 503":                                 "over <n> characters at position <n>",
		"HTTP/1.1 503 after 503 ms at main.go:404":                            "HTTP/1.1 503 after <n> ms at main.go:<n>",
		"ORA-00942: no table; errno 111; exit status 137":                     "ORA-00942: no table; errno 111; exit status 137",
		"S3 wants utf-8 and sha256 in May":                                    "S3 wants utf-8 and sha256 in May",
		"mask 0xfffffffe":                                                     "mask <id>",
		"\x00two\n\t lines  ":                                                 "two lines",
	} {
		if got := Mask(text); got != want {
			t.Errorf("Mask(%q)\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestALongTextIsCutBetweenWords(t *testing.T) {
	for pad := range 12 {
		text := "lost 1" + strings.Repeat("0", pad) + strings.Repeat(" item_12345", 200)
		if got := Identity("", Mask(text)); got != "lost <*> " {
			t.Errorf("%d: %q", pad, got)
		}
	}
}

var pools = map[string][]string{
	"name":   strings.Fields("ada bruno chiara dmitri elif farah goran hana ivo jun kofi lena mateo noor olga pavel"),
	"city":   strings.Fields("lyon porto osaka quito tartu perth cork graz kochi malmo natal split"),
	"host":   strings.Fields("a.example.com cdn.shop.net img.shop.net mail.corp.org 10.1.2.3 edge-17.cdn.example.com x.io"),
	"size":   {"0 bytes", "451 bytes", "18846 bytes (18.4 KB)", "503 bytes", "2 MB"},
	"rack":   {"A1", "B7"},
	"faults": {"", "no stock for item 7; ", "no stock for item 7; no stock for item 12; "},
	"node":   {"node-3", "node-41", "node-207"},
	"words":  {"hello", "much too fast", "a b", "second floor", "n/a", "see notes below", "tbd", "call me", "later today", "x y z", "as before"},
}

func fill(form string, chance *rand.Rand) string {
	for {
		before, rest, found := strings.Cut(form, "«")
		if !found {
			return form
		}
		slot, after, _ := strings.Cut(rest, "»")
		var value string
		switch slot {
		case "n":
			value = fmt.Sprint(chance.IntN(700))
		case "hex":
			value = fmt.Sprintf("%06x", chance.IntN(1<<24))
		case "key":
			for range 12 {
				value += string("abcdefghjkmnpqrstuvwxyzABCDEFGHJKMNPQRSTUVWXYZ23456789"[chance.IntN(54)])
			}
		case "list":
			value = strings.Repeat(fmt.Sprintf("%d, ", 1000+chance.IntN(99)), chance.IntN(4)) + "7"
		default:
			value = pools[slot][chance.IntN(len(pools[slot]))]
		}
		form = before + value + after
	}
}

// Each form is one cause, and no two are the same cause.
var forms = strings.Split(`KeyError: 'amount'
KeyError: 'sku'
KeyError: 'currency'
KeyError: 'address1'
KeyError: 'address2'
KeyError: 'region'
KeyError: 'tier'
upstream answered 404 for /orders/«n»
upstream answered 503 for /orders/«n»
upstream answered 500 for /orders/«n»
upstream answered 502 for /orders/«n»
upstream answered 429 for /orders/«n»
Request failed with status code 400
Request failed with status code 401
connect ECONNREFUSED 10.0.0.«n»:6379
connect ETIMEDOUT 10.0.0.«n»:6379
read tcp 10.0.0.1:«n»: connection refused
read tcp 10.0.0.1:«n»: connection reset
read tcp 10.0.0.1:«n»: connection closed
read tcp 10.0.0.1:«n»: connection aborted
read tcp 10.0.0.1:«n»: connection lost
no answer from inventory.internal in «n» ms
no answer from payments.internal in «n» ms
customer email is required
customer phone is required
customer address is required
customer surname is required
customer country is required
Cannot read properties of undefined (reading 'id')
Cannot read properties of undefined (reading 'length')
no wallet for user «name»
user «name» has no active subscription
could not deliver parcel to «name» in «city» before the deadline
No such customer: cus_«key»
lease «hex» is held by «node» since «n» s
TLS handshake with «host» was cut short
upload stopped after «size» of «size»
rows «list» were changed by someone else
quantity «n» exceeds the stock of «n»
comment "«words»" holds a banned phrase
deadlock detected, SQLSTATE 40001
deadlock detected, SQLSTATE 40003
/amount must be number
/items/0/price must be number
order.total must be positive
order.tax must be positive
order.fee must be positive
order.tip must be positive
«faults»no stock for item 5
rack-«rack» did not answer
link down on eth0
link down on wlan0
link down on bond0
failed to parse date
failed to parse header
failed to open socket`, "\n")

func sample(chance *rand.Rand) (texts []Text, formOf []int) {
	for form, text := range forms {
		counts := map[string]int{}
		for range 40 {
			counts[Mask(fill(text, chance))]++
		}
		for _, masked := range slices.Sorted(maps.Keys(counts)) {
			texts, formOf = append(texts, Text{Masked: masked, Count: counts[masked]}), append(formOf, form)
		}
	}
	return texts, formOf
}

func TestMergeFindsEachCauseWholeAndAlone(t *testing.T) {
	for seed := range uint64(20) {
		texts, formOf := sample(rand.New(rand.NewPCG(seed, 1)))
		titles := map[int]string{}
		for _, g := range Merge(texts) {
			form := formOf[g.Members[0]]
			if other := slices.IndexFunc(g.Members, func(i int) bool { return formOf[i] != form }); other >= 0 {
				t.Errorf("seed %d: %q merges %q and %q", seed, g.Title, forms[form], forms[formOf[g.Members[other]]])
			}
			if first, split := titles[form]; split {
				t.Errorf("seed %d: split into %q and %q", seed, first, g.Title)
			}
			titles[form] = g.Title
		}
	}
}

func TestMergeIgnoresOrder(t *testing.T) {
	chance := rand.New(rand.NewPCG(7, 7))
	texts, _ := sample(chance)
	describe := func() (all []string) {
		for _, g := range Merge(texts) {
			all = append(all, fmt.Sprint(g.Identity, g.Title, g.Patterns, len(g.Members)))
		}
		return all
	}
	want := describe()
	for range 10 {
		chance.Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
		if got := describe(); !slices.Equal(got, want) {
			t.Fatalf("got %q\nwant %q", got, want)
		}
	}
}

func TestAMergedGroupKnowsNewValues(t *testing.T) {
	var texts []Text
	for _, name := range pools["name"] {
		texts = append(texts, Text{Masked: "the account " + name + " is frozen", Count: 1})
	}
	groups := Merge(texts)
	var matcher Matcher
	matcher.Add("", groups[0].Patterns[0], 1)
	_, known := matcher.Match("", "the account zoe is frozen")
	_, other := matcher.Match("", "the account zoe is overdrawn")
	if len(groups) != 1 || groups[0].Title != "the account <*> is frozen" || !known || other {
		t.Errorf("%+v matches %v and %v", groups, known, other)
	}
}

func TestWordsThatVaryTogetherMerge(t *testing.T) {
	texts := []Text{{Masked: "the parcel for alfred left reading too late", Count: 1}}
	for i, name := range pools["name"] {
		texts = append(texts, Text{Masked: fmt.Sprintf("the parcel for %s left %sville too late", name, pools["name"][len(pools["name"])-1-i]), Count: 1})
	}
	if groups := Merge(texts); len(groups) != 1 || groups[0].Title != "the parcel for <*> left <*> too late" {
		t.Errorf("%+v", groups)
	}
}

func FuzzMerge(f *testing.F) {
	for _, seed := range []string{"", "''", "a..b:::c", "\"'x'\" <n", "://", "1:", "é1 \xff", "x (<addr> ("} {
		f.Add(seed, seed+" 1")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		members := 0
		for _, g := range Merge([]Text{{Masked: Mask(a), Count: 1}, {Masked: Mask(b), Count: 2}}) {
			members += len(g.Members)
		}
		if members != 2 {
			t.Errorf("%d members", members)
		}
	})
}
