package stored

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/textfile"
)

// IsStored tells an archive, a file or standard input from a queue, by spelling alone.
func IsStored(source string) bool {
	lower := strings.ToLower(source)
	switch {
	case source == "-", inS3(source):
		return true
	case strings.HasPrefix(source, "arn:"), strings.HasPrefix(lower, "https://"), strings.HasPrefix(lower, "http://"):
		return false
	}
	return source == "." || source == ".." || strings.ContainsAny(source, `/\`) ||
		slices.Contains([]string{".json", ".jsonl", ".ndjson", ".gz"}, filepath.Ext(lower))
}

func inS3(source string) bool { return strings.HasPrefix(strings.ToLower(source), "s3://") }

// Name is what Set.Name will be, without reading the source.
func Name(source string) string {
	if source == "-" || inS3(source) {
		return strings.TrimRight(source, "/")
	}
	// The AWS CLI has taught people this prefix.
	source = strings.TrimPrefix(source, "file://")
	if absolute, err := filepath.Abs(source); err == nil {
		return absolute
	}
	return source
}

func (b *builder) readSource(ctx context.Context, clients *awsx.Clients, name string) error {
	if name == "-" {
		if b.options.Stdin == nil {
			return errors.New("there is no standard input to read; name a file")
		}
		in, stop := textfile.Interruptible(ctx, b.options.Stdin)
		defer stop()
		return b.readFile(ctx, "standard input", in)
	}
	if inS3(name) {
		return b.readArchive(ctx, archive.Options{AWS: clients.Config(), Place: name})
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w; check the path (a queue is given by its name, URL or ARN)", name, fs.ErrNotExist)
	}
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It is only read.
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return b.readFolder(ctx, name)
	}
	return b.readFile(ctx, name, file)
}

func (b *builder) readArchive(ctx context.Context, options archive.Options) error {
	opened, err := archive.Open(ctx, options)
	if err != nil {
		return err
	}
	for m, err := range opened.Messages(ctx) {
		if err == nil {
			err = b.add(m, archiveLine)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
