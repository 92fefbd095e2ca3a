package archive

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const ordersDLQ = "arn:aws:sqs:us-east-1:123456789012:orders-dlq"

func letters(n int) []*Message {
	messages := make([]*Message, n)
	for i := range messages {
		messages[i] = &Message{
			ID: fmt.Sprint("id-", i), Body: fmt.Sprintf(`{"orderId":"ord-%d","amount":10.10}`, i),
			Attributes: map[string]string{"SentTimestamp": "1798168440000"}, Meta: Meta{Version: 1, Queue: ordersDLQ},
		}
	}
	return messages
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inFolder(t testing.TB, place string) *Archive {
	t.Helper()
	return must(Open(t.Context(), Options{Place: place}))(t)
}

func readAll(ctx context.Context, a *Archive) (messages []*Message, err error) {
	for m, err := range a.Messages(ctx) {
		if err != nil {
			return messages, err
		}
		messages = append(messages, m)
	}
	return messages, nil
}

func wantMessages(t *testing.T, a *Archive, want []*Message) {
	t.Helper()
	if diff := cmp.Diff(want, must(readAll(t.Context(), a))(t)); diff != "" {
		t.Errorf("%s differs (-want +got):\n%s", a.Place(), diff)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, want one with %q", err, part)
		}
	}
}

func filesUnder(t *testing.T, root string) (files []string) {
	t.Helper()
	check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func zipped(t *testing.T, text string) []byte {
	t.Helper()
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	must(io.WriteString(zip, text))(t)
	check(t, zip.Close())
	return out.Bytes()
}

func TestASegmentIsPrivateGzippedJSONLinesUnderItsPartition(t *testing.T) {
	root := filepath.Join(t.TempDir(), "new", "archive")
	a := inFolder(t, root)
	check(t, a.Probe(t.Context()))
	segment := must(a.Write(t.Context(), letters(3)))(t)
	if files := filesUnder(t, root); len(files) != 1 || files[0] != segment {
		t.Fatalf("files = %v, want only %s", files, segment)
	}
	if !regexp.MustCompile(`/archive/queue=orders-dlq/date=\d{4}-\d\d-\d\d/[^/]+\.jsonl\.gz$`).MatchString(filepath.ToSlash(segment)) {
		t.Errorf("segment = %s", segment)
	}
	for path, want := range map[string]fs.FileMode{segment: 0o600, filepath.Dir(segment): 0o700, root: 0o700, filepath.Dir(root): 0o700} {
		if mode := must(os.Stat(path))(t).Mode().Perm(); mode != want && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %o, want %o", path, mode, want)
		}
	}
	text := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(segment))(t))))(t)))(t)
	want := `{"MessageId":"id-0","Body":"{\"orderId\":\"ord-0\",\"amount\":10.10}","Attributes":{"SentTimestamp":"1798168440000"},"undlq":{"version":1,"queue":"` + ordersDLQ + `"}}` + "\n"
	if !bytes.HasPrefix(text, []byte(want)) || bytes.Count(text, []byte("\n")) != 3 {
		t.Errorf("the segment holds\n%s", text)
	}
}

func TestReadsAFolderAPartitionOrOneSegmentInTheOrderWritten(t *testing.T) {
	a, all := inFolder(t, t.TempDir()), letters(2*readAhead+3)
	var segment string
	for i := range all {
		segment = must(a.Write(t.Context(), all[i:i+1]))(t)
	}
	wantMessages(t, a, all)
	wantMessages(t, inFolder(t, filepath.Join(a.Place(), "queue=orders-dlq")), all)
	wantMessages(t, inFolder(t, segment), all[len(all)-1:])
	for range a.Messages(t.Context()) {
		break
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := readAll(stopped, a); !errors.Is(err, context.Canceled) {
		t.Errorf("a stopped read ended with %v", err)
	}
}

func TestReadersNeverSeeAPartialSegment(t *testing.T) {
	a, batch := inFolder(t, t.TempDir()), letters(50)
	must(a.Write(t.Context(), batch))(t)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 4 {
				_, err := a.Write(t.Context(), batch)
				got, readErr := readAll(t.Context(), a)
				if err != nil || readErr != nil || len(got)%len(batch) != 0 {
					t.Errorf("write: %v; read %d messages: %v", err, len(got), readErr)
				}
			}
		})
	}
	writers.Wait()
	if n := len(filesUnder(t, a.Place())); n != 17 {
		t.Errorf("%d files, want 17 segments", n)
	}
}

