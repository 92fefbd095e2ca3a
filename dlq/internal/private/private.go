// Package private gives a public type a field that the engine's packages can
// reach and library users cannot.
package private

// Field is embedded under an unexported alias, so that it adds nothing to the API.
type Field[T any] struct{ value T }

func (f *Field[T]) pointer() *T { return &f.value }

// Of returns the Field that owner embeds.
func Of[T any](owner interface{ pointer() *T }) *T { return owner.pointer() }
