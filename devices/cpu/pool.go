package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A phase is work whose tasks may run in any order, once all earlier phases are done.
type phase struct {
	tasks int
	run   func(w *worker, task int)
}

// A worker is one thread's private memory.
type worker struct{ memory, widened []float32 }

// scratch returns size values, with whatever the last task left in them.
func (w *worker) scratch(size int) []float32 {
	if size > len(w.memory) {
		w.memory = make([]float32, 2*size)
	}
	return w.memory[:size]
}

// A pool runs phases on all cores. Operations take microseconds, so threads wait by spinning.
//
// Tasks are numbered in one endless sequence, and a phase may start once every earlier task is done. No thread
// waits for another to arrive, as it would at a barrier, so one that loses its core holds up only the task it has.
type pool struct {
	claimed, finished counter
	current           atomic.Pointer[job]
	sleepers          atomic.Int32
	wake              chan struct{}
	closed            chan struct{}
	helpers           sync.WaitGroup
	caller            worker
	pause             func()
}

// counter has a cache line to itself.
type counter struct {
	atomic.Int64
	_ [120]byte
}

type job struct {
	phases []phase
	first  int64 // the number of its first task
}

const (
	spinLimit = 500 * time.Microsecond // longer than any task of a decode step, unless its thread lost its core
	idleLimit = 2 * time.Millisecond   // longer than the host's work between two steps
)

func newPool(threads int, pause func()) *pool {
	p := &pool{wake: make(chan struct{}, threads), closed: make(chan struct{}), pause: pause}
	for range threads - 1 {
		p.helpers.Go(p.help)
	}
	return p
}

// run returns when all of phases are done. The calling thread takes tasks too.
func (p *pool) run(phases []phase) {
	j := &job{phases, p.finished.Load()}
	p.current.Store(j)
	for range p.sleepers.Load() {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
	p.awaitFinished(p.work(j, &p.caller))
}

// work takes tasks of j until none is left, and returns the number after its last.
func (p *pool) work(j *job, w *worker) int64 {
	start := j.first
	for _, ph := range j.phases {
		end := start + int64(ph.tasks)
		p.awaitFinished(start)
		for next := p.claimed.Load(); next < end; next = p.claimed.Load() {
			if p.claimed.CompareAndSwap(next, next+1) {
				ph.run(w, int(next-start))
				p.finished.Add(1)
			}
		}
		start = end
	}
	return start
}

func (p *pool) awaitFinished(count int64) {
	done := func() bool { return p.finished.Load() >= count }
	if p.spin(spinLimit, done) {
		return
	}
	for !done() {
		time.Sleep(20 * time.Microsecond) // frees this core for the thread that we are waiting for
	}
}

// spin reports whether done became true within limit.
func (p *pool) spin(limit time.Duration, done func() bool) bool {
	var began time.Time
	for turn := 1; !done(); turn++ {
		p.pause()
		switch {
		case turn%1024 != 0:
		case began.IsZero():
			began = time.Now()
		case time.Since(began) > limit:
			return false
		default:
			runtime.Gosched() // the garbage collector may need this thread
		}
	}
	return true
}

func (p *pool) help() {
	var w worker
	var last *job
	hasNew := func() bool { return p.current.Load() != last }
	for {
		if p.spin(idleLimit, hasNew) {
			last = p.current.Load()
			p.work(last, &w)
			continue
		}
		p.sleepers.Add(1)
		if !hasNew() { // run may have counted the sleepers just before
			select {
			case <-p.wake:
			case <-p.closed:
				return
			}
		}
		p.sleepers.Add(-1)
	}
}

func (p *pool) close() {
	close(p.closed)
	p.helpers.Wait()
}
