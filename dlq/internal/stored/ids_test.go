package stored

import (
	"slices"
	"strings"
	"testing"
)

const idA, idB = "0b6f6c1e-3c5a-4a51-9d0e-5f1f2f6f7a01", "7d2c9e44-81b7-4f0c-a3d2-c4e8b19a6b02"

// spelled puts IDs in place of <a>, <b> and, in upper case, <A>.
var spelled = strings.NewReplacer("<a>", idA, "<b>", idB, "<A>", strings.ToUpper(idA)).Replace

var idLists = []string{
	"<a>\n<b>",
	"\uFEFF<A> \r\n\r\n\u00a0<b>\u200b\r\n<a>\r\n",
	"# from the ticket, see below\n<a> # twice\n<b>\n",
	"<a>, <b>",
	"<a>,\n<b>,\n",
	"<a> <b>\n",
	"<a>\t<b>\n<a>\n",
	"\"<a>\"\n'<b>\n",
	"[\n \"<a>\",\n \"<b>\"\n]\n",
	"MessageId\n<a>\nMessageId\n<b>\n",
	"Failed orders, 25 December\n\nNachricht\n<a>\n<b>\n",
	"order,Message ID,note\n1,<a>,\"two\nlines, quoted\"\n,,\n2,<b>,5\" disk\n",
	"sep=;\nExport;;\n;;\namount;message_id;trace\n1,5;<a>;<b>\n2,5;=\"<b>\";<b>\n",
	"#\tmessageId\n1\t<a>\n2\t<b>\n",
	"id,sqs\n1,<a>\n2,<b>\n",
	"MessageId,amount\n<a>,1\n<b>,2\nTotal,3\n",
	"\x1b[01;31m\x1b[K<a>\x1b[m\x1b[K\n<b>\n",
	"1,<a>,x\n2,<b>,y\n",
	"| id | why |\n|---|---|\n| <a> | x |\n| <b> | y |\n",
}

func TestReadIDs(t *testing.T) {
	for _, list := range idLists {
		if got, err := ReadIDs(strings.NewReader(spelled(list))); !slices.Equal(got, []string{idA, idB}) {
			t.Errorf("%q: got %q, %v", list, got, err)
		}
	}
}

func TestReadIDsKeepsWhatCouldBeAnID(t *testing.T) {
	for list, want := range map[string]string{
		"m-1\nM-2\n":               "m-1 M-2",
		"m-1,m-2":                  "m-1 m-2",
		"ID,why\nm-1,x\n":          "m-1",
		"no-such-id\n<a>\n7d2c9e4": "no-such-id <a> 7d2c9e4",
	} {
		if got, err := ReadIDs(strings.NewReader(spelled(list))); strings.Join(got, " ") != spelled(want) {
			t.Errorf("%q: got %q, %v", list, got, err)
		}
	}
}

func TestReadIDsRefuses(t *testing.T) {
	for list, want := range map[string]string{
		"":                                "no message IDs",
		"\uFEFF\r\n# none\r\n":            "no message IDs",
		"MessageId,why\n":                 "no message IDs",
		"[]":                              "no message IDs",
		`{"Messages":[]}`:                 "not one array of IDs",
		"<a>\nand one more\n":             "line 2: `and one more` is not a message ID",
		"sqs,trace\n<a>,<b>\n":            "unclear which of the 2 columns",
		"MessageId\nnot known yet\n<a>\n": "line 2: `not known yet`",
		"a,b\nc,d\n":                      "unclear which",
		"id,why\n<a>,\"open\n<b>,lost\n":  "line 2: a quote is opened and not closed",
	} {
		if got, err := ReadIDs(strings.NewReader(spelled(list))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v; want %q", list, got, err, want)
		}
	}
}

func FuzzReadIDs(f *testing.F) {
	for _, list := range idLists {
		f.Add(spelled(list))
	}
	f.Fuzz(func(t *testing.T, list string) {
		// No IDs, or an empty one, would select every message.
		if ids, err := ReadIDs(strings.NewReader(list)); err == nil && (len(ids) == 0 || slices.Contains(ids, "")) {
			t.Fatalf("got %q", ids)
		}
	})
}
