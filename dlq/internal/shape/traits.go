package shape

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Trait is something far more common in one group than in the rest.
type Trait struct {
	Text, Field     string
	Here, Elsewhere float64
}

// feature is a fact about one message: a field's presence, its kind, or its value.
type feature struct {
	path  string
	kind  kind
	value string
}

// Profile counts the features in a sample of one group's messages.
type Profile struct {
	// Size is the number of messages in the whole group.
	Size    int
	sampled int
	counts  map[feature]*featureCount
	values  map[string]int
}

type featureCount struct{ messages, last int }

// A field with more values than this, or with longer ones, holds data and not a category.
const (
	maxValues      = 32
	maxValueLength = 48
)

// Add counts a message. The payload is valid JSON or empty.
func (p *Profile) Add(payload string, attributes map[string]string) {
	if p.counts == nil {
		p.counts, p.values = map[feature]*featureCount{}, map[string]int{}
	}
	p.sampled++
	walk(payload, func(path string, value gjson.Result) {
		if path == "" {
			return
		}
		p.count(feature{path: path})
		if k := kindOf(value); k != null {
			p.count(feature{path: path, kind: k})
		}
		if value.Type != gjson.JSON {
			p.count(feature{path: path, value: value.Raw})
		}
	})
	for name, value := range attributes {
		p.count(feature{path: "$attr." + name})
		p.count(feature{path: "$attr." + name, value: strconv.Quote(value)})
	}
}

func (p *Profile) count(f feature) {
	t := p.counts[f]
	if t == nil {
		if f.value != "" {
			if p.values[f.path]++; p.values[f.path] > maxValues || len(f.value) > maxValueLength {
				return
			}
		}
		t = &featureCount{}
		// The strings are cloned, as they are slices of the payload and would keep it in memory.
		p.counts[feature{strings.Clone(f.path), f.kind, strings.Clone(f.value)}] = t
	}
	if t.last != p.sampled {
		t.messages, t.last = t.messages+1, p.sampled
	}
}

func (p *Profile) share(f feature) float64 {
	if t := p.counts[f]; t != nil {
		return float64(t.messages) / float64(p.sampled)
	}
	return 0
}

// A trait holds for most of a group, and by a wide margin over the rest.
const (
	leastShare  = 0.8
	leastMargin = 0.5
	maxTraits   = 4
)

// Traits compares profiles[i] with all the others, and returns the most telling differences first.
func Traits(profiles []*Profile, i int) []Trait {
	own := profiles[i]
	rest := slices.Delete(slices.Clone(profiles), i, i+1)
	size := 0
	for _, p := range rest {
		size += p.Size
	}
	if size == 0 || len(own.counts) == 0 {
		return nil
	}
	elsewhere := func(f feature) (share float64) {
		for _, p := range rest {
			share += p.share(f) * float64(p.Size)
		}
		return share / float64(size)
	}
	var found []candidate
	for f := range own.counts {
		// A value needs three samples, since every single message has unique values.
		if here := own.share(f); here >= leastShare && (f.value == "" || own.sampled >= 3) {
			found = append(found, describeFeature(f, here, elsewhere(f), elsewhere(feature{path: f.path})))
		}
	}
	for f := range commonFields(rest) {
		above := parent(f.path)
		if own.hasPayload() && (above == "" || above == "$attr" || own.share(feature{path: above}) >= leastShare) {
			found = append(found, candidate{Trait{"no " + f.path, f.path, 1 - own.share(f), 1 - elsewhere(f)}, 2})
		}
	}
	return best(found)
}

func (p *Profile) hasPayload() bool {
	for f := range p.counts {
		if f.kind != null {
			return true
		}
	}
	return false
}

func commonFields(profiles []*Profile) map[feature]bool {
	common := map[feature]bool{}
	for _, p := range profiles {
		for f := range p.counts {
			if f.kind == null && f.value == "" && p.share(f) >= leastMargin {
				common[f] = true
			}
		}
	}
	return common
}

// candidate is a trait and its rank among equally telling ones.
type candidate struct {
	Trait
	rank int
}

// describeFeature puts a feature in words. Its value or type matters only if other groups have the field.
func describeFeature(f feature, here, elsewhere, fieldElsewhere float64) candidate {
	c := candidate{Trait{"has " + f.path, f.path, here, elsewhere}, 3}
	switch {
	case f.value != "":
		c.Text, c.rank = f.path+" = "+f.value, 1
	case f.kind != null:
		c.Text, c.rank = f.path+" is "+f.kind.String(), 0
	}
	if c.rank < 3 && fieldElsewhere < leastMargin/2 {
		c.rank = 4
	}
	return c
}

func best(found []candidate) []Trait {
	found = slices.DeleteFunc(found, func(c candidate) bool { return c.Here < leastShare || c.Here-c.Elsewhere < leastMargin })
	margin := func(c candidate) float64 { return math.Round((c.Here - c.Elsewhere) * 5) }
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(margin(b), margin(a)), cmp.Compare(a.rank, b.rank), cmp.Compare(a.Text, b.Text))
	})
	var traits []Trait
	for _, c := range found {
		covered := slices.ContainsFunc(traits, func(t Trait) bool {
			return t.Field == c.Field || strings.HasPrefix(c.Field, t.Field+".") || strings.HasPrefix(c.Field, t.Field+"[]")
		})
		if !covered && len(traits) < maxTraits {
			traits = append(traits, c.Trait)
		}
	}
	return traits
}
