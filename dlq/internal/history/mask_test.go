package history

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/undlq/undlq/dlq/internal/redact"
	"github.com/undlq/undlq/dlq/internal/workspace"
)

// fill gives each string in a value a text that quotes its own path.
func fill(value reflect.Value, path string) {
	switch value.Kind() {
	case reflect.String:
		value.SetString(`text: "<` + path + `>"`)
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), path)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), path)
	case reflect.Map:
		element := reflect.New(value.Type().Elem()).Elem()
		fill(element, path)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.Zero(value.Type().Key()), element)
	case reflect.Struct:
		for i := range value.NumField() {
			if field := value.Type().Field(i); field.IsExported() {
				fill(value.Field(i), value.Type().Name()+"."+field.Name)
			}
		}
	}
}

// A new field that holds text fails this test until it is masked, or listed as unable to quote a message.
func TestOnlyNamesAndIDsAreSharedAsTheyAre(t *testing.T) {
	harmless := strings.Fields(`
		Record.ID Record.Incident Record.LedgerRegion Attempt.Who Attempt.Host Result.Run Result.Canary Result.SentTo Result.Archives
		Plan.Source Plan.Snapshot Plan.InDoubt Plan.OnConflict Plan.DedupeAttribute Plan.ArchiveTo Plan.SSE Plan.SSEKMSKeyID
		Plan.PostTo Plan.ToProfile Plan.Ledger Plan.Logs Rule.Action Rule.To Rule.DropAttrs Selection.Causes Selection.IDs Selection.Hints
		Line.ID Line.Queue Line.Outcome Line.Cause Line.To Line.NewID Line.Segment Line.ReasonCode
		Fingerprint.IDs Fingerprint.Payload Fingerprint.Fixed`)
	var (
		record Record
		line   Line
	)
	fill(reflect.ValueOf(&record).Elem(), "")
	fill(reflect.ValueOf(&line).Elem(), "")
	shared, err := json.Marshal([]any{maskRecord(&workspace.Workspace{}, &record), maskLine(line)})
	found := regexp.MustCompile(`\\u003c([\w.]+)`).FindAllStringSubmatch(string(shared), -1)
	if err != nil || len(found) == 0 {
		t.Fatalf("%v: %s", err, shared)
	}
	for _, field := range found {
		if !slices.Contains(harmless, field[1]) {
			t.Errorf("%s goes to the table unmasked", field[1])
		}
	}
}

func TestAnExpressionIsWithheldIfItQuotesAValue(t *testing.T) {
	for jq, withheld := range map[string]bool{
		``: false, `.amount = .total.value | del(.total)`: false, `.items[0].sku2`: false, `.a + "-" + .b`: false, `$attr["x-key"]`: false, `.ok = true`: false,
		`.currency = "EUR"`: true, `.card == 4111111111111111`: true, `.a = ["word"]`: true, `.by["x@example.com"]`: true,
		`"a" + "b"`: true, `.name = "李"`: true, `. # for a customer`: true, `.a = [7]`: true, `.a = .5`: true,
	} {
		if got := maskExpression(jq); IsWithheld(got) != withheld || !withheld && got != jq {
			t.Errorf("%s is shared as %s", jq, got)
		}
	}
}

func TestATitleIsSharedAsItsErrorsName(t *testing.T) {
	for title, want := range map[string]string{
		"KeyError: 'amount'": "KeyError", "java.net.SocketTimeoutException": "java.net.SocketTimeoutException", "HTTP 503 from the shop": "HTTP 503",
		"Quilliam: no account": "", `.customer = "KeyError"`: "", "KeyErrorQuilliam": "",
	} {
		if got := redact.ErrorName(title); got != want {
			t.Errorf("%q is shared as %q, want %q", title, got, want)
		}
	}
}
