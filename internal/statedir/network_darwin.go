package statedir

import "golang.org/x/sys/unix"

// OnNetwork reports whether a file is on a file system that other machines may mount.
func OnNetwork(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && fs.Flags&unix.MNT_LOCAL == 0
}
