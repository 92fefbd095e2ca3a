package redact

import "testing"

func TestRepeatedHidesWhatAnErrorQuotes(t *testing.T) {
	values := Values(`{"name": "Zoë O'Neil", "email": "zoe.oneil@example.com", "street": "12 Old Mill Lane", "pin": 48213, "status": 503, "tier": "gold",
		"note": "The card was bad and she would like a call", "kind": "KeyError", "contacts": {"ann@example.org": true}}`, true)
	for text, want := range map[string]string{
		"bad card <n> for customer Zoë O'Neil":    "bad card <n> for customer <value>",
		"no account for ZOË":                      "no account for <value>",
		"bounced: <zoe.oneil@example.com>":        "bounced: <<value>>",
		"cannot ship to <n> Old Mill Lane, sorry": "cannot ship to <n> <value>, sorry",
		"pin 48213 refused with 503":              "pin <value> refused with 503",
		"no tier gold":                            "no tier <value>",
		"the note 'she would like' is too long":   "the note '<value>' is too long",
		"unknown ann@example.org":                 "unknown <value>",
		"KeyError: 'amount'":                      "KeyError: 'amount'",
	} {
		if got := Repeated(text, values); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
