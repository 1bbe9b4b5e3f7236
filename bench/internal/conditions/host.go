package conditions

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/capbench/capbench/records"
)

const (
	ticksPerSecond = 100      // the unit of /proc/stat on every architecture that capbench builds for
	kernelThread   = 0x200000 // PF_KTHREAD: not something that a user can stop
	// sampledCores bounds the files that a reading opens.
	sampledCores = 8
	// searchEvery bounds the cost of going through all processes, which a large host has thousands of.
	searchEvery = 10 * time.Second
)

// host reads the CPU's sensors and load on Linux.
type host struct {
	root       string
	cores      map[int]bool // that this process, and so a leg, may run on
	coreDirs   []string
	hwmon      string
	quotaFile  string
	ownSeconds func() float64
	searched   atomic.Pointer[time.Time]
}

func openHost(root string) *host {
	if text(root, "proc/stat") == "" {
		return nil
	}
	h := &host{root: root, cores: map[int]bool{}, ownSeconds: ownSeconds}
	for span := range strings.SplitSeq(field(text(root, "proc/self/status"), "Cpus_allowed_list:"), ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(cmp.Or(to, from))
		for core := first; err == nil && core <= min(last, 1<<13); core++ {
			if h.cores[core] = true; len(h.coreDirs) < sampledCores {
				h.coreDirs = append(h.coreDirs, filepath.Join(root, "sys/devices/system/cpu/cpu"+strconv.Itoa(core)))
			}
		}
	}
	for _, dir := range glob(root, "sys/class/hwmon/hwmon*") {
		if h.hwmon == "" && slices.Contains([]string{"coretemp", "k10temp", "zenpower", "cpu_thermal"}, text(dir, "name")) {
			h.hwmon = dir
		}
	}
	for _, group := range []string{field(text(root, "proc/self/cgroup"), "0::"), "", "cpu"} {
		if path := filepath.Join(root, "sys/fs/cgroup", group, "cpu.stat"); h.quotaFile == "" && strings.Contains(text(path), "throttled_") {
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
	for line := range strings.Lines(text(h.root, "proc/stat")) {
		if !strings.HasPrefix(line, "cpu") {
			break
		}
		// cpuN user nice system idle iowait irq softirq steal
		fields := strings.Fields(line)
		if core, err := strconv.Atoi(fields[0][len("cpu"):]); err == nil && len(fields) > 8 && (h.cores[core] || len(h.cores) == 0) {
			seconds := func(i int) float64 { return orZero(number(fields[i], ticksPerSecond)) }
			u.cores, u.busy, u.stolen = u.cores+1, u.busy+seconds(1)+seconds(2)+seconds(3), u.stolen+seconds(8)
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
	average, _, _ := strings.Cut(text(h.root, "proc/loadavg"), " ")
	return &records.CPULoad{
		Cores: now.cores, Average: orZero(number(average, 1)),
		OtherSeconds: wholeTicks(now.busy - before.busy - (now.own - before.own)), StolenSeconds: wholeTicks(now.stolen - before.stolen),
	}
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
	entries, _ := os.ReadDir(filepath.Join(h.root, "proc"))
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The name may hold anything. After it come the state, then 6 fields on the flags, and 36 on the core.
		stat := text(h.root, "proc", entry.Name(), "stat")
		if fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:]); len(fields) > 36 && fields[0] == "R" {
			flags, _ := strconv.Atoi(fields[6])
			if core, _ := strconv.Atoi(fields[36]); h.cores[core] && flags&kernelThread == 0 {
				running[pid] = 0
			}
		}
	}
	return namedOthers(h.root, running)
}
