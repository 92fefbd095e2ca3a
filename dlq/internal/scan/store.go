package scan

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/evidence"
	"github.com/undlq/undlq/dlq/internal/jq"
	"github.com/undlq/undlq/dlq/internal/private"
	"github.com/undlq/undlq/dlq/internal/spool"
	"github.com/undlq/undlq/dlq/internal/usage"
	"github.com/undlq/undlq/dlq/internal/workspace"
	"github.com/undlq/undlq/internal/statedir"
)

// A snapshot is a folder, snapshots/SOURCE-HASH/ID. The header is written last:
// a folder without one is a scan under way, or one that was killed.
const (
	snapshotVersion = 1

	snapshotsDir = "snapshots"
	headerFile   = "snapshot.json"
	indexFile    = "index"
	messagesFile = "messages"
	// sourceFile is written first, so that Forget can find a scan that was killed.
	sourceFile = "source"

	// indexChunk keeps gob, which buffers each value whole, from doubling the index's memory.
	indexChunk = 4096

	notSaved = "this scan is not saved, so --cause will not know its causes"
)

// header is what can be learnt of a snapshot without reading its index.
type header struct {
	Version   int           `json:"version"`
	Source    string        `json:"source"`
	Stored    bool          `json:"stored,omitempty"`
	Scope     scanScope     `json:"scope"`
	Saved     time.Time     `json:"saved"`
	Expires   time.Time     `json:"expires,omitzero"`
	Retention time.Duration `json:"retention,omitempty"`
	Logs      *logOptions   `json:"log_options,omitempty"`
	// NoText means that there is no file of messages, and that the index holds no text.
	NoText bool `json:"no_text,omitempty"`

	dir string
}

// snapshotFront starts the index. Its rows follow in chunks.
type snapshotFront struct {
	// Snapshot is the JSON of the Snapshot, without message IDs.
	Snapshot []byte
	Rules    []evidence.Rule
	Labels   []string
	Rows     int
}

func sourceDir(ws *workspace.Workspace, source string) string {
	sum := sha256.Sum256([]byte(source))
	return ws.StatePath(snapshotsDir, hex.EncodeToString(sum[:8]))
}

func (s *Snapshot) compileGroupBy() (err error) {
	if s.GroupBy == "" {
		return nil
	}
	if s.groupBy, err = jq.Compile(s.GroupBy); err != nil {
		return usage.Errorf("--group-by: %v", err)
	}
	return nil
}

// create makes the snapshot's file of messages, and its folder if it is to be saved. If the
// state folder cannot be written, it uses the temporary folder, and the snapshot is not saved.
func (s *Snapshot) create(toSave bool) (canSave bool, err error) {
	s.ID = time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
	s.noSave = s.noSave || s.ws.NoSave(s.Source)
	if toSave {
		s.dir = filepath.Join(sourceDir(s.ws, s.Source), s.ID)
		if err = statedir.Make(s.dir); err == nil {
			err = os.WriteFile(filepath.Join(s.dir, sourceFile), []byte(s.Source), 0o600)
		}
		if err == nil && !s.noSave {
			if s.file, err = spool.Create(filepath.Join(s.dir, messagesFile)); err == nil {
				return true, nil
			}
		}
		if err != nil {
			s.ws.Warnf("%s (%v)", notSaved, err)
		}
	}
	return toSave && err == nil, s.createScratch()
}

func (s *Snapshot) createScratch() (err error) {
	// The system's temporary folder is often in memory, so it comes second.
	if s.file, err = spool.CreateScratch(s.ws.StatePath("tmp")); err != nil {
		s.file, err = spool.CreateScratch("")
	}
	return statedir.Explain(err)
}

func (s *Snapshot) save() error {
	onDisk := s
	if s.noSave {
		onDisk = s.withoutText()
	}
	if err := onDisk.writeIndex(filepath.Join(s.dir, indexFile)); err != nil {
		return statedir.Explain(err)
	}
	head := header{
		Version: snapshotVersion, Source: s.Source, Stored: s.Stored, Scope: s.scope, NoText: s.noSave,
		Saved: time.Now().UTC(), Expires: s.Expires, Retention: s.retention, Logs: &s.logOptions,
	}
	// The order of saving must hold on a clock that is coarse, or was set back.
	if heads := readHeaders(filepath.Dir(s.dir)); len(heads) > 0 && !head.Saved.After(heads[0].Saved) {
		head.Saved = heads[0].Saved.Add(time.Nanosecond)
	}
	data, err := json.Marshal(head)
	if err == nil {
		err = statedir.WriteFile(filepath.Join(s.dir, headerFile), data)
	}
	if s.saved = err == nil; s.saved {
		s.noteKept()
		s.lend()
	}
	return err
}

