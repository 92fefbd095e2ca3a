// Package jq runs users' jq expressions on dead letters, with exact numbers.
// In them "." is the payload, $attr the attributes and $msg the archive line.
// They cannot read the environment, files or standard input.
package jq

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/internal/safe"
)

// TimeLimit bounds one expression on one message.
const TimeLimit = 2 * time.Second

// ErrTooSlow is the error of a program that passed TimeLimit.
var ErrTooSlow = fmt.Errorf("the expression ran for more than %v on one message", TimeLimit)

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	text              string
	code              *gojq.Code
	usesAttr, usesMsg bool
	isVerbatim        bool
	verbatim          string
	limit             time.Duration
}

// Compile's error quotes the expression and says where it is wrong.
func Compile(text string) (*Program, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the jq expression is empty")
	}
	p := &Program{text: text, limit: TimeLimit,
		usesAttr: strings.Contains(text, "$attr"), usesMsg: strings.Contains(text, "$msg")}
	if literal, ok := verbatimLiteral(text); ok {
		p.isVerbatim, p.verbatim, text = true, gjson.Parse(literal).Str, literal
	}
	query, err := gojq.Parse(text)
	if err == nil {
		p.code, err = gojq.Compile(query, gojq.WithVariables([]string{"$attr", "$msg"}))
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
	matched := false
	err := p.run(ctx, l, func(result any) bool {
		matched = result != nil && result != false
		return !matched
	})
	return matched, err
}

// Key returns the result as canonical JSON, and several results as an array.
// isNull means that there is no result, or null, or a composite of nulls alone.
func (p *Program) Key(ctx context.Context, l *origin.Letter) (canonical string, isNull bool, err error) {
	var results []any
	if err := p.run(ctx, l, func(result any) bool {
		results = append(results, result)
		return true
	}); err != nil {
		return "", false, err
	}
	var key any
	if len(results) == 1 {
		key = results[0]
	} else if len(results) > 1 {
		key = results
	}
	if err := checkSize(key); err != nil {
		return "", false, err
	}
	return string(appendCanonical(nil, key)), holdsOnlyNull(key), nil
}

// One returns the result of a program that must have exactly one.
func (p *Program) One(ctx context.Context, l *origin.Letter) (any, error) {
	var results []any
	err := p.run(ctx, l, func(result any) bool {
		results = append(results, result)
		return len(results) < 2
	})
	switch {
	case err != nil:
		return nil, err
	case len(results) == 0:
		return nil, errors.New("the expression gave no result, and must give exactly one")
	case len(results) > 1:
		return nil, errors.New("the expression gave several results, and must give exactly one")
	}
	return results[0], checkSize(results[0])
}

func (p *Program) run(ctx context.Context, l *origin.Letter, yield func(result any) bool) error {
	var attr, msg any
	if p.usesAttr {
		attr = attributeValues(l)
	}
	if p.usesMsg {
		var err error
		if msg, err = archiveLine(l); err != nil {
			return err
		}
	}
	payload := payloadValue(l)
	limited, cancel := context.WithTimeout(ctx, p.limit)
	defer cancel()
	results := p.code.RunWithContext(limited, payload, attr, msg)
	for {
		result, ok := results.Next()
		if err, failed := result.(error); failed {
			return runError(ctx, err)
		}
		if !ok || !yield(result) {
			return nil
		}
	}
}

func runError(ctx context.Context, err error) error {
	if halt, ok := errors.AsType[*gojq.HaltError](err); ok && halt.Value() == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return ErrTooSlow
	}
	return err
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
