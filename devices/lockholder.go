package devices

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The kernel names a lock's holder only on Linux, and only inside one container. So a device's lock also has a
// signature: one line by whoever holds it.
const (
	signaturePrefix   = "capbench (pid "
	maxSignatureBytes = 400
)

// sign writes who holds a locked file, unless the file might be anything but a lock of capbench's.
func sign(file *os.File) (signed bool) {
	var stat syscall.Stat_t
	if syscall.Fstat(int(file.Fd()), &stat) != nil || stat.Nlink != 1 || !isAt(file, file.Name(), os.Lstat) || stat.Size > 0 && signature(file) == "" {
		return false
	}
	host, _ := os.Hostname()
	line := fmt.Sprintf("%s%d, user %s, on %s since %s)\n", signaturePrefix, os.Getpid(), userName(strconv.Itoa(os.Getuid())), host, time.Now().Format("Jan 2 15:04 MST"))
	if file.Truncate(0) != nil {
		return false // it is read-only
	}
	_, _ = file.WriteAt([]byte(line), 0) // the lock holds without it
	return true
}

func signature(file *os.File) string {
	text := make([]byte, maxSignatureBytes+1)
	size, _ := file.ReadAt(text, 0)
	if line, rest, _ := strings.Cut(string(text[:size]), "\n"); size <= maxSignatureBytes && rest == "" && strings.HasPrefix(line, signaturePrefix) {
		return line
	}
	return ""
}

// holderOf says who has a file locked. It names the program but not its arguments, which may hold a secret.
func holderOf(file *os.File) string {
	pid, line := lockingPID(file), signature(file)
	// A signature outlives a killed campaign, so the kernel's word comes first.
	if line != "" && (pid == "" || strings.HasPrefix(line, signaturePrefix+pid+",")) {
		return line
	}
	var stat syscall.Stat_t
	if pid == "" || syscall.Stat("/proc/"+pid, &stat) != nil {
		return "another process"
	}
	return fmt.Sprintf("%s (pid %s, user %s)", strings.TrimSpace(readText("/proc/"+pid+"/comm")), pid, userName(strconv.Itoa(int(stat.Uid))))
}

// lockingPID returns a process that has the file locked, or "" if none can be seen. procfs has no reader of locks.
func lockingPID(file *os.File) string {
	// The descriptors come first: /proc/locks names the process that took a lock, and after "flock 9" that has ended.
	for _, descriptor := range glob("/proc/[0-9]*/fd/*") {
		if holdsLock(descriptor, file, "") {
			return strings.Split(descriptor, "/")[2]
		}
	}
	// Another user's descriptors are hidden. A line is like "1: FLOCK ADVISORY WRITE 1234 08:01:5678 0 EOF".
	var stat syscall.Stat_t
	if syscall.Fstat(int(file.Fd()), &stat) != nil {
		return ""
	}
	for line := range strings.Lines(readText("/proc/locks")) {
		// The device is not compared, as btrfs and overlayfs give stat another number.
		if fields := strings.Fields(line); len(fields) > 5 && fields[1] == "FLOCK" && strings.HasSuffix(fields[5], fmt.Sprintf(":%d", stat.Ino)) && fields[4] != "0" {
			return fields[4]
		}
	}
	return ""
}

// inherited reports whether this process was started with the file already locked for it, as by "flock FILE capbench".
func inherited(file *os.File) bool {
	for _, descriptor := range glob("/proc/self/fd/*") {
		fd, _ := strconv.Atoi(filepath.Base(descriptor))
		// All that Go opens is closed on exec, so what is not came from the parent.
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err == nil && flags&unix.FD_CLOEXEC == 0 && holdsLock(descriptor, file, "WRITE") {
			return true
		}
	}
	return false
}

// holdsLock reports whether a descriptor in /proc is of the file and has a lock of the kind, or for "" of any.
func holdsLock(descriptor string, file *os.File, kind string) bool {
	// The names are compared first: stat would hang on some other file whose server is down.
	target, _ := os.Readlink(descriptor)
	own, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
	if err != nil || target != own || !isAt(file, descriptor, os.Stat) {
		return false
	}
	_, lock, _ := strings.Cut(readText(strings.Replace(descriptor, "/fd/", "/fdinfo/", 1)), "\nlock:")
	return strings.Contains(lock, "FLOCK") && strings.Contains(lock, kind)
}

func userName(uid string) string {
	if account, err := user.LookupId(uid); err == nil {
		return account.Username
	}
	return uid
}

func readText(path string) string {
	data, _ := os.ReadFile(path) // there is no /proc on macOS, and a process may end at any time
	return string(data)
}

func glob(pattern string) []string {
	paths, _ := filepath.Glob(pattern) // only a malformed pattern is an error
	return paths
}
