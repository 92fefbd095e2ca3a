package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/undlq/undlq/internal/doctor"
	"github.com/undlq/undlq/internal/present"
	"github.com/undlq/undlq/internal/safe"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [QUEUE or TOPIC]",
		Short: "Say what is wrong with a pipeline, and print the fix",
		Long: `Check a queue or topic and all that is wired to it: its consumers, its dead-letter
queue and the topics that feed it. With no argument, check the whole region.
Nothing is received or changed. The exit code is 4 if an error is found.`,
		Example: `  undlq doctor orders-dlq
  undlq doctor order-events
  undlq doctor --json | jq -r '.findings[] | select(.severity == "error") | .fix[]'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeQueues,
	}
	all := cmd.Flags().Bool("all", false, "show info findings in full, with their fixes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := a.doctor(cmd.Context(), optional(args))
		if err != nil {
			return err
		}
		a.err.status("Examining " + safe.Line(cmp.Or(optional(args), "the region")) + "…")
		report, err := d.Diagnose(cmd.Context(), optional(args))
		if err != nil {
			return err
		}
		if err := a.emit(report, func() { diagnosisView{a.out, report}.show(*all) }); err != nil || report.Count(doctor.Error) == 0 {
			return err
		}
		return exitStatus(exitUnhealthy)
	}
	return cmd
}

type diagnosisView struct {
	*stream
	report *doctor.Report
}

func (v diagnosisView) show(all bool) {
	v.verdict()
	folded := v.findings(all)
	v.path()
	v.trends()
	if len(v.report.Findings) == 0 {
		return
	}
	tally := present.Findings(v.report).String() + "."
	if folded {
		tally += " --all shows the info findings in full."
	}
	v.linef("")
	v.hang("", tally)
	// By now the first line has scrolled out of sight.
	if v.terminal && v.report.Cause != nil && len(v.report.Findings) > 3 {
		v.verdict()
	}
}

func (v diagnosisView) verdict() {
	if v.report.Cause != nil {
		v.hang(v.bold("Most likely cause: "), v.report.Verdict)
	} else {
		v.hang("", v.bold(v.report.Verdict))
	}
}

// findings reports whether it left out any detail.
func (v diagnosisView) findings(all bool) (folded bool) {
	const indent = "         "
	var previous doctor.Severity
	for i, f := range v.report.Findings {
		brief := !all && f.Severity == doctor.Info && v.report.Cause != &v.report.Findings[i]
		checks := v.checksWithSameCause(i)
		if len(checks) == 0 {
			continue
		}
		if f.Severity != previous || (!brief && f.Severity != doctor.Unchecked) {
			v.linef("")
		}
		previous = f.Severity
		v.hang(v.say(present.Severity(f.Severity))+strings.Repeat(" ", max(2, 9-len(f.Severity.Label()))), f.Summary+" "+v.dim("["+strings.Join(checks, ", ")+"]"))
		if brief || f.Severity == doctor.Unchecked {
			folded = folded || (brief && len(f.Evidence)+len(f.Advice)+len(f.Fix) > 0)
			continue
		}
		for _, line := range f.Evidence {
			v.hang(indent+"· ", line)
		}
		if f.Advice != "" {
			v.hang(indent, f.Advice)
		}
		showCommands(v.stream, indent, f.Fix)
	}
	return folded
}

// checksWithSameCause names the checks that failed for the same call as finding i, if
// that is the first of them, so that one denied permission takes one line.
func (v diagnosisView) checksWithSameCause(i int) []string {
	this := v.report.Findings[i]
	if this.Because == "" {
		return []string{this.Check}
	}
	var checks []string
	for j, other := range v.report.Findings {
		if other.Because == this.Because && j < i {
			return nil
		} else if other.Because == this.Because && !slices.Contains(checks, other.Check) {
			checks = append(checks, other.Check)
		}
	}
	return checks
}

func (v diagnosisView) path() {
	for i, line := range v.report.DrawPath() {
		if i == 0 {
			v.linef("\n%s", v.bold("Path"))
		}
		if line.Broken {
			line.Text = v.red(line.Text)
		}
		v.hang("  "+line.Branch, line.Text)
	}
}

func (v diagnosisView) trends() {
	var rows [][]string
	for _, trend := range v.report.Trends {
		rows = append(rows, []string{"  " + trend.Label, trend.Sparkline, trend.Note})
	}
	if len(rows) > 0 {
		v.linef("\n%s", v.bold("Last hour"))
		v.table([]string{"", ">", ""}, rows)
	}
}
