package idempotency

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"

	"github.com/undlq/undlq/internal/statedir"
)

// Rows are kept in the order of their first write, apart from the index of
// their random keys, so that a message's later writes touch pages that are hot.
const schema = `
CREATE TABLE IF NOT EXISTS rows (key BLOB NOT NULL UNIQUE, version INTEGER NOT NULL, tag INTEGER, expires INTEGER, data TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS rows_by_tag ON rows (tag) WHERE tag IS NOT NULL;
CREATE TABLE IF NOT EXISTS pruned (at INTEGER NOT NULL);
PRAGMA user_version = 1;`

const settings = `
PRAGMA synchronous = FULL;
PRAGMA cache_size = -16384;
PRAGMA wal_autocheckpoint = 16384;`

// sqliteStore has one connection and one goroutine, which commits together all
// the jobs that are waiting: an fsync is too slow to have one for each batch.
type sqliteStore struct {
	path       string
	journal    string
	db         *sql.DB
	conn       *sql.Conn
	statements statements

	jobs    chan *job
	stopped chan struct{}
}

type job struct {
	writes bool
	work   func(ctx context.Context) error
	done   chan error
}

func openSQLite(ctx context.Context, path string, readOnly bool) (store, error) {
	return openSQLiteOn(ctx, path, readOnly, statedir.OnNetwork)
}

func openSQLiteOn(ctx context.Context, path string, readOnly bool, onNetwork func(path string) bool) (store, error) {
	s := &sqliteStore{path: path, journal: "WAL", jobs: make(chan *job, 1024), stopped: make(chan struct{})}
	if _, err := os.Stat(path); readOnly && errors.Is(err, fs.ErrNotExist) {
		path = ":memory:"
	} else if err := createPrivate(path); err != nil {
		return nil, err
	}
	// WAL shares memory, so two machines with one home folder would not see each other's claims.
	if onNetwork(s.path) {
		s.journal = "TRUNCATE"
	}
	db, err := sql.Open("sqlite", fileURI(path))
	if err != nil {
		return nil, s.explain(err)
	}
	s.db = db
	// Switching a new file to WAL does not wait for another process, whatever the busy timeout.
	for attempt := 1; ; attempt++ {
		if err = s.connect(context.WithoutCancel(ctx)); code(err) != sqlitecodes.SQLITE_BUSY || attempt == 50 {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	if err != nil {
		return nil, errors.Join(s.explain(err), s.disconnect())
	}
	go s.serve()
	return s, nil
}

// createPrivate sets the mode, which SQLite then gives to its side files too.
func createPrivate(path string) error {
	if err := statedir.Make(filepath.Dir(path)); err != nil {
		return err
	}
	// Closing a file drops all of this process's locks on it, so one that exists is left alone.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return statedir.Explain(err)
	}
	return statedir.Explain(file.Close())
}

// fileURI keeps a "?" in the path from being read as the start of options.
func fileURI(path string) string {
	return "file:" + strings.NewReplacer("%", "%25", "?", "%3f", "#", "%23").Replace(filepath.ToSlash(path))
}

var errNewer = errors.New("it was written by a newer release of undlq; upgrade undlq")

func (s *sqliteStore) connect(ctx context.Context) (err error) {
	if s.conn == nil {
		if s.conn, err = s.db.Conn(ctx); err != nil {
			return err
		}
	}
	if _, err := s.conn.ExecContext(ctx, "PRAGMA busy_timeout = 30000"); err != nil {
		return err
	}
	var version int
	if err := s.conn.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > formatVersion {
		return errNewer
	}
	if _, err := s.conn.ExecContext(ctx, "PRAGMA journal_mode = "+s.journal+";"+settings); err != nil {
		return err
	}
	if version == 0 {
		if err := s.transact(ctx, true, func() error { _, err := s.conn.ExecContext(ctx, schema); return err }); err != nil {
			return err
		}
	}
	return s.conn.Raw(func(conn any) error { return s.statements.prepare(conn.(driver.Conn)) })
}

func (s *sqliteStore) serve() {
	defer close(s.stopped)
	ctx := context.Background()
	for first := range s.jobs {
		group, writes := []*job{first}, first.writes
		for range len(s.jobs) {
			next := <-s.jobs
			group, writes = append(group, next), writes || next.writes
		}
		err := s.explain(s.transact(ctx, writes, func() error {
			for _, j := range group {
				if err := j.work(ctx); err != nil {
					return err
				}
			}
			return nil
		}))
		for _, j := range group {
			j.done <- err
		}
	}
}

func (s *sqliteStore) transact(ctx context.Context, writes bool, work func() error) error {
	begin := "BEGIN"
	if writes {
		begin = "BEGIN IMMEDIATE"
	}
	if _, err := s.conn.ExecContext(ctx, begin); err != nil {
		return err
	}
	err := work()
	if err == nil {
		_, err = s.conn.ExecContext(ctx, "COMMIT")
	}
	if err != nil {
		_, _ = s.conn.ExecContext(ctx, "ROLLBACK") // It fails where SQLite has rolled back by itself.
	}
	return err
}

// do ignores cancellation: its caller must learn whether the write was made.
func (s *sqliteStore) do(writes bool, work func(ctx context.Context) error) error {
	j := &job{writes: writes, work: work, done: make(chan error, 1)}
	s.jobs <- j
	return <-j.done
}

func (s *sqliteStore) get(_ context.Context, keys []rowKey) ([]row, error) {
	rows := make([]row, len(keys))
	return rows, s.do(false, func(ctx context.Context) error {
		return s.conn.Raw(func(any) error { return s.statements.read(ctx, keys, rows) })
	})
}

func (s *sqliteStore) put(_ context.Context, rows []row) ([]bool, error) {
	written := make([]bool, len(rows))
	return written, s.do(true, func(ctx context.Context) error {
		return s.conn.Raw(func(any) error { return s.statements.write(ctx, rows, written) })
	})
}

func (s *sqliteStore) tagged(_ context.Context, tag int64) (keys []rowKey, err error) {
	err = s.do(false, func(ctx context.Context) (err error) {
		found, err := s.conn.QueryContext(ctx, "SELECT key FROM rows WHERE tag = ? AND length(key) = 16", tag)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, found.Close()) }()
		for found.Next() {
			var key []byte
			if err := found.Scan(&key); err != nil {
				return err
			}
			keys = append(keys, rowKey(key))
		}
		return found.Err()
	})
	return keys, err
}

