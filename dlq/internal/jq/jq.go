// Package jq runs users' jq expressions on dead letters, with exact numbers.
// In them "." is the payload, $attr the attributes and $msg the archive line.
// They cannot read the environment, files or standard input.
package jq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/safe"
)

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	text              string
	code              *gojq.Code
	usesAttr, usesMsg bool
	isVerbatim        bool
	verbatim          string
	timeLimit         time.Duration
	memoryLimit       uint64
	// slots keeps evaluations from waiting for a processor on their own time, and from adding up in memory.
	slots    chan struct{}
	overruns atomic.Int64
	givenUp  atomic.Pointer[error]
}

// Compile's error quotes the expression and says where it is wrong.
func Compile(text string) (*Program, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the jq expression is empty")
	}
	p := &Program{text: text, timeLimit: TimeLimit, memoryLimit: memoryLimit, slots: make(chan struct{}, min(runtime.GOMAXPROCS(0), 8)),
		usesAttr: strings.Contains(text, "$attr"), usesMsg: strings.Contains(text, "$msg")}
	if literal, ok := verbatimLiteral(text); ok {
		p.isVerbatim, p.verbatim, text = true, gjson.Parse(literal).Str, literal
	}
	query, err := gojq.Parse(text)
	if err == nil {
		p.code, err = compileGuarded(query)
	}
	if err != nil {
		return nil, fmt.Errorf("jq expression `%s`: %s", safe.Line(text), safe.Line(explain(text, err)))
	}
	return p, nil
}

// CompileCondition is Compile for Match. It refuses = where == was meant, which would match every message.
func CompileCondition(text string) (*Program, error) {
	p, err := Compile(text)
	if err != nil {
		return nil, err
	}
	if query, err := gojq.Parse(text); err == nil && testsAssignment(query) {
		return nil, fmt.Errorf("jq expression `%s`: = assigns, and so holds for every message; to compare, write ==", safe.Line(text))
	}
	return p, nil
}

// testsAssignment reports whether the result of an assignment is taken as true or false.
func testsAssignment(q *gojq.Query) bool {
	switch {
	case q.Op == gojq.OpAssign:
		return true
	case q.Op == gojq.OpPipe:
		return testsAssignment(q.Right)
	case q.Op == gojq.OpAnd || q.Op == gojq.OpOr || q.Op == gojq.OpComma:
		return testsAssignment(q.Left) || testsAssignment(q.Right)
	case q.Term == nil || len(q.Term.SuffixList) > 0:
		return false
	case q.Term.Func != nil && (q.Term.Func.Name == "select" || q.Term.Func.Name == "any" || q.Term.Func.Name == "all"):
		args := q.Term.Func.Args
		return len(args) > 0 && testsAssignment(args[len(args)-1])
	}
	return q.Term.Query != nil && testsAssignment(q.Term.Query)
}

func explain(text string, err error) string {
	reason := err.Error()
	if parse, ok := errors.AsType[*gojq.ParseError](err); ok {
		start := min(max(parse.Offset-len(parse.Token), 0), len(text))
		reason += fmt.Sprintf(" at character %d", utf8.RuneCountInString(text[:start])+1)
		if strings.ContainsAny(parse.Token, "'‘’“”") {
			reason += `; strings take plain double quotes, as in .status == "new"`
		}
		return reason
	}
	switch {
	case strings.HasPrefix(reason, "variable not defined"):
		reason += "; the variables are $attr and $msg"
	case strings.HasPrefix(reason, "function not defined") && strings.HasSuffix(reason, "/0"):
		reason += "; a field starts with a dot, and a string needs double quotes that the shell leaves in place"
	}
	return reason
}

// String is the expression as it was written.
func (p *Program) String() string { return p.text }

// Match reports whether any result is neither false nor null.
func (p *Program) Match(ctx context.Context, l *origin.Letter) (bool, error) {
	holds := func(result any) bool { return result != nil && result != false }
	results, err := p.run(ctx, l, holds, 1)
	return len(results) > 0, err
}

// Key returns the result as canonical JSON, and several results as an array.
// isNull means that there is no result, or null, or a composite of nulls alone.
func (p *Program) Key(ctx context.Context, l *origin.Letter) (canonical string, isNull bool, err error) {
	results, err := p.run(ctx, l, nil, math.MaxInt)
	if err != nil {
		return "", false, err
	}
	var key any
	if len(results) == 1 {
		key = results[0]
	} else if len(results) > 1 {
		key = results
	}
	return string(appendCanonical(nil, key)), holdsOnlyNull(key), nil
}

// One returns the result of a program that must have exactly one.
func (p *Program) One(ctx context.Context, l *origin.Letter) (any, error) {
	results, err := p.run(ctx, l, nil, 2)
	switch {
	case err != nil:
		return nil, err
	case len(results) == 0:
		return nil, errors.New("the expression gave no result, and must give exactly one")
	case len(results) > 1:
		return nil, errors.New("the expression gave several results, and must give exactly one")
	}
	return results[0], nil
}

// run returns up to most results. If wanted is not nil, it skips all others.
func (p *Program) run(ctx context.Context, l *origin.Letter, wanted func(result any) bool, most int) (_ []any, err error) {
	p.slots <- struct{}{}
	defer func() { <-p.slots }()
	if err := cmp.Or(ctx.Err(), p.Err()); err != nil {
		return nil, err
	}
	var attr, msg any
	if p.usesAttr {
		attr = attributeValues(l)
	}
	if p.usesMsg {
		if msg, err = archiveLine(l); err != nil {
			return nil, err
		}
	}
	payload := payloadValue(l)
	outcome := p.watch(ctx, func(ctx context.Context) evaluation {
		return collect(p.code.RunWithContext(ctx, payload, attr, msg), wanted, most)
	})
	return outcome.results, p.noteOverrun(outcome.err)
}

func collect(outputs gojq.Iter, wanted func(result any) bool, most int) evaluation {
	var results []any
	for len(results) < most {
		result, ok := outputs.Next()
		err, failed := result.(error)
		if halt, halted := errors.AsType[*gojq.HaltError](err); !ok || halted && halt.Value() == nil {
			break
		} else if failed {
			return evaluation{err: err}
		}
		if wanted == nil || wanted(result) {
			results = append(results, result)
		}
	}
	// Only results that are used whole are written out. The list is no level of theirs.
	if wanted == nil && roomAfter(results, maxValueBytes, -1) < 0 {
		return evaluation{err: errTooLarge}
	}
	return evaluation{results: results}
}

// Verbatim returns the program that stands for exactly this text.
func Verbatim(text string) string { return "verbatim(" + string(AppendScalar(nil, text)) + ")" }

// Verbatim returns the text of a program of the form verbatim("…").
func (p *Program) Verbatim() (text string, ok bool) { return p.verbatim, p.isVerbatim }

func verbatimLiteral(text string) (string, bool) {
	literal, opens := strings.CutPrefix(strings.TrimSpace(text), "verbatim(")
	literal, closes := strings.CutSuffix(literal, ")")
	return literal, opens && closes && strings.HasPrefix(literal, `"`) && gjson.Valid(literal)
}
