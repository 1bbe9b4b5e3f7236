package child

import (
	"os/exec"
	"strconv"
	"syscall"
)

// guardScript waits for its stdin to close, which the kernel does however its parent dies. Then it kills the
// process group $1, and every process that has $2 among its variables.
const guardScript = `read -r _
kill -s KILL -- "-$1"
for file in $(grep -lsF -e "$2" /proc/[0-9]*/environ); do
	file=${file%/environ}
	kill -s KILL "${file#/proc/}"
done`

// guard starts a shell that cleans up after a child if this process is killed, and so cannot. A system without a
// shell goes without.
func guard(group int, mark string) (dismiss func()) {
	cmd := exec.Command("/bin/sh", "-c", guardScript, "capbench-guard", strconv.Itoa(group), mark)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // a signal to our own group must spare it
	if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return func() {}
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
	}
}
