package conditions

import (
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/procfs"

	"github.com/capbench/capbench/internal/sys/dynlib"
)

// nvmlMemory is nvmlMemory_t.
type nvmlMemory struct{ _, _, used uint64 }

// nvmlMemoryInfo returns nil if the library lacks the function.
//
// nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
var nvmlMemoryInfo = sync.OnceValue(func() (get func(device uintptr, memory *nvmlMemory) int32) {
	_ = dynlib.Bind(nvmlLibrary, map[string]any{"nvmlDeviceGetMemoryInfo": &get})
	return get
})

// A MemoryGauge reads from outside how much memory some processes use.
type MemoryGauge struct {
	// Rough is set by the first reading. It names what is counted, unless that is their own memory on the cards.
	Rough string

	cards []*nvidia
	read  func(pids []int) (bytes int64, known bool)
}

// NewMemoryGauge returns a gauge for processes on the devices with the given IDs.
func NewMemoryGauge(deviceIDs []string) *MemoryGauge {
	g := &MemoryGauge{}
	for _, id := range deviceIDs {
		if !strings.HasPrefix(id, "GPU-") {
			continue
		}
		if card, opened := openNVIDIA(systemNVML(), "/", id).(*nvidia); opened {
			g.cards = append(g.cards, card)
		}
	}
	return g
}

// Read gives the same kind of figure each time. Inside a container the driver does not know processes by their ids,
// so there all of a card counts.
func (g *MemoryGauge) Read(pids []int) (bytes int64, known bool) {
	if g.read == nil {
		g.read, g.Rough = hostMemory, "host memory"
		if _, listed := g.own(pids); listed {
			g.read, g.Rough = g.own, ""
		} else if _, readable := g.whole(pids); readable {
			g.read, g.Rough = g.whole, "host memory with all of the card's"
		}
	}
	return g.read(pids)
}

func (g *MemoryGauge) own(pids []int) (bytes int64, known bool) {
	for _, card := range g.cards {
		byProcess := map[int]int64{}
		card.addProcesses(card.compute, byProcess)
		for pid, used := range byProcess {
			if slices.Contains(pids, pid) {
				bytes += used
			}
		}
	}
	return bytes, bytes > 0
}

func (g *MemoryGauge) whole(pids []int) (bytes int64, known bool) {
	bytes, _ = hostMemory(pids)
	for _, card := range g.cards {
		var memory nvmlMemory
		if get := nvmlMemoryInfo(); get == nil || get(card.device, &memory) != nvmlSuccess {
			return 0, false
		}
		bytes += int64(memory.used)
	}
	return bytes, g.cards != nil
}

// hostMemory leaves out mapped files where the kernel tells them apart, since weights are paged in as they are used.
func hostMemory(pids []int) (bytes int64, known bool) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			continue // a helper may have ended
		}
		if status, err := process.NewStatus(); err == nil {
			bytes += int64(status.VmRSS - min(status.RssFile, status.VmRSS) + status.VmSwap)
		}
	}
	return bytes, bytes > 0
}
