package witness

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/capbench/capbench/internal/sys/mapped"
)

// The declarations of library/log.h, which explains them.

type kind uint16

const (
	nothing kind = iota
	graph
	kernel
	wait
	transfer
	capture
	instantiate
	update
	boundary
	ran
	toHost
	toDevice
	moved
)

const (
	seesLaunches = 1 << iota
	seesWaits
	seesCopies
	seesTimes
	seesMemory
)

const maxEvents = 1 << 24

type header struct {
	Count, Sees uint64
	Problem     [240]byte
}

type event struct {
	start, end int64
	what       uint64
	call       uint32
	device     uint16
	kind       kind
}

func (e event) isLaunch() bool { return e.kind == graph || e.kind == kernel }

func (e event) seconds() float64 { return time.Duration(e.end - e.start).Seconds() }

// A process is the log of one process.
type process struct {
	sees    uint64
	problem string
	calls   []event            // in the order of their starts; so are copies that are logged as they are queued
	work    map[uint32][]event // what the device did for each call
	names   map[uint64]string
}

// A Log is all that a witness saw in one leg.
type Log struct {
	processes []*process // in the order that they began
}

// Read reads the logs in dir, once the engine has ended. One process that could not count makes all counts unknown.
func Read(w Witness, dir string) (*Log, error) {
	files, _ := os.ReadDir(dir) // no folder, no logs
	log := &Log{}
	for _, file := range files {
		stem, isLog := strings.CutSuffix(filepath.Join(dir, file.Name()), ".log")
		if !isLog {
			continue
		}
		p, err := readProcess(stem)
		if err != nil {
			return nil, err
		}
		log.processes = append(log.processes, p)
	}
	if len(log.processes) == 0 {
		return nil, errors.New(w.Silent())
	}
	log.processes = slices.DeleteFunc(log.processes, func(p *process) bool { return !slices.ContainsFunc(p.calls, event.isLaunch) })
	if len(log.processes) == 0 {
		return nil, errors.New("the engine opened the device, but no launch was seen: it may run on the CPU")
	}
	return log, nil
}

func readProcess(stem string) (*process, error) {
	file, err := os.Open(stem + ".log")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var h header
	if err := binary.Read(file, binary.NativeEndian, &h); err != nil {
		return nil, fmt.Errorf("a process's log is unreadable: %w", err)
	}
	p := &process{sees: h.Sees, problem: unix.ByteSliceToString(h.Problem[:]), work: map[uint32][]event{}, names: readNames(stem + ".names")}
	if h.Sees&seesLaunches == 0 {
		return nil, errors.New(cmp.Or(p.problem, "a process ended while the witness was starting"))
	}
	if h.Count > maxEvents {
		return nil, fmt.Errorf("a process made over %d million calls and kernels: lower max_tokens or repeat", maxEvents/1_000_000)
	}
	events := make([]event, h.Count)
	if _, err := io.ReadFull(file, mapped.Bytes(events)); err != nil {
		return nil, fmt.Errorf("a process's log is unreadable: %w", err)
	}
	p.calls = events[:0]
	for _, e := range events {
		switch {
		case e.kind == nothing || e.start == 0: // the process was killed, or the work never ran
		case e.kind >= ran && p.sees&seesTimes != 0:
			p.work[e.call] = append(p.work[e.call], e)
		default:
			p.calls = append(p.calls, e)
		}
	}
	delete(p.work, 0) // no call of the engine's asked for it
	slices.SortStableFunc(p.calls, byStart)
	return p, nil
}

func byStart(a, b event) int { return cmp.Compare(a.start, b.start) }

func readNames(path string) map[uint64]string {
	names := map[uint64]string{}
	text, _ := os.ReadFile(path) // without names there are still counts
	for line := range strings.Lines(string(text)) {
		hash, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if id, err := strconv.ParseUint(hash, 16, 64); err == nil {
			names[id] = name
		}
	}
	return names
}

// between returns the calls that began from one time until before another.
func between(calls []event, from, to int64) []event {
	at := func(time int64) int {
		i, _ := slices.BinarySearchFunc(calls, event{start: time}, byStart)
		return i
	}
	return calls[at(from):at(max(from, to))]
}

func count(calls []event, of kind) (n int) {
	for _, call := range calls {
		if call.kind == of {
			n++
		}
	}
	return n
}
