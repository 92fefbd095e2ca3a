package stored

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/internal/message"
)

func TestIsStored(t *testing.T) {
	for want, sources := range map[bool][]string{
		true:  {"-", "s3://b/p", "./orders", "dir/", ".", `C:\dump`, "a.json", "A.JSONL", "a.jsonl.gz", "a.ndjson", "file://a"},
		false: {"orders", "orders.fifo", deadLetters, "arn:aws:events:r:1:event-bus/a.json", "https://sqs.example/1/q", "http://localhost:4566/1/q"},
	} {
		for _, source := range sources {
			if IsStored(source) != want {
				t.Errorf("%s: want %v", source, want)
			}
		}
	}
}

func archived(queue, id string) *message.Message {
	return &message.Message{ID: id, Body: "body of " + id, Meta: message.Meta{Version: message.FormatVersion, Queue: queue}}
}

func writeArchive(t *testing.T, segments ...[]*message.Message) (dir, lastSegment string) {
	dir = t.TempDir()
	a := must(archive.Open(t.Context(), archive.Options{Place: dir}))
	for _, segment := range segments {
		lastSegment = must(a.Write(t.Context(), segment))
	}
	return dir, lastSegment
}

func TestArchiveGivesEachMessageOnce(t *testing.T) {
	copied, removed, elsewhere := archived(deadLetters, "1"), archived(deadLetters, "1"), archived(deadLetters+"2", "1")
	copied.Meta.Kept = true
	removed.Meta.When, removed.Meta.Reason = time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), "poison"
	elsewhere.Body, elsewhere.Meta.Payload = "not UTF-8 \xff", []byte{0, 1}
	dir, segment := writeArchive(t, []*message.Message{copied}, []*message.Message{removed, copied}, []*message.Message{elsewhere})

	set := must(Open(t.Context(), nil, dir, Options{}))
	for range 2 {
		got := collect(t, set)
		slices.SortFunc(got, func(a, b *message.Message) int { return strings.Compare(a.Meta.Queue, b.Meta.Queue) })
		if diff := cmp.Diff([]*message.Message{removed, elsewhere}, got); diff != "" {
			t.Error(diff)
		}
	}
	if !set.IsArchive() || !slices.Equal(set.Queues(), []string{deadLetters, deadLetters + "2"}) {
		t.Errorf("archive %v of %v", set.IsArchive(), set.Queues())
	}
	set = must(Open(t.Context(), nil, segment, Options{}))
	if diff := cmp.Diff([]*message.Message{elsewhere}, collect(t, set)); diff != "" || !set.IsArchive() {
		t.Errorf("one segment: %s", diff)
	}
}

func TestMissingSources(t *testing.T) {
	dir := t.TempDir()
	for source, want := range map[string]error{dir: archive.ErrEmpty, filepath.Join(dir, "gone.json"): fs.ErrNotExist} {
		if _, err := Open(t.Context(), nil, source, Options{}); !errors.Is(err, want) || !strings.Contains(err.Error(), source) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestSpilledSourceKeepsOrderAndLeavesNothing(t *testing.T) {
	var standard, fifo, repeated []*message.Message
	for i := range 1500 {
		m := archived(deadLetters+".fifo", "f"+strconv.Itoa(i))
		// The numbers outgrow 64 bits, and their order as text is wrong.
		m.Attributes = map[string]string{"MessageGroupId": strconv.Itoa(i % 7), "SequenceNumber": strconv.Itoa(i) + strings.Repeat("0", 20)}
		m.Body += strings.Repeat(".", 1000)
		fifo, standard = append(fifo, m), append(standard, archived(deadLetters, "s"+strconv.Itoa(i)))
		repeated = append(repeated, m, m)
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(repeated), func(i, j int) { repeated[i], repeated[j] = repeated[j], repeated[i] })
	dir, _ := writeArchive(t, repeated[:1000], standard, repeated[1000:])

	temp := filepath.Join(t.TempDir(), "tmp")
	set := must(open(t.Context(), nil, dir, newBuilder(Options{TempDir: temp}, 64)))
	if !slices.Equal(each(collect(t, set), body), each(append(standard, fifo...), body)) {
		t.Error("the messages or their order differ")
	}
	if set.records.file == nil {
		t.Fatal("nothing was spilled")
	}
	if err := errors.Join(set.Close(), set.Close()); err != nil || len(must(os.ReadDir(temp))) > 0 {
		t.Errorf("Close: %v, leaving %v", err, must(os.ReadDir(temp)))
	}
}

func TestNoRoomForTheSpool(t *testing.T) {
	big := `{"MessageId":"1","Body":"` + strings.Repeat("a", spoolBuffer) + `"}`
	_, err := Open(t.Context(), nil, "-", Options{Stdin: strings.NewReader(big), TempDir: filepath.Join("testdata", "array.json", "tmp")})
	if err == nil || !strings.HasPrefix(err.Error(), "cannot keep a temporary copy") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkOpen reads FIFO archive lines of 1 KiB in reverse order. With
// -benchtime 1000000x, heap-MiB shows that memory is flat.
func BenchmarkOpen(b *testing.B) {
	lines, writer := io.Pipe()
	go func() {
		body := strings.Repeat("x", 1024)
		for i := b.N; i > 0; i-- {
			fmt.Fprintf(writer, `{"MessageId":"m%d","Body":"%s","Attributes":{"MessageGroupId":"g","SequenceNumber":"%d"},"undlq":{"version":1}}`+"\n", i, body, i)
		}
		_ = writer.Close()
	}()
	set := must(Open(b.Context(), nil, "-", Options{Stdin: lines, TempDir: b.TempDir()}))
	next := 1
	for m, err := range set.All() {
		if err != nil || m.Sequence() != strconv.Itoa(next) {
			b.Fatalf("message %d is %v, %v", next, m, err)
		}
		next++
	}
	if err := set.Close(); err != nil || next != b.N+1 {
		b.Fatalf("read %d of %d, %v", next-1, b.N, err)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapSys)/(1<<20), "heap-MiB")
}
