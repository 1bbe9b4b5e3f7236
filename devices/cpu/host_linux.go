package cpu

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func processorName() string {
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cores, _ := proc.CPUInfo(); len(cores) > 0 && cores[0].ModelName != "" {
			return strings.TrimSpace(cores[0].ModelName)
		}
	}
	return runtime.GOARCH
}

// usableMemory is the host's memory, or the control group's limit if that is lower.
func usableMemory() (int64, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0, err
	}
	memory := int64(info.Totalram) * int64(info.Unit)
	for _, path := range []string{
		"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes",
		filepath.Join("/sys/fs/cgroup", controlGroup(), "memory.max"),
	} {
		if limit, err := strconv.ParseInt(setting(path), 10, 64); err == nil {
			memory = min(memory, limit)
		}
	}
	return memory, nil
}

// controlGroup returns this process's path in the unified hierarchy, or "".
func controlGroup() string {
	self, err := procfs.Self()
	if err != nil {
		return ""
	}
	groups, _ := self.Cgroups() // a kernel may be built without them
	for _, group := range groups {
		if group.HierarchyID == 0 {
			return group.Path
		}
	}
	return ""
}

func residentBytes() (int64, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, err
	}
	memory, err := self.Statm()
	return int64(memory.ResidentBytes()), err
}

// preferHugePages saves address translations. It is only advice, so failure does not matter.
func preferHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }

func hasHugePages() bool {
	enabled := setting("/sys/kernel/mm/transparent_hugepage/enabled")
	return enabled != "" && !strings.Contains(enabled, "[never]")
}

// setting returns the value in one of the kernel's files, or "" if there is none.
func setting(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}
