package conditions

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/records"
)

// maxOthers keeps a crowded machine from swelling the record.
const maxOthers = 8

// text returns a small file's contents, or "" if it cannot be read.
func text(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(data))
}

// number returns text divided by unit, or nil if it is not a number that JSON can hold.
func number(text string, unit float64) *float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return nil
	}
	return new(value / unit)
}

func orZero(value *float64) float64 { return *cmp.Or(value, new(0.0)) }

// field returns the rest of the first line that starts with prefix.
func field(text, prefix string) string {
	for line := range strings.Lines(text) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

func glob(pattern ...string) []string {
	paths, _ := filepath.Glob(filepath.Join(pattern...)) // only a malformed pattern is an error
	return paths
}

// namedOthers returns the largest users of a device's memory but this process. It gives only their programs' names:
// another user's arguments do not belong in a record.
func namedOthers(root string, memoryByPID map[int]int64) []records.OtherProcess {
	others := []records.OtherProcess{}
	for pid, memory := range memoryByPID {
		if pid != os.Getpid() {
			others = append(others, records.OtherProcess{PID: pid, Name: text(root, "proc", strconv.Itoa(pid), "comm"), MemoryBytes: memory})
		}
	}
	slices.SortFunc(others, func(a, b records.OtherProcess) int {
		return cmp.Or(cmp.Compare(b.MemoryBytes, a.MemoryBytes), cmp.Compare(a.PID, b.PID))
	})
	return others[:min(len(others), maxOthers)]
}
