package footprint

import (
	"crypto/rand"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// MarkVariable tells the processes of the engine that is being watched from all others.
const MarkVariable = "CAPBENCH_LEG_MARK"

// firstLook is how soon a watch first looks. Each wait is half as long again as the last, so an hour costs 30 looks,
// most of them while the engine is still loading.
const firstLook = 10 * time.Millisecond

// incidental files are made afresh by compilers, or come with an interpreter or with capbench.
var incidental = regexp.MustCompile(`/(\.cache|\.triton|torchinductor_[^/]*|lib-dynload|capbench-witness-[^/]*)/`)

// A Watch notes the code that an engine's processes run: their programs, scripts and mapped libraries. Without
// Linux's /proc it sees nothing.
type Watch struct {
	Mark string // the value that the engine must get in [MarkVariable]

	older      map[int]bool // processes from before the engine
	seen       map[string]bool
	stop, done chan struct{}
}

// StartWatch must come before the engine starts.
func StartWatch() *Watch {
	w := &Watch{Mark: rand.Text(), older: map[int]bool{}, seen: map[string]bool{}, stop: make(chan struct{}), done: make(chan struct{})}
	all, _ := procfs.AllProcs()
	for _, process := range all {
		w.older[process.PID] = true
	}
	go func() {
		defer close(w.done)
		for wait := firstLook; ; wait += wait / 2 {
			select {
			case <-w.stop:
				return
			case <-time.After(wait):
				w.look()
			}
		}
	}()
	return w
}

// Stop returns the paths that were seen, but for the system's own.
func (w *Watch) Stop() []string {
	close(w.stop)
	<-w.done
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.seen)), func(path string) bool {
		return !isFile(path) || isSystems(path) || incidental.MatchString(path)
	})
}

// look ignores errors, since a process may end at any moment.
func (w *Watch) look() {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if w.older[process.PID] || process.PID == os.Getpid() {
			continue
		}
		if variables, _ := process.Environ(); !slices.Contains(variables, MarkVariable+"="+w.Mark) {
			continue
		}
		regions, _ := process.ProcMaps()
		for _, region := range regions {
			if region.Perms.Execute && region.Inode != 0 {
				w.seen[region.Pathname] = true
			}
		}
		var command commandLine
		command.Args, _ = process.CmdLine()
		command.Dir, _ = process.Cwd()
		if len(command.Args) > 0 {
			for _, script := range command.scripts() {
				w.seen[script] = true
			}
		}
	}
}