func TestAFileIsNeverOverwritten(t *testing.T) {
	a := inFolder(t, t.TempDir())
	check(t, a.put(t.Context(), "name", []byte("first")))
	wantError(t, a.put(t.Context(), "name", []byte("second")), "already exists with different")
	if data := must(os.ReadFile(filepath.Join(a.Place(), "name")))(t); string(data) != "first" {
		t.Errorf("the file holds %q", data)
	}
}

func TestAnyQueueNameMakesOneHarmlessPathElement(t *testing.T) {
	harmless, seen := regexp.MustCompile(`^queue=[\w.-]{0,119}[\w-]/date=[\d-]{10}/[\w-]+\.jsonl\.gz$`), map[string]bool{}
	for _, queue := range []string{
		"", "..", "../../etc", `..\..\x`, "a/b", "a b?c#d%2f", "con.", "\x1b[2J\n", "日本語", "\xff", "x.fifo",
		strings.Repeat("a", 300), strings.Repeat("a", 301), "arn:aws:sqs:us-east-1:1:..:..",
	} {
		name := segmentName(queue, time.Now())
		if !harmless.MatchString(name) || strings.Contains(name, "..") || seen[partition(queue)] {
			t.Errorf("queue %q gives %q", queue, name)
		}
		seen[partition(queue)] = true
		a, messages := inFolder(t, t.TempDir()), letters(1)
		messages[0].Meta.Queue = strings.ToValidUTF8(queue, "?")
		must(a.Write(t.Context(), messages))(t)
		wantMessages(t, a, messages)
	}
	if got := partition(ordersDLQ + ".fifo"); got != "orders-dlq.fifo" {
		t.Errorf("a real name became %q", got)
	}
}

func TestEveryCutAndFlippedBitIsAnErrorOrHarmless(t *testing.T) {
	want := letters(5)
	whole := must(encodeSegment(want))(t)
	path := filepath.Join(t.TempDir(), "segment.jsonl.gz")
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1 << (i % 8)
		for _, data := range [][]byte{whole[:i], flipped} {
			check(t, os.WriteFile(path, data, 0o600))
			got, err := readAll(t.Context(), inFolder(t, path))
			// Some bits of a gzip stream, such as its time, carry nothing.
			if err == nil && len(data) == len(whole) && cmp.Equal(got, want) {
				continue
			}
			if wantError(t, err, path, "damaged"); len(got) > 0 {
				t.Fatalf("damage at byte %d yielded %d messages", i, len(got))
			}
		}
	}
}

func TestABadLineIsNamedByItsSegmentAndNumber(t *testing.T) {
	good := string(must(Marshal(letters(1)[0]))(t)) + "\r\n\n"
	for bad, want := range map[string]string{
		good[:40]:                                 "not an archive line",
		`{"MessageId":"a","Body":"b"}`:            "no undlq.version",
		`{"MessageId":"a","undlq":{"version":1}}`: "needs MessageId and Body",
		`{"Body":["new"],"undlq":{"version":2}}`:  "upgrade undlq",
		strings.Replace(good, "ord-0", "\xe9", 1): "not UTF-8",
		strings.Replace(good, `n":1`, `n":2`, 1):  "archive format 2",
		strings.Replace(good, `"id-0"`, `7`, 1):   "not an archive line",
		strings.TrimSpace(good) + good:            "not an archive line",
	} {
		path := filepath.Join(t.TempDir(), "segment.jsonl.gz")
		check(t, os.WriteFile(path, zipped(t, good+bad), 0o600))
		_, err := readAll(t.Context(), inFolder(t, filepath.Dir(path)))
		wantError(t, err, path+": line 3: ", want)
	}
}

func TestStrayFilesAreSkippedAndUnzippedSegmentsAreNot(t *testing.T) {
	a, all := inFolder(t, t.TempDir()), letters(2)
	day := filepath.Dir(must(a.Write(t.Context(), all[:1]))(t))
	for _, stray := range []string{".partial-1", "._fork.jsonl.gz", "_undlq-probe-x", "notes.txt", "../../other.jsonl"} {
		check(t, os.WriteFile(filepath.Join(day, stray), []byte("junk"), 0o600))
	}
	check(t, os.WriteFile(filepath.Join(day, "unzipped.jsonl"), must(Marshal(all[1]))(t), 0o600))
	wantMessages(t, a, all)
}

