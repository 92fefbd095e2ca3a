package scan

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/origin"
	"github.com/undlq/undlq/dlq/internal/shape"
)

const (
	// Traits are found for the largest causes, from messages spread evenly over each.
	maxProfiled     = 30
	profileMessages = 500
	profileBytes    = 4 << 20

	sampleBytes = 1000
)

// describe reads a few messages of each cause for its sample and traits, and then sets its hint.
func (s *Snapshot) describe(ctx context.Context) error {
	profiled := min(len(s.Causes), maxProfiled)
	profiles, signatures := make([]*shape.Profile, profiled), make([]string, profiled)
	seen, read := make([]int, len(s.Causes)), make([]int, profiled)
	for i := range profiles {
		profiles[i] = &shape.Profile{Size: s.Causes[i].Count}
	}
	anyJSON := false
	for i := range s.rows {
		at := int(s.rows[i].Cause)
		cause, first := &s.Causes[at], seen[at] == 0
		step := (cause.Count + profileMessages - 1) / profileMessages
		inProfile := at < profiled && seen[at]%step == 0 && read[at] < profileBytes
		if seen[at]++; !first && !inProfile {
			continue
		}
		letter, err := s.letter(i)
		if err == nil && first {
			cause.Title = s.titleFor(cause, letter)
			cause.Sample, err = s.sampleOf(i, letter)
		}
		if err != nil {
			return err
		}
		if anyJSON = anyJSON || letter.JSON; inProfile {
			read[at] += len(letter.Payload)
			profiles[at].Add(profileOf(letter))
		}
		if first && inProfile && letter.JSON {
			signatures[at] = shape.Of(letter.Payload)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	for i := range s.Causes {
		if i < profiled {
			setTraits(&s.Causes[i], shape.Traits(profiles, i))
		}
		s.setHint(i, anyJSON, signatures)
	}
	s.advise()
	return nil
}

func (s *Snapshot) sampleOf(i int, letter *origin.Letter) (dlqtype.Sample, error) {
	sample := dlqtype.Sample{ID: s.rows[i].ID, Payload: startOf(letter.Payload, sampleBytes)}
	for _, fact := range letter.Facts {
		if fact.Name == origin.FactS3Object {
			sample.Objects = append(sample.Objects, strings.Clone(fact.Value))
		}
	}
	note, err := s.logNote(i)
	if letter.Failure != nil && s.rows[i].Joined == 0 {
		note.Code, note.Text = letter.Failure.Code, letter.Failure.Text
	}
	sample.Error = startOf(note.unmasked(), sampleBytes)
	return sample, err
}

// startOf copies no more than limit bytes of text, and marks a cut.
func startOf(text string, limit int) string {
	if len(text) <= limit {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// profileOf leaves out the attributes that report the failure: they are the cause, not a trait of it.
func profileOf(letter *origin.Letter) (payload string, attributes map[string]string) {
	attributes = map[string]string{}
	for name, a := range letter.Attributes() {
		lower := strings.ToLower(name)
		reports := letter.Failure != nil && (a.StringValue == letter.Failure.Text ||
			strings.Contains(lower, "error") || strings.Contains(lower, "exception") || strings.Contains(lower, "fail"))
		if !reports {
			attributes[name] = origin.Text(a)
		}
	}
	for _, name := range letter.ErrorAttributes {
		delete(attributes, name)
	}
	if letter.JSON {
		payload = letter.Payload
	}
	return payload, attributes
}

func setTraits(c *dlqtype.Cause, traits []shape.Trait) {
	var parts []string
	shares := ""
	for _, t := range traits {
		c.Traits = append(c.Traits, dlqtype.Trait(t))
		// The percentages are left out when they equal those of the previous trait.
		if own := fmt.Sprintf(": %s here, %s elsewhere", shareText(t.Here), shareText(t.Elsewhere)); own != shares {
			t.Text, shares = t.Text+own, own
		}
		parts = append(parts, t.Text)
	}
	c.Apart = strings.Join(parts, "; ")
}

// shareText keeps 0% and 100% for none and all.
func shareText(share float64) string {
	percent := math.Round(share * 100)
	if share > 1e-9 && share < 1-1e-9 {
		percent = min(max(percent, 1), 99)
	}
	return fmt.Sprintf("%.0f%%", math.Abs(percent))
}
