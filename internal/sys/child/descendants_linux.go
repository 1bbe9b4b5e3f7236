package child

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A living process, as /proc describes it.
type living struct {
	pid, parent, group int
	started            uint64 // in ticks since boot
}

func describe(pid int) (p living, alive bool) {
	const state, parent, group, started = 0, 1, 2, 19 // counted from the name, which may itself hold any character
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= started || fields[state] == "Z" {
		return p, false
	}
	p.pid = pid
	_, err := fmt.Sscan(fields[parent]+" "+fields[group]+" "+fields[started], &p.parent, &p.group, &p.started)
	return p, err == nil
}

// youngerProcesses returns those that could descend from this one.
func youngerProcesses() (younger []living) {
	self, _ := describe(os.Getpid())
	entries, _ := os.ReadDir("/proc") // without it, the process group must do
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, alive := describe(pid); alive && p.started >= self.started {
				younger = append(younger, p)
			}
		}
	}
	return younger
}

func (p living) belongs(group int, mark string) bool {
	if p.group == group {
		return true
	}
	variables, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.pid)) // another user's is unreadable, and not ours
	return bytes.Contains(variables, []byte(mark))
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
			if family = append(family, p.pid); !p.belongs(leader, mark) {
				pids = append(pids, p.pid)
			}
		}
	}
	return pids
}
