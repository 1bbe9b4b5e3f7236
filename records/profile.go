package records

// A Counter names one kind of work that an engine asks of its device.
type Counter string

// The counters of a decode step.
const (
	Graphs        Counter = "graphs"  // graph launches, or replays of a trace
	Kernels       Counter = "kernels" // launches outside any graph
	Waits         Counter = "waits"   // times that the host waited for the device
	ToHost        Counter = "to_host" // copies
	ToHostBytes   Counter = "to_host_bytes"
	ToDevice      Counter = "to_device"
	ToDeviceBytes Counter = "to_device_bytes"
	BusySeconds   Counter = "busy_s" // for how long the device ran a kernel or a copy
)

// The counters of capture.
const (
	Captures       Counter = "captures"
	CaptureSeconds Counter = "capture_s"
	CaptureBytes   Counter = "capture_bytes" // of device memory
)

// StepCounters returns the counters of a decode step.
func StepCounters() []Counter {
	return []Counter{Graphs, Kernels, Waits, ToHost, ToHostBytes, ToDevice, ToDeviceBytes, BusySeconds}
}

// Counts are amounts of work, by name. A counter that is absent is unknown, which is not zero.
type Counts map[Counter]float64

// WarmLaunches are the part of a [Witness]'s counts that fell in the warm repeats.
type WarmLaunches struct {
	Graphs   int `json:"graph_launches"`
	Kernels  int `json:"kernel_launches"`
	Captures int `json:"captures"`
}

// A Profile is what a witness saw of an arm's warm decode steps, without prefill, capture or collecting the result.
type Profile struct {
	// PerToken adds up all processes and devices, but for the busy time, which is that of the busiest device.
	PerToken Counts `json:"per_token,omitempty"`
	// Approximate says that the steps were told from the rest by the clock, not by the launches that begin each.
	Approximate bool `json:"approximate,omitempty"`
	// Unknown says why counters are absent.
	Unknown string `json:"unknown,omitempty"`

	Longest []KernelUse  `json:"longest_kernels,omitempty"` // those that take the most time
	Outside []KernelUse  `json:"outside_graph,omitempty"`   // those launched beside a graph, the most frequent first
	Capture *CaptureCost `json:"capture,omitempty"`
}

// A KernelUse is what one kernel does for each token.
type KernelUse struct {
	Name    string  `json:"name"`
	Runs    float64 `json:"runs"`
	Seconds float64 `json:"seconds"`
}

// A CaptureCost is what an engine spent on capture before it was warm.
type CaptureCost struct {
	Seconds float64 `json:"seconds"`
	Bytes   *int64  `json:"bytes"` // of device memory; nil if unknown
	Graphs  int     `json:"graphs"`
	// AfterWarmup counts the captures of one leg's warm repeats, which are on the clock.
	AfterWarmup int `json:"after_warmup"`
	// BreakEvenTokens is how many tokens earn Seconds back, against the fastest arm that does not replay. It is nil
	// if there is no such arm, or capture gains nothing on it.
	BreakEvenTokens *int `json:"break_even_tokens"`
	BreakEvenCalls  *int `json:"break_even_calls,omitempty"` // in its place, in a forward
}

// Startup is how long an arm keeps its user waiting, as the median of its timed legs. What is unknown is nil.
type Startup struct {
	ReadySeconds *float64 `json:"ready_s"`
	// ColdFirstTokenSeconds runs from a leg's first request to its first token, and FirstTokenSeconds from a warm one.
	ColdFirstTokenSeconds *float64 `json:"cold_first_token_s"`
	FirstTokenSeconds     *float64 `json:"first_token_s"`
}

// A HostFreeRule says whether an arm's warm decode steps may wait for the device or copy to or from it.
type HostFreeRule string

// The rules. The empty rule is HostFreeAny.
const (
	HostFreeRequired HostFreeRule = "required"
	HostFreeAny      HostFreeRule = "any"
)

// GateHostFree holds an arm to its [HostFreeRule]. It can be waived.
const GateHostFree Gate = "host_free"
