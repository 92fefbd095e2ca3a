package sandbox

import (
	"cmp"
	"strconv"
	"strings"
)

// expressionReader evaluates DynamoDB's expressions as it parses them. It
// takes only placeholders for names, as most plain ones are reserved words.
type expressionReader struct {
	in     *dynamoRequest
	tokens []string
	used   map[string]bool
	err    error
}

func newExpressionReader(in *dynamoRequest) *expressionReader {
	return &expressionReader{in: in, used: map[string]bool{}}
}

var spaceOutPunctuation = strings.NewReplacer("(", " ( ", ")", " ) ", ",", " , ")

func (r *expressionReader) start(text string) {
	r.tokens = strings.Fields(spaceOutPunctuation.Replace(text))
}

func (r *expressionReader) fail(near string) {
	if r.err == nil {
		r.err = dynamoInvalid("Invalid expression near %q", near)
	}
	r.tokens = nil
}

func (r *expressionReader) next() (token string) {
	if len(r.tokens) > 0 {
		token, r.tokens = r.tokens[0], r.tokens[1:]
	}
	return token
}

func (r *expressionReader) accept(token string) bool {
	return len(r.tokens) > 0 && r.tokens[0] == token && r.next() == token
}

// expect takes the empty token to mean the end.
func (r *expressionReader) expect(token string) {
	if got := r.next(); got != token {
		r.fail(got)
	}
}

func placeholder[Value any](r *expressionReader, defined map[string]Value) Value {
	token := r.next()
	value, ok := defined[token]
	if r.used[token] = true; !ok {
		r.fail(token)
	}
	return value
}

func (r *expressionReader) name() string { return placeholder(r, r.in.ExpressionAttributeNames) }

func (r *expressionReader) value() dynamoValue { return placeholder(r, r.in.ExpressionAttributeValues) }

// finish refuses placeholders that no expression used, as AWS does.
func (r *expressionReader) finish() error {
	if r.err == nil && len(r.used) < len(r.in.ExpressionAttributeNames)+len(r.in.ExpressionAttributeValues) {
		return dynamoInvalid("A name or value that was provided is unused in expressions")
	}
	return r.err
}

func (r *expressionReader) condition(text string, item dynamoItem) bool {
	r.start(text)
	holds := text == "" || r.either(item)
	r.expect("")
	return holds
}

func (r *expressionReader) either(item dynamoItem) bool {
	holds := r.both(item)
	for r.accept("OR") {
		holds = r.both(item) || holds
	}
	return holds
}

func (r *expressionReader) both(item dynamoItem) bool {
	holds := r.term(item)
	for r.accept("AND") {
		holds = r.term(item) && holds
	}
	return holds
}

func (r *expressionReader) term(item dynamoItem) bool {
	if r.accept("(") {
		defer r.expect(")")
		return r.either(item)
	}
	if r.accept("attribute_not_exists") {
		r.expect("(")
		defer r.expect(")")
		_, exists := item[r.name()]
		return !exists
	}
	left, exists := item[r.name()]
	operator, right := r.next(), r.value()
	a, _ := strconv.ParseInt(left.N, 10, 64) // A string has no number, and is compared as text.
	b, _ := strconv.ParseInt(right.N, 10, 64)
	order := cmp.Or(cmp.Compare(a, b), cmp.Compare(left.S, right.S))
	switch operator {
	case "=":
		return exists && left == right
	case "<":
		return exists && order < 0
	case ">=":
		return exists && order >= 0
	}
	r.fail(operator)
	return false
}

func (r *expressionReader) update(text string, item dynamoItem) {
	r.start(text)
	for more := r.accept("SET"); more; more = r.accept(",") {
		name := r.name()
		r.expect("=")
		item[name] = r.value()
	}
	for more := r.accept("REMOVE"); more; more = r.accept(",") {
		delete(item, r.name())
	}
	r.expect("")
}
