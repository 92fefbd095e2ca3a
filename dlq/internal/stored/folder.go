package stored

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/internal/message"
	"github.com/undlq/undlq/internal/textfile"
)

// maxBodyBytes is SQS's limit on a message.
const maxBodyBytes = 1 << 20

// readFolder reads an archive, or else a folder with one message in each file.
func (b *builder) readFolder(ctx context.Context, folder string) error {
	notArchive := b.readArchive(ctx, archive.Options{Place: folder})
	if !errors.Is(notArchive, archive.ErrEmpty) {
		return notArchive
	}
	names, err := messageFiles(folder)
	if err != nil || len(names) == 0 {
		return cmp.Or(err, notArchive)
	}
	var dump, body string
	for _, name := range names {
		isDump, err := b.readMessageFile(ctx, filepath.Join(folder, name))
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if isDump {
			dump = name
		} else {
			body = name
		}
		if dump != "" && body != "" {
			return fmt.Errorf("%s: %s holds SQS messages, but %s is a bare body; keep the two kinds in separate folders", folder, quote(dump), quote(body))
		}
	}
	if body != "" {
		b.warnf("%s is not an archive, so each of its %d files is taken as one message's body", folder, len(names))
	}
	return nil
}

// messageFiles lists a folder's files, with 2.json before 10.json. It keeps any stray folder from passing for dead letters.
func messageFiles(folder string) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		name := strings.ToLower(e.Name())
		return name[0] == '.' || strings.HasPrefix(name, "_undlq") || name == "thumbs.db" || name == "desktop.ini"
	})
	if !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return !e.IsDir() }) {
		return nil, nil
	}
	for _, entry := range entries {
		first := entries[0].Name()
		if info, err := os.Stat(filepath.Join(folder, entry.Name())); err != nil {
			return nil, err
		} else if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%w at %s, and %s is not a file; name an archive, a file, or a folder that holds only messages", archive.ErrEmpty, folder, quote(entry.Name()))
		}
		if !strings.EqualFold(filepath.Ext(entry.Name()), filepath.Ext(first)) {
			return nil, fmt.Errorf("%w at %s, and its files are not of one kind (%s, %s); name an archive, a file, or a folder that holds only messages",
				archive.ErrEmpty, folder, quote(first), quote(entry.Name()))
		}
		names = append(names, entry.Name())
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	return names, nil
}

// readMessageFile adds one body, or the messages of a file that holds them as SQS gave them.
func (b *builder) readMessageFile(ctx context.Context, path string) (isDump bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }() // It is only read.
	data, err := io.ReadAll(io.LimitReader(file, textfile.MaxWhole))
	// A body keeps its bytes and line endings, unless the file is gzipped or has a byte-order mark.
	if err == nil && (!utf8.Valid(data) || bytes.HasPrefix(data, []byte("\ufeff"))) {
		data, err = textfile.ReadAll(bytes.NewReader(data))
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	body := string(data)
	doc := gjson.Parse(body)
	switch {
	case holdsMessages(doc):
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return true, err
		}
		return true, b.readFile(ctx, path, file)
	case strings.TrimSpace(body) == "":
		return false, fmt.Errorf("%s is empty, and a message has a body; save it again, or remove the file", path)
	case !utf8.ValidString(body) || strings.Contains(body, "\x00"):
		return false, fmt.Errorf("%s is not UTF-8 text, as a message's body must be; convert or remove the file", path)
	case len(body) > maxBodyBytes:
		return false, fmt.Errorf("%s is larger than the 1 MiB that a message can be; if it holds many messages, name the file itself", path)
	}
	m := &message.Message{ID: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), Body: body, Meta: message.Meta{Version: message.FormatVersion}}
	// Another name, such as 1.json, would be that of another message in the next dump, which the ledger would take for this one.
	if uuid.Validate(m.ID) == nil {
		return false, b.add(m, sqsMessage)
	}
	if !gjson.Valid(body) {
		doc = gjson.Result{Type: gjson.String, Str: body}
	}
	m.ID = contentID(doc)
	return false, b.add(m, barePayload)
}

func holdsMessages(doc gjson.Result) bool {
	top := readFields(doc)
	list, isBatch := top.batch(doc)
	return top.marked || (isBatch && (top.list.Exists() || readFields(list.Get("0")).marked))
}
