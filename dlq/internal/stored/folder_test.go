package stored

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

func writeFolder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		must(0, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

func TestAFolderHoldsOneBodyInEachFile(t *testing.T) {
	const id = "0b5e6c1e-7f0a-4c55-9d3b-2a61f0c4e8aa"
	dir := writeFolder(t, map[string]string{
		"10.json": "not JSON\r\n", "2.json": "\ufeff{\"body\": 2}", "3.json": "{\"body\": 2}", id + ".json": "[1,\n2]\n", ".DS_Store": "\x00",
	})
	var bodies []string
	messages := collect(t, must(Open(t.Context(), nil, dir, Options{})))
	for _, m := range messages {
		bodies = append(bodies, m.Body)
	}
	if diff := cmp.Diff([]string{`{"body": 2}`, `{"body": 2}`, "not JSON\r\n", "[1,\n2]\n"}, bodies); diff != "" {
		t.Fatal(diff)
	}
	if messages[1].ID != messages[0].ID+"-2" || !strings.HasPrefix(messages[2].ID, "file-") || messages[3].ID != id {
		t.Errorf("IDs %s, %s, %s, %s", messages[0].ID, messages[1].ID, messages[2].ID, messages[3].ID)
	}
}

func TestAFolderOfDumpsGivesTheirMessages(t *testing.T) {
	dir := writeFolder(t, map[string]string{
		"a.json": `{"Messages":[{"MessageId":"1","Body":"one"},{"MessageId":"2","Body":"two"}]}`, "b.json": `{"MessageId":"2","Body":"two"}`,
	})
	if got := collect(t, must(Open(t.Context(), nil, dir, Options{}))); len(got) != 2 || got[1].Body != "two" {
		t.Errorf("%+v", got)
	}
}

func TestAStrayFolderIsRefused(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"not of one kind":     {"a.json": "{}", "notes.txt": "x"},
		"is not a file":       {"a.json": "{}", "b.json/c.json": "{}"},
		"is empty":            {"a.json": "{}", "b.json": "\n"},
		"not UTF-8":           {"a.json": "caf\xe9"},
		"larger than":         {"a.json": strings.Repeat("x", maxBodyBytes+1)},
		"is a bare body":      {"a.json": `{"MessageId":"1","Body":"x"}`, "b.json": "{}"},
		"no archive segments": {"inner/a.json": "{}"},
	} {
		if _, err := Open(t.Context(), nil, writeFolder(t, files), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestBinaryValuesAsNodeWritesThem(t *testing.T) {
	for text, want := range map[string]string{
		`"AP8Q"`: "\x00\xff\x10", `{"type":"Buffer","data":[0,255,16]}`: "\x00\xff\x10", `[0, 255, 16]`: "\x00\xff\x10",
		`{"0":97,"1":98,"10":107,"2":99,"3":100,"4":101,"5":102,"6":103,"7":104,"8":105,"9":106}`: "abcdefghijk",
		`{"0":1,"2":3}`: "", `{"0":1,"0":2}`: "", `[256]`: "", `[-1]`: "", `[1.5]`: "", `["1"]`: "", `{}`: "", `{"type":"Buffer"}`: "", `"!"`: "", `null`: "",
	} {
		if got, ok := bytesOf(gjson.Parse(text)); ok != (want != "") || (ok && string(got) != want) {
			t.Errorf("%s: %q, %v", text, got, ok)
		}
	}
}
