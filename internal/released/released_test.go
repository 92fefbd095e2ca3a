// Package released pins the released Go API of dlq, archive, idempotency and tui.
// The compiler does the checking: these files stop compiling when a name is
// removed, or its type or value changes. Add to them at a release, and change nothing in them.
package released

// pinned is the result of a check that compiles.
type pinned struct{}

func all(...pinned) pinned { return pinned{} }

// is compiles only if each variable or field has exactly the type T.
func is[T any](...*T) pinned { return pinned{} }

func isString[T ~string](*T) pinned    { return pinned{} }
func isInt[T ~int](*T) pinned          { return pinned{} }
func isFloat[T ~float64](*T) pinned    { return pinned{} }
func canCompare[T comparable]() pinned { return pinned{} }

// holds{false: {}, CONDITION: {}} has a duplicate key, and so does not compile, if a constant condition is false.
type holds map[bool]pinned

// untyped can be compared only with a constant that has no type.
type untyped int
