package evidence

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/undlq/undlq/dlq/internal/group"
	"github.com/undlq/undlq/dlq/internal/shape"
)

// idLength is that of a cause's ID, unless two causes of one scan would share it.
const idLength = 6

// Cause is clues that are one reason for dying.
type Cause struct {
	ID, Code, Title string
	// Kind is that of most of its messages.
	Kind  Kind
	Count int
	Rule  Rule

	key    string
	byKind [Shape + 1]int
	// titled is the count of the part that the title was taken from.
	titled int
}

// Rule is how to know a cause's clues again. It is saved with a snapshot.
type Rule struct {
	// Patterns are an error's templates.
	Patterns []string `json:"patterns,omitempty"`
	// Required and All are a shape's fields.
	Required string `json:"required,omitempty"`
	All      string `json:"all,omitempty"`
	// Sealed means that the words of all three are hashed.
	Sealed bool `json:"sealed,omitempty"`
}

// Seal returns a rule that knows the same clues, and holds none of their text. It takes the cause's code.
func (r Rule) Seal(errorCode string) Rule {
	if r.Sealed {
		return r
	}
	sealed := Rule{Required: shape.Seal(r.Required), All: shape.Seal(r.All), Sealed: true}
	for _, pattern := range r.Patterns {
		sealed.Patterns = append(sealed.Patterns, group.Seal(errorCode, pattern))
	}
	return sealed
}

func (r Rule) fitsShape() func(signature string) bool {
	fits := shape.Fits(r.Required, r.All)
	if r.Sealed {
		return func(signature string) bool { return fits(shape.Seal(signature)) }
	}
	return fits
}

// Merge returns the causes, largest first, and for each clue the index of its
// cause. A clue with a count of zero is in none. The order of the clues does not matter.
func Merge(clues []Clue, counts []int) (causes []*Cause, causeOf []int32) {
	m := merger{clues: clues, counts: counts, byKey: map[string]*Cause{}, homes: make([]*Cause, len(clues))}
	var errs, shapes []int
	for i, clue := range clues {
		switch {
		case counts[i] == 0:
		case clue.Kind.isError():
			errs = append(errs, i)
		case clue.Kind == Shape:
			shapes = append(shapes, i)
		default:
			key, title := clue.alone()
			m.add(key, clue.Code, title, []int{i})
		}
	}
	m.mergeErrors(errs)
	m.mergeShapes(shapes)
	return m.finish()
}

type merger struct {
	clues  []Clue
	counts []int
	byKey  map[string]*Cause
	homes  []*Cause
}

func (m *merger) add(key, errorCode, title string, members []int) *Cause {
	cause := m.byKey[key]
	if cause == nil {
		cause = &Cause{key: key}
		m.byKey[key] = cause
	}
	count := 0
	for _, i := range members {
		m.homes[i] = cause
		cause.byKind[m.clues[i].Kind] += m.counts[i]
		count += m.counts[i]
	}
	cause.Count += count
	// A title with a code is the better one, and then that of more messages.
	if cmp.Or(cmp.Compare(min(len(errorCode), 1), min(len(cause.Code), 1)), cmp.Compare(count, cause.titled), cmp.Compare(cause.Title, title)) > 0 {
		cause.Code, cause.Title, cause.titled = errorCode, title, count
	}
	return cause
}

func (m *merger) mergeErrors(indexes []int) {
	var texts []group.Text
	var cluesOf [][]int
	index := map[group.Text]int{}
	for _, i := range indexes {
		text := group.Text{Code: m.clues[i].Code, Masked: m.clues[i].Text}
		at, known := index[text]
		if !known {
			at, index[text] = len(texts), len(texts)
			texts, cluesOf = append(texts, text), append(cluesOf, nil)
		}
		texts[at].Count += m.counts[i]
		cluesOf[at] = append(cluesOf[at], i)
	}
	groups := group.Merge(texts)
	codes := soleCodes(groups)
	for _, g := range groups {
		var members []int
		for _, text := range g.Members {
			members = append(members, cluesOf[text]...)
		}
		key := errorKey(cmp.Or(g.Code, codes[g.Identity]), g.Identity)
		cause := m.add(key, g.Code, errorTitle(g.Code, g.Title), members)
		cause.Rule.Patterns = append(cause.Rule.Patterns, g.Patterns...)
	}
}

