package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by the linker for a release. Otherwise Go's own stamp names the build.
var version string

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Date     string `json:"date,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	b := build{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, strings.Trim(info.Main.Version, "()"))
		for _, stamp := range info.Settings {
			switch stamp.Key {
			case "vcs.revision":
				b.Commit = stamp.Value[:min(len(stamp.Value), 12)]
			case "vcs.time":
				b.Date = stamp.Value
			}
		}
	}
	b.Version = cmp.Or(b.Version, "devel")
	return b
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return a.printVersion() },
	}
}

func (a *app) printVersion() error {
	b := thisBuild()
	details := slices.DeleteFunc([]string{b.Commit, b.Date, b.Go, b.Platform}, func(part string) bool { return part == "" })
	return a.emit(b, func() { a.out.linef("undlq %s (%s)", b.Version, strings.Join(details, ", ")) })
}
