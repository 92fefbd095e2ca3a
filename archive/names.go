package archive

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/internal/awsx"
)

const (
	segmentSuffix = ".jsonl.gz"
	// maxPartition keeps a folder's name within every file system's limit. SQS's names are shorter.
	maxPartition = 120
)

// segmentCount orders the segments that this process names within one second.
var segmentCount atomic.Uint64

func segmentName(queueARN string, now time.Time) string {
	now = now.UTC()
	return fmt.Sprintf("queue=%s/date=%s/%s-%07d-%s%s", partition(queueARN), now.Format(time.DateOnly),
		now.Format("20060102T150405Z"), segmentCount.Add(1), randomWord(), segmentSuffix)
}

// probeName starts with an underscore, which Athena, Spark and Hive skip too.
func probeName() string { return "_undlq-probe-" + randomWord() }

func randomWord() string { return strings.ToLower(rand.Text()[:13]) }

// partition writes a queue's name as one harmless path element. A name from a file can be anything.
func partition(queueARN string) string {
	name := awsx.Name(queueARN)
	if name == "" {
		return "unknown"
	}
	var out strings.Builder
	for i, b := range []byte(name) {
		// Windows drops a final dot, and some proxies refuse two in a row.
		innerDot := b == '.' && i+1 < len(name) && name[i+1] != '.'
		if innerDot || b == '-' || b == '_' || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, "_%02X", b)
		}
	}
	if out.Len() > maxPartition {
		sum := sha256.Sum256([]byte(name))
		return fmt.Sprintf("%s-%x", out.String()[:maxPartition-17], sum[:8])
	}
	return out.String()
}

// isSegment also accepts a segment that someone has unzipped in place,
// since skipping it would hide its messages.
func isSegment(name string) bool {
	folder, file := path.Split(name)
	if strings.HasPrefix(file, ".") {
		return false
	}
	return strings.HasSuffix(file, segmentSuffix) ||
		strings.HasSuffix(file, ".jsonl") && strings.HasPrefix(path.Base(folder), "date=")
}
