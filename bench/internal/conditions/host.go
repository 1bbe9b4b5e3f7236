package conditions

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/capbench/capbench/records"
)

const (
	ticksPerSecond = 100      // how finely the kernel accounts for processor time
	kernelThread   = 0x200000 // PF_KTHREAD: not something that a user can stop
	// sampledCores bounds the files that a reading opens.
	sampledCores = 8
	// searchEvery bounds the cost of going through all processes, which a large host has thousands of.
	searchEvery = 10 * time.Second
)

// host reads the CPU's sensors and load on Linux.
type host struct {
	root       string
	proc       procfs.FS
	cores      map[int]bool // that this process, and so a leg, may run on
	coreDirs   []string
	hwmon      string
	quotaFile  string
	ownSeconds func() float64
	searched   atomic.Pointer[time.Time]
}

func openHost(root string) *host {
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return nil
	}
	self, err := proc.Self()
	if err != nil {
		return nil
	}
	h := &host{root: root, proc: proc, cores: map[int]bool{}, ownSeconds: ownSeconds}
	status, _ := self.NewStatus() // without it, every core counts
	for _, core := range status.CpusAllowedList {
		h.cores[int(core)] = true
		if len(h.coreDirs) < sampledCores {
			h.coreDirs = append(h.coreDirs, filepath.Join(root, fmt.Sprint("sys/devices/system/cpu/cpu", core)))
		}
	}
	for _, dir := range glob(root, "sys/class/hwmon/hwmon*") {
		if h.hwmon == "" && slices.Contains([]string{"coretemp", "k10temp", "zenpower", "cpu_thermal"}, text(dir, "name")) {
			h.hwmon = dir
		}
	}
	groups, _ := self.Cgroups() // a kernel may be built without them
	groups = slices.DeleteFunc(groups, func(group procfs.Cgroup) bool { return group.HierarchyID != 0 })
	for _, group := range append(groups, procfs.Cgroup{}, procfs.Cgroup{Path: "cpu"}) {
		if path := filepath.Join(root, "sys/fs/cgroup", group.Path, "cpu.stat"); h.quotaFile == "" && strings.Contains(text(path), "throttled_") {
			h.quotaFile = path
		}
	}
	return h
}

func (*host) source() string { return "linux" }

func (h *host) read() snapshot {
	s := snapshot{throttled: map[records.Throttle]float64{}}
	for _, dir := range h.coreDirs {
		// The fastest core is the likeliest to have been at work.
		if clock := number(text(dir, "cpufreq/scaling_cur_freq"), 1e3); orZero(clock) > orZero(s.ClockMHz) {
			s.ClockMHz = clock
		}
	}
	if len(h.coreDirs) > 0 {
		first := h.coreDirs[0]
		s.MaxClockMHz, s.Governor = number(text(first, "cpufreq/cpuinfo_max_freq"), 1e3), text(first, "cpufreq/scaling_governor")
		if hot := number(text(first, "thermal_throttle/package_throttle_total_time_ms"), 1e3); hot != nil {
			s.throttled[records.ThrottleThermal] = *hot
		}
	}
	if h.hwmon != "" {
		s.Celsius = number(text(h.hwmon, "temp1_input"), 1e3)
	}
	quota := text(h.quotaFile)
	if waited := cmp.Or(number(field(quota, "throttled_usec "), 1e6), number(field(quota, "throttled_time "), 1e9)); waited != nil {
		s.throttled[records.ThrottleQuota] = *waited
	}
	return s
}

// usage is running totals of processor time, in seconds.
type usage struct {
	cores             int
	busy, stolen, own float64
}

func (h *host) usage() usage {
	u := usage{own: h.ownSeconds()}
	stat, _ := h.proc.Stat() // without it, nothing seems busy
	for core, times := range stat.CPU {
		if h.cores[int(core)] || len(h.cores) == 0 {
			u.cores++
			u.busy += times.User + times.Nice + times.System
			u.stolen += times.Steal
		}
	}
	return u
}

func ownSeconds() (total float64) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var used syscall.Rusage
		_ = syscall.Getrusage(who, &used) // it fails only for a bad argument
		total += float64(used.Utime.Nano()+used.Stime.Nano()) / 1e9
	}
	return total
}

// loadSince returns nil where the kernel keeps no account, as in some sandboxes.
func (h *host) loadSince(before usage) *records.CPULoad {
	now := h.usage()
	if now.busy == 0 {
		return nil
	}
	load := &records.CPULoad{
		Cores: now.cores, OtherSeconds: wholeTicks(now.busy - before.busy - (now.own - before.own)), StolenSeconds: wholeTicks(now.stolen - before.stolen),
	}
	if average, err := h.proc.LoadAvg(); err == nil {
		load.Average = average.Load1
	}
	return load
}

func wholeTicks(seconds float64) float64 {
	return max(math.Round(seconds*ticksPerSecond), 0) / ticksPerSecond
}

// suspects names the processes that are running on our cores, if others took a good part of one. Otherwise it gives nil.
func (h *host) suspects(c *records.Conditions) []records.OtherProcess {
	if c.Load == nil || c.Load.OtherSeconds < max(c.Seconds/4, 3.0/ticksPerSecond) {
		return nil
	}
	if last := h.searched.Load(); last != nil && time.Since(*last) < searchEvery {
		return nil
	}
	h.searched.Store(new(time.Now()))
	running := map[int]int64{}
	all, _ := h.proc.AllProcs()
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && stat.State == "R" && h.cores[int(stat.Processor)] && stat.Flags&kernelThread == 0 {
			running[process.PID] = 0
		}
	}
	return namedOthers(h.root, running)
}
