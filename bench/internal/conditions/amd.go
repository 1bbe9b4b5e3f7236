package conditions

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/capbench/capbench/records"
)

// amd reads what the amdgpu driver puts in sysfs.
type amd struct {
	root  string
	dir   string // the PCI device's
	hwmon string
	gpuID string // its name in the compute driver, kfd
}

func openAMD(root, address string) sensor {
	g := &amd{root: root, dir: filepath.Join(root, "sys/bus/pci/devices", strings.ToLower(address))}
	var domain, bus, slot, function int
	_, err := fmt.Sscanf(address, "%x:%x:%x.%x", &domain, &bus, &slot, &function)
	monitors := glob(g.dir, "hwmon/hwmon*")
	if err != nil || len(monitors) == 0 {
		return nil
	}
	g.hwmon = monitors[0]
	for _, node := range glob(root, "sys/class/kfd/kfd/topology/nodes/*") {
		properties := text(node, "properties")
		if field(properties, "location_id ") == strconv.Itoa(bus<<8|slot<<3|function) && field(properties, "domain ") == strconv.Itoa(domain) {
			g.gpuID = text(node, "gpu_id")
		}
	}
	return g
}

func (*amd) source() string { return "amdgpu" }

func (g *amd) read() snapshot {
	table, _ := os.ReadFile(filepath.Join(g.dir, "gpu_metrics")) // older cards have none
	s := throttlingIn(table)
	s.ClockMHz, s.MemoryClockMHz = number(text(g.hwmon, "freq1_input"), 1e6), number(text(g.hwmon, "freq2_input"), 1e6)
	s.Celsius = number(cmp.Or(text(g.hwmon, "temp2_input"), text(g.hwmon, "temp1_input")), 1e3) // the junction, or else the edge
	s.Watts = number(cmp.Or(text(g.hwmon, "power1_average"), text(g.hwmon, "power1_input")), 1e6)
	s.LimitWatts, s.Governor = number(text(g.hwmon, "power1_cap"), 1e6), text(g.dir, "power_dpm_force_performance_level")
	if g.gpuID == "" {
		return s
	}
	memory := map[int]int64{}
	for _, process := range glob(g.root, "sys/class/kfd/kfd/proc/*") {
		// A process that has opened the driver is listed for every card, but has memory only on those that it uses.
		pid, err := strconv.Atoi(filepath.Base(process))
		if used := int64(orZero(number(text(process, "vram_"+g.gpuID), 1))); err == nil && used > 0 {
			memory[pid] = used
		}
	}
	s.Others = namedOthers(g.root, memory)
	return s
}

// amdThrottlers has the bits of indep_throttle_status, from the kernel's amdgpu_smu.h. A limit on current counts as one on power.
var amdThrottlers = map[records.Throttle]uint64{records.ThrottlePower: 1<<32 - 1, records.ThrottleThermal: 0xffff << 32}

// throttlingIn reads a gpu_metrics table, whose layouts are in the kernel's kgd_pp_interface.h.
func throttlingIn(table []byte) (s snapshot) {
	if len(table) < 4 {
		return s
	}
	status := func(at int) {
		if len(table) >= at+8 && binary.LittleEndian.Uint64(table[at:]) != 1<<64-1 { // the driver fills what it lacks with ones
			s.Throttles = causesIn(binary.LittleEndian.Uint64(table[at:]), amdThrottlers)
		}
	}
	sum := func(at, count int) (total float64) {
		for i := range count {
			total += float64(binary.LittleEndian.Uint32(table[at+4*i:]))
		}
		return total
	}
	// Both kinds of table with counters have PROCHOT's first, then those for power, then three for heat.
	residencies := func(at, powerCounters int) bool {
		if len(table) < at+4*(1+powerCounters+3) {
			return false
		}
		s.throttled = map[records.Throttle]float64{
			records.ThrottleHardware: sum(at, 1), records.ThrottlePower: sum(at+4, powerCounters), records.ThrottleThermal: sum(at+4+4*powerCounters, 3),
		}
		return true
	}
	switch fmt.Sprintf("%d.%d", table[2], table[3]) {
	case "1.3": // Radeon, and Instinct MI200
		status(112)
	case "2.2", "2.3", "2.4": // APUs
		status(120)
	case "1.6": // Instinct MI300
		if residencies(36, 1) {
			s.ticks = cmp.Or(sum(32, 1), 1)
		}
	case "1.7", "1.8":
		if residencies(44, 1) {
			s.ticks = cmp.Or(sum(40, 1), 1)
		}
	case "3.0": // Strix Point and Strix Halo
		if residencies(228, 3) {
			s.ticks = unknownUnit
		}
	}
	return s
}
