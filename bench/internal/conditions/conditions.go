// Package conditions reads clocks, temperature, power, throttling and other users of a processor, before and after a
// leg. It never polls, since asking a driver can hold up its launches. Whatever cannot be read is left out.
package conditions

import (
	"slices"
	"strings"
	"time"

	"github.com/capbench/capbench/records"
)

// A Monitor watches the host and at most one accelerator.
type Monitor struct {
	host   *host  // nil without Linux's /proc
	device sensor // nil if there is none that can be read
}

type sensor interface {
	source() string
	read() snapshot
}

// A snapshot is a reading, with the counters that only mean something beside an earlier one.
type snapshot struct {
	records.Reading
	// throttled has running totals: in seconds, unless ticks is set.
	throttled map[records.Throttle]float64
	// ticks is the time in the unit of throttled, or unknownUnit.
	ticks float64
}

const unknownUnit = -1

// Open returns a monitor for the device with the given ID, which may be empty.
func Open(deviceID string) *Monitor { return open("/", deviceID) }

// open looks for proc and sys under root.
func open(root, deviceID string) *Monitor {
	m := &Monitor{host: openHost(root)}
	if address, isAMD := strings.CutPrefix(deviceID, "hip-"); isAMD {
		m.device = openAMD(root, address)
	} else if strings.HasPrefix(deviceID, "GPU-") {
		m.device = openNVIDIA(systemNVML(), root, deviceID)
	}
	return m
}

// Watch takes the first reading. The function that it returns takes the second, and gives nil if nothing could be read.
func (m *Monitor) Watch() func() *records.Conditions {
	var device, cpu snapshot
	var load usage
	if m.device != nil {
		device = m.device.read()
	}
	if m.host != nil {
		cpu, load = m.host.read(), m.host.usage()
	}
	began := time.Now()
	return func() *records.Conditions {
		if m.device == nil && m.host == nil {
			return nil
		}
		c := &records.Conditions{Seconds: time.Since(began).Seconds()}
		if m.host != nil {
			c.Load = m.host.loadSince(load)
		}
		if m.device != nil {
			c.Device = compare(m.device, device, c.Seconds)
		}
		if m.host != nil {
			c.CPU = compare(m.host, cpu, c.Seconds)
			c.CPU.After.Others = m.host.suspects(c)
		}
		return c
	}
}

// compare reads the sensor again, some seconds after before.
func compare(s sensor, before snapshot, seconds float64) *records.Sensors {
	after := s.read()
	sensors := &records.Sensors{Source: s.source(), Before: before.Reading, After: after.Reading, ThrottledSeconds: map[records.Throttle]float64{}}
	for cause, total := range after.throttled {
		earlier, known := before.throttled[cause]
		switch grown := total - earlier; {
		case !known || grown < 0: // the counter wrapped, or the device was reset
		case after.ticks == 0:
			sensors.ThrottledSeconds[cause] = grown
		case after.ticks == unknownUnit && grown > 0:
			sensors.After.Throttles = append(sensors.After.Throttles, cause)
		case after.ticks > before.ticks:
			sensors.ThrottledSeconds[cause] = seconds * min(grown/(after.ticks-before.ticks), 1)
		}
	}
	slices.Sort(sensors.After.Throttles)
	return sensors
}

// causesIn returns the causes that have any of their bits set in status.
func causesIn(status uint64, bits map[records.Throttle]uint64) []records.Throttle {
	causes := []records.Throttle{}
	for cause, mask := range bits {
		if status&mask != 0 {
			causes = append(causes, cause)
		}
	}
	slices.Sort(causes)
	return causes
}
