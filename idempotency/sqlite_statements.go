package idempotency

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
)

// statements are the SQL statements that run for every message. They go to the driver
// directly, as database/sql's bookkeeping for a row costs about as much as the row.
type statements struct{ selectRow, insertRow, updateRow, updateInPlace, updateData statement }

type statement interface {
	io.Closer
	driver.StmtExecContext
	driver.StmtQueryContext
}

func (s *statements) prepare(conn driver.Conn) error {
	const update = "UPDATE OR IGNORE rows SET version = version + 1, expires = ?, data = ?"
	for target, text := range map[*statement]string{
		&s.selectRow: "SELECT version, data, rowid FROM rows WHERE key = ?",
		&s.insertRow: "INSERT OR IGNORE INTO rows (expires, data, tag, key, version) VALUES (?, ?, ?, ?, 1)",
		&s.updateRow: update + ", tag = ? WHERE key = ? AND version = ?",
		// With the rowid, updateInPlace skips the key index, and updateData the tag index
		// too. The key is compared, as a VACUUM can renumber rows.
		&s.updateInPlace: update + ", tag = ? WHERE +key = ? AND version = ? AND rowid = ?",
		&s.updateData:    update + " WHERE +key = ? AND version = ? AND rowid = ?",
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
	for _, prepared := range []statement{s.selectRow, s.insertRow, s.updateRow, s.updateInPlace, s.updateData} {
		if prepared != nil {
			errs = append(errs, prepared.Close())
		}
	}
	return errors.Join(errs...)
}

func (s *statements) read(ctx context.Context, keys []rowKey, into []row) error {
	args, columns := []driver.NamedValue{{Ordinal: 1}}, make([]driver.Value, 3)
	for i := range keys {
		args[0].Value = keys[i][:]
		found, err := s.selectRow.QueryContext(ctx, args)
		if err != nil {
			return err
		}
		if err = found.Next(columns); err == nil {
			version, isNumber := columns[0].(int64)
			data, isText := columns[1].(string)
			rowID, _ := columns[2].(int64) // A rowid is always a number.
			if into[i] = (row{version: version, data: []byte(data), rowID: rowID}); !isNumber || !isText {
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
	args := make([]driver.NamedValue, 0, 6)
	exec := func(prepared statement, values ...driver.Value) (driver.Result, error) {
		args = args[:0]
		for i, value := range values {
			args = append(args, driver.NamedValue{Ordinal: i + 1, Value: value})
		}
		return prepared.ExecContext(ctx, args)
	}
	for i := range rows {
		var (
			r            = &rows[i]
			expires, tag driver.Value
			result       driver.Result
			err          error
		)
		if !r.expires.IsZero() {
			expires = r.expires.Unix()
		}
		if r.tag != 0 {
			tag = r.tag
		}
		switch data, key := string(r.data), r.key[:]; {
		case r.version == 0:
			result, err = exec(s.insertRow, expires, data, tag, key)
		case r.rowID == 0:
			result, err = exec(s.updateRow, expires, data, tag, key, r.version)
		case r.sameTag:
			result, err = exec(s.updateData, expires, data, key, r.version, r.rowID)
		default:
			result, err = exec(s.updateInPlace, expires, data, tag, key, r.version, r.rowID)
		}
		if err != nil {
			return err
		}
		affected, err := result.RowsAffected()
		if written[i] = affected == 1; written[i] && r.version == 0 {
			r.rowID, err = result.LastInsertId()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
