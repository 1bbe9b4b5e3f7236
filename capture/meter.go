package capture

import (
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/records"
)

// A meter adds up what a session asks of its device while the meter runs. It knows nothing of a session
// that is no [devices.Counter].
type meter struct {
	counter devices.Counter
	since   records.Counts
	total   records.Counts
}

func newMeter(session any) *meter {
	counter, _ := session.(devices.Counter)
	return &meter{counter: counter}
}

func (m *meter) start() {
	if m.counter != nil {
		m.since = m.counter.Counts()
	}
}

func (m *meter) stop() {
	if m.since == nil {
		return
	}
	if m.total == nil {
		m.total = records.Counts{}
	}
	for counter, now := range m.counter.Counts() {
		m.total[counter] += now - m.since[counter]
	}
	m.since = nil
}

// pause stops a meter that is running, until the returned function is called.
func (m *meter) pause() (resume func()) {
	if m.since == nil {
		return func() {}
	}
	m.stop()
	return m.start
}

// takeSteps returns the counts of decode steps so far, or nil if they are unknown, and clears the meter.
func (m *meter) takeSteps() (counts records.Counts) {
	for _, counter := range records.StepCounters() {
		if value, known := m.total[counter]; known {
			if counts == nil {
				counts = records.Counts{}
			}
			counts[counter] = value
		}
	}
	m.total = nil
	return counts
}

// takeCaptures stops and clears the meter, and puts what capture cost while it ran into result.
func (m *meter) takeCaptures(result *protocol.Result) {
	m.stop()
	captures, known := m.total[records.Captures]
	if known {
		result.Captures = new(int(captures))
	}
	if captures > 0 {
		result.CaptureSeconds = m.total[records.CaptureSeconds]
		if bytes, known := m.total[records.CaptureBytes]; known && bytes >= 0 { // another process may have freed some meanwhile
			result.CaptureBytes = new(int64(bytes))
		}
	}
	m.total = nil
}
