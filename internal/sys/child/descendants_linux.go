package child

import (
	"os"
	"slices"

	"github.com/prometheus/procfs"
)

// A living process, as /proc describes it.
type living struct {
	proc               procfs.Proc
	pid, parent, group int
}

// youngerProcesses returns those that could descend from this one.
func youngerProcesses() (younger []living) {
	var started uint64 // in ticks since boot
	if self, err := procfs.NewProc(os.Getpid()); err == nil {
		stat, _ := self.Stat() // without it, every process is looked at
		started = stat.Starttime
	}
	all, _ := procfs.AllProcs() // without it, the process group must do
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && stat.State != "Z" && stat.Starttime >= started {
			younger = append(younger, living{proc, proc.PID, stat.PPID, stat.PGRP})
		}
	}
	return younger
}

func (p living) belongs(group int, mark string) bool {
	if p.group == group {
		return true
	}
	variables, _ := p.proc.Environ() // another user's is unreadable, and not ours
	return slices.Contains(variables, mark)
}

// survivors returns the processes that are in the group, or have the mark among their variables.
func survivors(group int, mark string) (pids []int) {
	for _, p := range youngerProcesses() {
		if p.belongs(group, mark) {
			pids = append(pids, p.pid)
		}
	}
	return pids
}

// untraceable returns the descendants of a group's leader that survivors would miss.
func untraceable(leader int, mark string) (pids []int) {
	all, family := youngerProcesses(), []int{leader}
	for i := 0; i < len(family); i++ {
		for _, p := range all {
			if p.parent != family[i] || slices.Contains(family, p.pid) {
				continue
			}
			family = append(family, p.pid)
			if !p.belongs(leader, mark) {
				pids = append(pids, p.pid)
			}
		}
	}
	return pids
}
