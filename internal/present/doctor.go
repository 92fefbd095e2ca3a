package present

import (
	"cmp"

	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/phrase"
)

// Severity labels a finding.
func Severity(severity doctor.Severity) Text {
	return cmp.Or(map[doctor.Severity]Tone{doctor.Error: Bad, doctor.Warning: Warn, doctor.Info: Info}[severity], Dim).S(severity.Label())
}

// Findings counts a report's findings by severity.
func Findings(report *doctor.Report) Text {
	errors, warnings := report.Count(doctor.Error), report.Count(doctor.Warning)
	return Join(", ", when(errors > 0, Bad.S(phrase.Count(errors, "error"))), when(warnings > 0, Warn.S(phrase.Count(warnings, "warning"))),
		counted(Dim, report.Count(doctor.Unchecked), "not checked"), counted(Dim, report.Count(doctor.Info), "info"))
}

// Delivery says in a word what a subscription would do with a message.
func Delivery(verdict doctor.Verdict) Text {
	return cmp.Or(map[doctor.Verdict]Tone{doctor.Delivered: Good, doctor.Blocked: Bad}[verdict], Warn).S(string(verdict))
}

// Flag names what is notable about a subscription.
func Flag(flag doctor.Flag) Text {
	return cmp.Or(map[doctor.Flag]Tone{doctor.FlagPending: Bad, doctor.FlagDeleted: Bad, doctor.FlagNoDLQ: Warn}[flag], Dim).S(string(flag))
}

// Flags lists a subscription's flags.
func Flags(row doctor.Row) (text Text) {
	for _, flag := range row.Flags {
		text = Join(" ", text, Flag(flag))
	}
	return Join(" ", text, when(row.Unchecked != "", Warn.S("not checked: "+row.Unchecked)))
}

// Census counts topics and subscriptions.
func Census(census *doctor.Census) Text {
	return Join(", ", Plain.F("%s, %s, %s flagged", phrase.Count(census.Topics, "topic"), phrase.Count(census.Subscriptions, "subscription"), phrase.Number(len(census.Flagged))),
		counted(Warn, len(census.Skipped), "not checked"))
}
