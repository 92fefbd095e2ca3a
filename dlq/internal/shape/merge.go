package shape

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strings"
)

// Seen is a signature, and how many messages have it.
type Seen struct {
	Signature string
	Count     int
}

// Group is the signatures that differ only in optional fields.
type Group struct {
	// Required is the signature of the fields that all members have, and All of those that any has.
	Required, All string
	// Title lists the fields, and names those whose type differs in another group.
	Title string
	// Members are indexes into what was merged.
	Members []int
}

type cluster struct {
	required, all fields
	members       []int
}

// maxCompared bounds the clusters that one signature is compared with, and so the time on wild data.
const maxCompared = 64

// Merge groups signatures, whatever their order.
func Merge(seen []Seen) []Group {
	order := make([]int, len(seen))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(seen[b].Count, seen[a].Count), cmp.Compare(seen[a].Signature, seen[b].Signature))
	})
	together := cooccurrence(seen, order)
	var clusters []*cluster
	for _, i := range order {
		own := parse(seen[i].Signature)
		clusters = addToCluster(clusters, &cluster{own, maps.Clone(own), []int{i}}, together)
	}
	// A cluster that has grown may now accept a cluster that it refused earlier.
	for before := 0; before != len(clusters); {
		before = len(clusters)
		var again []*cluster
		for _, c := range clusters {
			again = addToCluster(again, c, together)
		}
		clusters = again
	}
	groups := make([]Group, len(clusters))
	for i, c := range clusters {
		groups[i] = Group{c.required.signature(), c.all.signature(), c.title(clusters[:min(len(clusters), maxCompared)]), c.members}
	}
	return groups
}

// cooccurrence returns a test of whether some payload, among the commonest, has both of two fields.
func cooccurrence(seen []Seen, order []int) func(a, b string) bool {
	const commonest = 512
	holders := map[string]*big.Int{} // A bit for each payload that has the field.
	for rank, i := range order[:min(len(order), commonest)] {
		for path := range parse(seen[i].Signature) {
			holders[path] = new(big.Int).SetBit(cmp.Or(holders[path], new(big.Int)), rank, 1)
		}
	}
	var both big.Int
	return func(a, b string) bool {
		return holders[a] != nil && holders[b] != nil && both.And(holders[a], holders[b]).Sign() != 0
	}
}

func addToCluster(clusters []*cluster, c *cluster, together func(a, b string) bool) []*cluster {
	for _, home := range clusters[:min(len(clusters), maxCompared)] {
		if home.accepts(c, together) {
			maps.DeleteFunc(home.required, func(path string, _ kind) bool { return c.required[path] == null })
			for path, k := range c.all {
				if home.all[path] == null || k == mixed {
					home.all[path] = k
				}
			}
			home.members = append(home.members, c.members...)
			return clusters
		}
	}
	return append(clusters, c)
}

func kindsDiffer(a, b kind) bool { return a != b && a != null && b != null && a != mixed && b != mixed }

// accepts is false if a field's type differs, the clusters share few fields, or each has a
// field where the other has a different field, as after a rename.
func (c *cluster) accepts(other *cluster, together func(a, b string) bool) bool {
	shared := 0
	for path, k := range other.all {
		if kindsDiffer(k, c.all[path]) {
			return false
		}
		if path != "" && c.all[path] != null {
			shared++
		}
	}
	ours, theirs := c.missingFrom(other), other.missingFrom(c)
	if len(ours)+len(theirs) > 2*shared {
		return false
	}
	for _, a := range ours {
		for _, b := range theirs {
			if !together(a, b) {
				return false
			}
		}
	}
	return true
}

// missingFrom lists the required fields that the other never has. A missing object counts once.
func (c *cluster) missingFrom(other *cluster) (paths []string) {
	for path := range c.required {
		if other.all[path] == null && other.all[parent(path)] != null && !strings.HasSuffix(path, "[]") && !strings.HasSuffix(path, "*") {
			paths = append(paths, path)
		}
	}
	return paths
}

// Fits reports whether a signature that was not merged belongs to the group.
func Fits(required, all string) func(signature string) bool {
	c := &cluster{required: parse(required), all: parse(all)}
	return func(signature string) bool {
		own := parse(signature)
		return c.accepts(&cluster{required: own, all: own}, func(string, string) bool { return false })
	}
}

func (f fields) signature() string {
	var out strings.Builder
	for _, path := range slices.Sorted(maps.Keys(f)) {
		out.WriteString(string(rune(f[path])) + path + "\n")
	}
	return out.String()
}

// Title describes a signature by itself.
func Title(signature string) string {
	own := parse(signature)
	return (&cluster{required: own, all: own}).title(nil)
}

// NoError begins every title, as a shape groups only what nothing explains.
const NoError = "no error found: "

func (c *cluster) title(others []*cluster) string {
	if c.all[""] != object {
		return NoError + "payload is " + c.all[""].String()
	}
	const shown = 5
	var names, differences []string
	for _, path := range slices.Sorted(maps.Keys(c.all)) {
		if path == "" {
			continue
		}
		if parent(path) == "" && c.required[path] != null {
			names = append(names, path)
		}
		if len(differences) < 2 && slices.ContainsFunc(others, func(o *cluster) bool { return kindsDiffer(c.all[path], o.all[path]) }) {
			differences = append(differences, path+" is "+c.all[path].String())
		}
	}
	if len(names) > shown {
		// Fields that another shape lacks come first, as they tell the shapes apart.
		common := func(path string) int {
			if slices.ContainsFunc(others, func(o *cluster) bool { return o.all[path] == null }) {
				return 0
			}
			return 1
		}
		slices.SortStableFunc(names, func(a, b string) int { return common(a) - common(b) })
		names = append(names[:shown], "…")
	}
	list := "{" + strings.Join(names, ", ") + "}"
	if len(differences) > 0 {
		return NoError + strings.Join(differences, " and ") + " in " + list
	}
	return NoError + list
}

// IsTitle reports whether a cause's title names a shape, and so no error.
func IsTitle(title string) bool { return strings.HasPrefix(title, NoError) }
