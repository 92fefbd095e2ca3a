package scan

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/undlq/undlq/dlq/internal/origin"
)

// contextMessages of the snapshot are joined along with later ones, since a few messages cannot show which values many share.
const contextMessages = 200

// logOptions are what a scan was told about its logs, kept so that a run can read the same ones.
type logOptions struct {
	Logs []string `json:"logs,omitempty"`
	Join []string `json:"join,omitempty"`
}

// newLogOptions leaves out standard input, which cannot be read twice.
func newLogOptions(names, join []string) logOptions {
	options := logOptions{Join: join}
	for _, name := range names {
		if path, err := filepath.Abs(name); err == nil && name != "-" && isLogFile(name) {
			name = path
		}
		if name != "-" {
			options.Logs = append(options.Logs, name)
		}
	}
	return options
}

// NamedLogs returns the logs that the scan was given, less any file that is gone by now.
func (s *Snapshot) NamedLogs() []string {
	return slices.DeleteFunc(slices.Clone(s.logOptions.Logs), func(name string) bool { return checkLogSources([]string{name}) != nil })
}

// Join returns the expressions that the scan was given to join logs on.
func (s *Snapshot) Join() []string { return s.logOptions.Join }

// CouldNotSee reports whether a message may have been hidden from the scan. The snapshot may be nil.
func (s *Snapshot) CouldNotSee(letter *origin.Letter) bool {
	if s == nil || s.Complete || s.Stored {
		return false
	}
	_, seen := s.Find(letter.Message.ID)
	return !seen
}

// ReadLogged makes CauseOf take in what the logs say of these letters, until ForgetLogged.
func (s *Snapshot) ReadLogged(ctx context.Context, reader *LogReader, letters []*origin.Letter) error {
	all := slices.Clone(letters)
	for i := range min(len(s.rows), contextMessages) {
		if letter, err := s.letter(i); err == nil { // Its messages may have been pruned, or never saved.
			all = append(all, letter)
		}
	}
	logged, searches, err := reader.Read(ctx, all)
	if err != nil {
		return err
	}
	for _, search := range searches {
		if search.Incomplete != "" {
			s.ws.Warnf("%s was not read in full (%s), so some messages may not get their cause", search.Source, search.Incomplete)
		}
	}
	for i, letter := range letters {
		s.logged.Store(letter, logged[i])
	}
	return nil
}

// ForgetLogged frees what ReadLogged kept.
func (s *Snapshot) ForgetLogged(letters []*origin.Letter) {
	for _, letter := range letters {
		s.logged.Delete(letter)
	}
}

func (s *Snapshot) loggedOf(letter *origin.Letter) (logged Logged) {
	if s != nil {
		kept, _ := s.logged.Load(letter)
		logged, _ = kept.(Logged)
	}
	return logged
}