func (s *Snapshot) writeIndex(path string) error {
	causes := s.Causes
	s.Causes = slices.Clone(causes)
	for i := range s.Causes {
		s.Causes[i].MessageIDs = nil
	}
	summary, err := json.Marshal(s)
	if s.Causes = causes; err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	encoder := gob.NewEncoder(file)
	err = encoder.Encode(snapshotFront{summary, s.rules, s.labels, len(s.rows)})
	for chunk := range slices.Chunk(s.rows, indexChunk) {
		if err == nil {
			err = encoder.Encode(chunk)
		}
	}
	return errors.Join(err, file.Close())
}

func readHeader(dir string) (header, error) {
	head := header{dir: dir}
	data, err := os.ReadFile(filepath.Join(dir, headerFile))
	if err != nil {
		return head, err
	}
	if err := json.Unmarshal(data, &head); err != nil && head.Version <= snapshotVersion {
		return head, err
	}
	return head, nil
}

// readHeaders lists the snapshots of one source, newest first. A damaged one is
// listed too, so that opening it fails, and an older snapshot is not used by mistake.
func readHeaders(sourceDir string) []header {
	entries, _ := os.ReadDir(sourceDir) // A folder that cannot be read has no snapshots.
	var heads []header
	for _, entry := range entries {
		head, err := readHeader(filepath.Join(sourceDir, entry.Name()))
		if !entry.IsDir() || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if info, err := entry.Info(); err == nil && head.Saved.IsZero() {
			head.Saved = info.ModTime()
		}
		heads = append(heads, head)
	}
	slices.SortFunc(heads, func(a, b header) int { return b.Saved.Compare(a.Saved) })
	return heads
}

func loadSnapshot(ws *workspace.Workspace, head header) (*Snapshot, error) {
	if s := borrow(ws, head); s != nil {
		return s, nil
	}
	s := &Snapshot{
		Snapshot: dlqtype.Snapshot{ID: filepath.Base(head.dir), Source: head.Source},
		ws:       ws, scope: head.Scope, retention: head.Retention, logOptions: *cmp.Or(head.Logs, &logOptions{}), dir: head.dir, saved: true,
		noSave: head.NoText, lacksText: head.NoText,
	}
	*private.Of(&s.Snapshot) = s
	if head.Version > snapshotVersion {
		return nil, fmt.Errorf("snapshot %s was written by a newer undlq (format %d; this release reads up to %d): upgrade undlq, or peek again",
			s.ID, head.Version, snapshotVersion)
	}
	if head.Version < 1 {
		return nil, fmt.Errorf("snapshot %s is damaged; `undlq peek` makes a new scan", head.dir)
	}
	err := s.readIndex()
	if err == nil {
		err = s.compileGroupBy()
	}
	if err == nil {
		if s.file, err = spool.Open(filepath.Join(s.dir, messagesFile)); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		return nil, s.unreadable(err)
	}
	s.listMessageIDs()
	s.noteKept()
	return s, nil
}

func (s *Snapshot) readIndex() error {
	file, err := os.Open(filepath.Join(s.dir, indexFile))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	decoder := gob.NewDecoder(bufio.NewReader(file))
	var front snapshotFront
	if decoder.Decode(&front) != nil || json.Unmarshal(front.Snapshot, s) != nil || front.Rows != s.Selected || front.Rows < 0 {
		return spool.ErrDamaged
	}
	s.rules, s.labels, s.rows = front.Rules, front.Labels, make([]indexRow, 0, front.Rows)
	for len(s.rows) < front.Rows {
		var chunk []indexRow
		if decoder.Decode(&chunk) != nil || slices.ContainsFunc(chunk, s.outOfBounds) {
			return spool.ErrDamaged
		}
		s.rows = append(s.rows, chunk...)
	}
	if len(s.rules) != len(s.Causes) {
		return spool.ErrDamaged
	}
	return nil
}

func (s *Snapshot) outOfBounds(row indexRow) bool {
	return min(row.Cause, row.Group) < 0 || int(row.Cause) >= len(s.Causes) || int(row.Group) >= len(s.labels)
}
