package decide

import (
	"context"
	"fmt"

	"github.com/undlq/undlq/archive"
	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/history"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/redact"
	"github.com/undlq/undlq/dlq/internal/scan"
	"github.com/undlq/undlq/internal/advice"
)

// settleNoSave follows the settings of the source, the run that is resumed, and the scan whose causes are selected.
func (j *Job) settleNoSave() {
	byCause := j.anySelection(func(s dlqtype.Selection) bool { return len(s.Causes) > 0 })
	j.NoSave = j.Workspace.NoSave(j.Plan.Source) || j.Set != nil && j.Workspace.NoSaveOf(j.Set) ||
		j.Resumed != nil && j.Resumed.Record.NoSave || byCause && j.Snapshot.NoSave()
	j.Masker = history.NewMasker(j.NoSave)
	for _, r := range j.Rules {
		// A suggested rule is named after its cause.
		if len(r.Select.Causes) > 0 {
			j.Masker.Learn(r.Name, func() string { return j.Snapshot.MaskedTitle(r.Select.Causes[0], r.Name) })
		}
	}
}

// LearnTitle tells the Masker what a cause's title repeats of its messages. The letter may be nil.
func (j *Job) LearnTitle(cause, title string, letter *origin.Letter) {
	j.Masker.Learn(title, func() string { return j.Snapshot.MaskedTitle(cause, scan.MaskValues(title, letter)) })
}

// learnValues tells the Masker what a decision's texts repeat of its message.
func (j *Job) learnValues(d Decision) {
	j.LearnTitle(d.Cause, d.CauseTitle, d.Letter)
	reason := d.Reason.Text
	if ownWords := redact.WithoutDetail(reason); !d.Done() && ownWords != reason {
		j.Masker.Learn(reason, func() string { return ownWords + scan.MaskValues(reason[len(ownWords):], d.Letter) })
	}
}

// MayArchiveTo refuses the archive in the state folder, for a run that may save no text there.
func (j *Job) MayArchiveTo(ctx context.Context, place *archive.Archive) error {
	if j.NoSave && j.archivesToStateFolder && place == j.originalsArchive {
		return fmt.Errorf("this run must archive messages, and no-save forbids the default place, the state folder; %s", advice.NameArchive.In(ctx))
	}
	return nil
}
