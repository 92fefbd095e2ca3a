//go:build !linux && !darwin

package statedir

import (
	"path/filepath"
	"strings"
)

// OnNetwork reports whether a file is on a Windows share that is named by its UNC path.
func OnNetwork(path string) bool { return strings.HasPrefix(filepath.VolumeName(path), `\\`) }