// prune reads the whole table, so it does that at most once a day.
func (s *sqliteStore) prune(context.Context) error {
	return s.do(true, func(ctx context.Context) error {
		now := time.Now()
		var last sql.NullInt64
		if err := s.conn.QueryRowContext(ctx, "SELECT max(at) FROM pruned").Scan(&last); err != nil {
			return err
		}
		if last.Valid && now.Sub(time.Unix(last.Int64, 0)) < 24*time.Hour {
			return nil
		}
		_, err := s.conn.ExecContext(ctx, fmt.Sprintf(
			"DELETE FROM rows WHERE expires < %[1]d; DELETE FROM pruned; INSERT INTO pruned VALUES (%[1]d)", now.Unix()))
		return err
	})
}

func (s *sqliteStore) close() error {
	close(s.jobs)
	<-s.stopped
	return s.explain(s.disconnect())
}

func (s *sqliteStore) disconnect() error {
	if s.conn == nil {
		return s.db.Close()
	}
	return errors.Join(s.conn.Raw(func(any) error { return s.statements.close() }), s.conn.Close(), s.db.Close())
}

// code is SQLite's primary result code, or zero.
func code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func (s *sqliteStore) explain(err error) error {
	switch code(err) {
	case sqlitecodes.SQLITE_CORRUPT, sqlitecodes.SQLITE_NOTADB, sqlitecodes.SQLITE_ERROR:
		return fmt.Errorf("the ledger %s is damaged (%w); restore it from a backup, or move it aside and accept that what it recorded as sent may be sent again", s.path, err)
	case sqlitecodes.SQLITE_FULL, sqlitecodes.SQLITE_IOERR, sqlitecodes.SQLITE_READONLY, sqlitecodes.SQLITE_CANTOPEN, sqlitecodes.SQLITE_PERM:
		return statedir.Explain(fmt.Errorf("ledger %s: %w", s.path, err))
	}
	if err != nil {
		return fmt.Errorf("the ledger %s cannot be used: %w", s.path, err)
	}
	return nil
}