// soleCodes finds the texts that occur with one exception's name only. Lambda's
// attributes give the text without the name, and are the same cause.
func soleCodes(groups []group.Group) map[string]string {
	codes := map[string]string{}
	for _, g := range groups {
		if !group.IsErrorName(g.Code) || !strings.ContainsFunc(g.Identity, func(r rune) bool { return r >= 'A' }) {
			continue
		}
		if _, taken := codes[g.Identity]; taken {
			codes[g.Identity] = ""
		} else {
			codes[g.Identity] = g.Code
		}
	}
	return codes
}

func (m *merger) mergeShapes(indexes []int) {
	seen := make([]shape.Seen, len(indexes))
	for at, i := range indexes {
		seen[at] = shape.Seen{Signature: m.clues[i].Text, Count: m.counts[i]}
	}
	for _, g := range shape.Merge(seen) {
		for at, member := range g.Members {
			g.Members[at] = indexes[member]
		}
		// Keyed by the required fields alone, a shape keeps its ID as optional ones come and go.
		key := hash("shape", g.Required)
		if m.byKey[key] != nil {
			key = hash("shape", g.Required, g.All)
		}
		m.add(key, "", g.Title, g.Members).Rule = Rule{Required: g.Required, All: g.All}
	}
}

func (m *merger) finish() (causes []*Cause, causeOf []int32) {
	sharing := map[string]int{}
	for key, cause := range m.byKey {
		causes = append(causes, cause)
		sharing[key[:idLength]]++
	}
	slices.SortFunc(causes, func(a, b *Cause) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Title, b.Title), cmp.Compare(a.key, b.key))
	})
	position := make(map[*Cause]int32, len(causes))
	for i, cause := range causes {
		position[cause] = int32(i)
		cause.Kind = Kind(slices.Index(cause.byKind[:], slices.Max(cause.byKind[:])))
		if cause.ID = cause.key[:idLength]; sharing[cause.ID] > 1 {
			cause.ID = cause.key
		}
	}
	causeOf = make([]int32, len(m.homes))
	for i, home := range m.homes {
		causeOf[i] = position[home]
	}
	return causes, causeOf
}

// Index places clues that were not merged among causes that were. It is safe for concurrent use.
type Index struct {
	causes   []*Cause
	byID     map[string]*Cause
	patterns group.Matcher
	shapes   []knownShape
	// sealed has the sealed patterns, and sealedCauses the cause of each.
	sealed       []string
	sealedCauses []*Cause

	mu     sync.Mutex
	placed map[Clue]*Cause
}

type knownShape struct {
	cause *Cause
	fits  func(signature string) bool
}

// NewIndex needs each cause's ID, Code, Title and Rule.
func NewIndex(causes []*Cause) *Index {
	const maxShapes = 64
	x := &Index{causes: causes, byID: map[string]*Cause{}, placed: map[Clue]*Cause{}}
	for i, cause := range causes {
		x.byID[cause.ID] = cause
		for _, pattern := range cause.Rule.Patterns {
			if cause.Rule.Sealed {
				x.sealed, x.sealedCauses = append(x.sealed, pattern), append(x.sealedCauses, cause)
			} else {
				x.patterns.Add(cause.Code, pattern, i)
			}
		}
		if cause.Rule.All != "" && len(x.shapes) < maxShapes {
			x.shapes = append(x.shapes, knownShape{cause, cause.Rule.fitsShape()})
		}
	}
	return x
}

// Place returns the cause that a clue belongs to, or else the one that it would form alone.
func (x *Index) Place(clue Clue) (id, title string) {
	const maxRemembered = 4096
	x.mu.Lock()
	cause := x.placed[clue]
	x.mu.Unlock()
	if cause == nil {
		cause = x.find(clue)
		x.mu.Lock()
		if len(x.placed) < maxRemembered {
			x.placed[clue] = cause
		}
		x.mu.Unlock()
	}
	return cause.ID, cause.Title
}

func (x *Index) find(clue Clue) *Cause {
	key, title := clue.alone()
	if cause := cmp.Or(x.byID[key], x.byID[key[:idLength]]); cause != nil {
		return cause
	}
	if clue.Kind.isError() {
		if i, ok := x.patterns.Match(clue.Code, clue.Text); ok {
			return x.causes[i]
		}
		if i, ok := group.MatchSealed(x.sealed, clue.Code, clue.Text); ok {
			return x.sealedCauses[i]
		}
	}
	for _, known := range x.shapes {
		if clue.Kind == Shape && known.fits(clue.Text) {
			return known.cause
		}
	}
	return &Cause{ID: key[:idLength], Title: title}
}