func TestBadPlacesAndBatchesAreRefused(t *testing.T) {
	for _, place := range []string{"", " ", "s3://", "s3:///prefix", "s3://a b/c", "s3:/bucket", "gs://bucket", "arn:aws:s3:::bucket"} {
		_, err := Open(t.Context(), Options{Place: place})
		wantError(t, err, "s3://BUCKET/PREFIX")
	}
	dir := t.TempDir()
	if _, err := readAll(t.Context(), inFolder(t, dir)); !errors.Is(err, ErrEmpty) {
		t.Errorf("an empty folder gave %v", err)
	}
	if _, err := readAll(t.Context(), inFolder(t, filepath.Join(dir, "absent"))); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder gave %v", err)
	}
	file := filepath.Join(dir, "file")
	check(t, os.WriteFile(file, nil, 0o600))
	wantError(t, inFolder(t, filepath.Join(file, "below")).Probe(t.Context()), file+" is a file")
	wantError(t, inFolder(t, filepath.Join(dir, "out.jsonl.gz")).Probe(t.Context()), "names a segment")

	mixed := letters(2)
	mixed[1].Meta.Queue += "2"
	_, err := inFolder(t, dir).Write(t.Context(), mixed)
	wantError(t, err, "one queue's messages")
}

func TestATildeIsTheHomeFolder(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	if got := inFolder(t, "~/dlq").Place(); got != filepath.Join(home, "dlq") {
		t.Errorf("place = %s", got)
	}
}

func TestOpensAVersion1Archive(t *testing.T) {
	meta := Meta{
		Version: 1, Queue: ordersDLQ, Origin: "sqs", Cause: "3fa9c1", CauseTitle: "KeyError: 'amount'", Run: "20261225-031400-k3xq", Incident: "INC-1",
		Reason: "archived", Who: "arn:aws:sts::123456789012:assumed-role/oncall/session", When: time.Date(2026, 12, 25, 3, 14, 0, 0, time.UTC),
	}
	kept := meta
	kept.Kept, kept.Payload = true, []byte("large")
	wantMessages(t, inFolder(t, "testdata/v1"), []*Message{
		{
			ID: "m-1", Body: `{"id":9007199254745019,"price":10.10}`, Meta: meta,
			Attributes: map[string]string{"SentTimestamp": "1798168440000", "AWSTraceHeader": "Root=1-5759e988-bd862e3fe1be46a994272793"},
			MessageAttributes: map[string]Attribute{
				"retries": {DataType: "Number.int", StringValue: "3"}, "blob": {DataType: "Binary", BinaryValue: []byte{0x00, 0xff}},
			},
		},
		{ID: "m-2", Body: "caf\xe9", Meta: kept},
	})
}

func benchmarkLetters(b *testing.B) []*Message {
	messages := letters(1000)
	for i, m := range messages {
		items := make([]map[string]any, 18)
		for n := range items {
			items[n] = map[string]any{"sku": randomWord(), "quantity": n, "price": float64(i*n) / 100}
		}
		m.Body = string(must(json.Marshal(items))(b))
		m.Attributes = map[string]string{"SentTimestamp": "1798168440000", "ApproximateReceiveCount": "4", "SenderId": randomWord(), "DeadLetterQueueSourceArn": ordersDLQ}
		m.Meta.When, m.Meta.Run, m.Meta.Who = time.Now(), "20261225-031400-k3xq", "oncall"
	}
	return messages
}

func BenchmarkWrite1000(b *testing.B) {
	a, messages := inFolder(b, b.TempDir()), benchmarkLetters(b)
	for b.Loop() {
		must(a.Write(b.Context(), messages))(b)
	}
}

func BenchmarkRead1000(b *testing.B) {
	a := inFolder(b, b.TempDir())
	must(a.Write(b.Context(), benchmarkLetters(b)))(b)
	for b.Loop() {
		must(readAll(b.Context(), a))(b)
	}
}
