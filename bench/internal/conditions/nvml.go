package conditions

import (
	"sync"

	"github.com/capbench/capbench/internal/sys/dynlib"
	"github.com/capbench/capbench/records"
)

// From nvml.h.
const (
	nvmlSuccess          = 0
	nvmlInsufficientSize = 7

	nvmlClockSM        = 1
	nvmlClockMemory    = 2
	nvmlTemperatureGPU = 0

	nvmlPolicyPower   = 0
	nvmlPolicyThermal = 1
)

// nvmlReasons has the bits of the clock event reasons that mean throttling. Being idle or set by the user does not.
var nvmlReasons = map[records.Throttle]uint64{
	records.ThrottlePower:    0x04,        // SwPowerCap
	records.ThrottleThermal:  0x20 | 0x40, // SwThermalSlowdown, HwThermalSlowdown
	records.ThrottleHardware: 0x08 | 0x80, // HwSlowdown, HwPowerBrakeSlowdown
}

// nvmlProcess is nvmlProcessInfo_t.
type nvmlProcess struct {
	pid    uint32
	memory int64 // -1 if not available
	_      [2]uint32
}

// nvmlViolation is nvmlViolationTime_t.
type nvmlViolation struct {
	_           uint64
	nanoseconds uint64
}

// nvml is the library. All but the first two functions are nil if it lacks them.
type nvml struct {
	// nvmlReturn_t nvmlInit_v2(void)
	init func() int32
	// nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
	handle func(uuid string, device *uintptr) int32
	// nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned int *clock), and alike
	clock, maxClock, temperature func(device uintptr, which int32, value *uint32) int32
	// nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned int *milliwatts), and alike
	power, powerLimit func(device uintptr, value *uint32) int32
	// nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long *reasons)
	reasons func(device uintptr, reasons *uint64) int32
	// nvmlReturn_t nvmlDeviceGetViolationStatus(nvmlDevice_t device, nvmlPerfPolicyType_t policy, nvmlViolationTime_t *time)
	violation func(device uintptr, policy int32, time *nvmlViolation) int32
	// nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count, nvmlProcessInfo_t *infos)
	compute, graphics func(device uintptr, count *uint32, infos *nvmlProcess) int32
}

const nvmlLibrary = "libnvidia-ml.so.1"

var systemNVML = sync.OnceValue(func() *nvml { return loadNVML(nvmlLibrary) })

// loadNVML returns nil if the library is missing or cannot start.
func loadNVML(library string) *nvml {
	n := &nvml{}
	if dynlib.Bind(library, map[string]any{"nvmlInit_v2": &n.init, "nvmlDeviceGetHandleByUUID": &n.handle}) != nil || n.init() != nvmlSuccess {
		return nil
	}
	for name, function := range map[string]any{
		"ClockInfo": &n.clock, "MaxClockInfo": &n.maxClock, "Temperature": &n.temperature,
		"PowerUsage": &n.power, "EnforcedPowerLimit": &n.powerLimit,
		"CurrentClocksEventReasons": &n.reasons, "ViolationStatus": &n.violation,
		"ComputeRunningProcesses_v3": &n.compute, "GraphicsRunningProcesses_v3": &n.graphics,
	} {
		_ = dynlib.Bind(library, map[string]any{"nvmlDeviceGet" + name: function}) // drivers add and retire functions
	}
	if n.reasons == nil {
		_ = dynlib.Bind(library, map[string]any{"nvmlDeviceGetCurrentClocksThrottleReasons": &n.reasons}) // its older name
	}
	return n
}

type nvidia struct {
	*nvml
	root   string
	device uintptr
}

func openNVIDIA(library *nvml, root, uuid string) sensor {
	g := &nvidia{nvml: library, root: root}
	if library == nil || library.handle(uuid, &g.device) != nvmlSuccess {
		return nil
	}
	return g
}

func (*nvidia) source() string { return "nvml" }

func (g *nvidia) read() snapshot {
	s := snapshot{throttled: map[records.Throttle]float64{}}
	// What fades once a leg has ended is read first.
	var reasons uint64
	if g.reasons != nil && g.reasons(g.device, &reasons) == nvmlSuccess {
		s.Throttles = causesIn(reasons, nvmlReasons)
	}
	s.ClockMHz, s.MemoryClockMHz = g.gauge(g.clock, nvmlClockSM), g.gauge(g.clock, nvmlClockMemory)
	s.Watts, s.Celsius = g.watts(g.power), g.gauge(g.temperature, nvmlTemperatureGPU)
	s.MaxClockMHz, s.LimitWatts = g.gauge(g.maxClock, nvmlClockSM), g.watts(g.powerLimit)
	for cause, policy := range map[records.Throttle]int32{records.ThrottlePower: nvmlPolicyPower, records.ThrottleThermal: nvmlPolicyThermal} {
		var total nvmlViolation
		if g.violation != nil && g.violation(g.device, policy, &total) == nvmlSuccess {
			s.throttled[cause] = float64(total.nanoseconds) / 1e9
		}
	}
	if memory := map[int]int64{}; g.addProcesses(g.compute, memory) {
		g.addProcesses(g.graphics, memory)
		s.Others = namedOthers(g.root, memory)
	}
	return s
}

func (g *nvidia) gauge(get func(uintptr, int32, *uint32) int32, which int32) *float64 {
	var value uint32
	if get == nil || get(g.device, which, &value) != nvmlSuccess {
		return nil
	}
	return new(float64(value))
}

func (g *nvidia) watts(get func(uintptr, *uint32) int32) *float64 {
	var milliwatts uint32
	if get == nil || get(g.device, &milliwatts) != nvmlSuccess {
		return nil
	}
	return new(float64(milliwatts) / 1000)
}

func (g *nvidia) addProcesses(list func(uintptr, *uint32, *nvmlProcess) int32, memory map[int]int64) (known bool) {
	for room := 32; list != nil && room <= 1<<13; room *= 16 {
		processes, count := make([]nvmlProcess, room), uint32(room)
		if status := list(g.device, &count, &processes[0]); status == nvmlInsufficientSize {
			continue
		} else if status != nvmlSuccess {
			return false
		}
		for _, p := range processes[:min(int(count), room)] {
			memory[int(p.pid)] = max(memory[int(p.pid)], p.memory)
		}
		return true
	}
	return false
}
