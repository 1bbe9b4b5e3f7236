package testkit

import (
	"strconv"
	"syscall"

	"github.com/prometheus/procfs"
)

// IsRunning reports whether the process with an id, as a shell prints it, has yet to end. One that only waits to be
// reaped has ended.
func IsRunning(pid string) bool {
	number, err := strconv.Atoi(pid)
	if err != nil || syscall.Kill(number, 0) != nil {
		return false
	}
	process, err := procfs.NewProc(number)
	if err != nil {
		return true // there may be no /proc
	}
	stat, _ := process.Stat()
	return stat.State != "Z"
}
