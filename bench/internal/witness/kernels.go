package witness

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/capbench/capbench/records"
)

const (
	listedKernels = 5
	maxNameRunes  = 48
)

// name returns a kernel's name without its namespaces and parameters, which run to hundreds of characters.
func (p *process) name(id uint64) string {
	name := []rune(demangle.Filter(p.names[id], demangle.NoParams, demangle.NoTemplateParams, demangle.NoEnclosingParams))
	short := string(name)
	if at := strings.LastIndex(short, "::"); at >= 0 {
		name = []rune(short[at+len("::"):])
	}
	return string(name[:min(len(name), maxNameRunes)])
}

// kernelUses are sums by name.
type kernelUses map[string]records.KernelUse

func (u kernelUses) add(name string, runs, seconds float64) {
	u[name] = records.KernelUse{Name: name, Runs: u[name].Runs + runs, Seconds: u[name].Seconds + seconds}
}

// first returns those with the most of a figure, as means of so many requests.
func (u kernelUses) first(requests int, figure func(records.KernelUse) float64) (list []records.KernelUse) {
	for name, use := range u {
		list = append(list, records.KernelUse{Name: name, Runs: round(use.Runs / float64(requests)), Seconds: round(use.Seconds / float64(requests))})
	}
	slices.SortFunc(list, func(a, b records.KernelUse) int {
		return cmp.Or(cmp.Compare(figure(b), figure(a)), cmp.Compare(a.Name, b.Name))
	})
	return list[:min(len(list), listedKernels)]
}

// kernels returns those that take the most time, and those that are launched most often outside a graph.
func (d *Decode) kernels() (longest, outside []records.KernelUse) {
	all, launched, requests := kernelUses{}, kernelUses{}, 0
	for _, stretches := range d.requests {
		if _, timed := d.perToken(stretches)[records.BusySeconds]; !timed {
			continue
		}
		requests++
		for _, s := range stretches {
			s.addKernels(all, launched, 1/float64(s.steps*d.turns))
		}
	}
	return all.first(requests, func(k records.KernelUse) float64 { return k.Seconds }),
		launched.first(requests, func(k records.KernelUse) float64 { return k.Runs })
}

func (s stretch) addKernels(all, launched kernelUses, weight float64) {
	outside := map[uint32]bool{}
	for _, call := range s.inside {
		outside[call.call] = outside[call.call] || call.kind == kernel
	}
	names := map[uint64]string{} // demangling is slow
	work, _ := s.deviceWork()
	for _, own := range byDevice(work) {
		for _, e := range withoutOverlap(own) {
			if e.kind != ran {
				continue
			}
			if names[e.what] == "" {
				names[e.what] = cmp.Or(s.name(e.what), "unnamed")
			}
			all.add(names[e.what], weight, weight*e.seconds())
			if outside[e.call] {
				launched.add(names[e.what], weight, weight*e.seconds())
			}
		}
	}
}

// withoutOverlap starts each piece of work no earlier than the one before it ends. A kernel may be started early only
// to wait for its input, and the times should add up to no more than the device was busy.
func withoutOverlap(work []event) []event {
	slices.SortFunc(work, func(a, b event) int { return cmp.Compare(a.end, b.end) })
	for i := 1; i < len(work); i++ {
		work[i].start = max(work[i].start, work[i-1].end)
	}
	return work
}
