package idempotency

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
)

// statements are the three that every message costs. They go to the driver
// directly, as database/sql's bookkeeping for a row costs about as much as the row.
type statements struct{ selectRow, insertRow, updateRow statement }

type statement interface {
	io.Closer
	driver.StmtExecContext
	driver.StmtQueryContext
}

func (s *statements) prepare(conn driver.Conn) error {
	for target, text := range map[*statement]string{
		&s.selectRow: "SELECT version, data FROM rows WHERE key = ?",
		&s.insertRow: "INSERT OR IGNORE INTO rows (tag, expires, data, key, version) VALUES (?, ?, ?, ?, ? + 1)",
		&s.updateRow: "UPDATE OR IGNORE rows SET version = version + 1, tag = ?, expires = ?, data = ? WHERE key = ? AND version = ?",
	} {
		prepared, err := conn.Prepare(text)
		if err != nil {
			return err
		}
		*target = prepared.(statement)
	}
	return nil
}

func (s *statements) close() error {
	var errs []error
	for _, prepared := range []statement{s.selectRow, s.insertRow, s.updateRow} {
		if prepared != nil {
			errs = append(errs, prepared.Close())
		}
	}
	return errors.Join(errs...)
}

func (s *statements) read(ctx context.Context, keys []rowKey, into []row) error {
	args, columns := []driver.NamedValue{{Ordinal: 1}}, make([]driver.Value, 2)
	for i := range keys {
		args[0].Value = keys[i][:]
		found, err := s.selectRow.QueryContext(ctx, args)
		if err != nil {
			return err
		}
		if err = found.Next(columns); err == nil {
			version, isNumber := columns[0].(int64)
			data, isText := columns[1].(string)
			if into[i] = (row{version: version, data: []byte(data)}); !isNumber || !isText {
				err = fmt.Errorf("it is damaged: a row holds %T and %T", columns[0], columns[1])
			}
		} else if errors.Is(err, io.EOF) {
			err = nil
		}
		if err := errors.Join(err, found.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (s *statements) write(ctx context.Context, rows []row, written []bool) error {
	args := []driver.NamedValue{{Ordinal: 1}, {Ordinal: 2}, {Ordinal: 3}, {Ordinal: 4}, {Ordinal: 5}}
	for i := range rows {
		r, prepared := &rows[i], s.updateRow
		if r.version == 0 {
			prepared = s.insertRow
		}
		args[0].Value, args[1].Value, args[2].Value, args[3].Value, args[4].Value = nil, nil, string(r.data), r.key[:], r.version
		if r.tag != 0 {
			args[0].Value = r.tag
		}
		if !r.expires.IsZero() {
			args[1].Value = r.expires.Unix()
		}
		result, err := prepared.ExecContext(ctx, args)
		if err != nil {
			return err
		}
		affected, err := result.RowsAffected()
		if err != nil {
			return err
		}
		written[i] = affected == 1
	}
	return nil
}
