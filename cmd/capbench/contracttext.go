package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/capbench/capbench/internal/engine/check/contract"
	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/rocm"
	"github.com/capbench/capbench/reports"
)

func (c deviceContract) String() string {
	table, counts := reports.Table{Header: []string{"kernel", "case", "error", "result"}, Right: []int{2}}, map[string]int{}
	for _, r := range c.Cases {
		size, outcome := fmt.Sprintf("%.1e", r.Error), caseOutcome(r)
		counts[outcome]++
		if r.Skipped || r.Error == 0 && r.Failure != "" { // it failed before any error was measured
			size = ""
		}
		if r.Planted {
			r.Case = "planted: " + r.Case
		}
		if r.Failure != "" {
			outcome += " (" + r.Failure + ")"
		}
		table.Add(r.Kernel, r.Case, size, outcome)
	}
	text := table.String()
	if c.Kernels != nil {
		text += "\n" + fitTable(c.Kernels)
	}
	text += fmt.Sprintf("\n%s, %s: %s. %d of %d cases were right, and %d of %d planted bugs were caught.\n",
		c.Device, reports.Printable(c.Model), passOrFail(c.OK),
		counts[casePassed], counts[casePassed]+counts[caseFailed], counts[caseCaught], counts[caseCaught]+counts[caseMissed])
	if c.Simulated {
		text += fmt.Sprintf("The device is simulated. Cases too large for it, and not run: %d.\n", c.Skipped)
	}
	return text
}

func (c targetContract) String() string {
	var parts []string
	for _, r := range c.Targets {
		record := map[string]string{
			rocm.RecordMatches: "the record matches", rocm.RecordStale: "the record is stale", rocm.RecordNone: "there is no record to compare with",
		}[r.Record]
		text := fmt.Sprintf("%s, compiled by %s\n\n%s\n", r.Target, reports.Printable(r.Compiler), fitTable(r.Kernels))
		for _, failure := range r.Failures {
			text += reports.Printable(failure) + "\n"
		}
		parts = append(parts, text+fmt.Sprintf("%s: %s; %s. No kernel was run.\n", r.Target, passOrFail(r.OK), record))
	}
	return strings.Join(parts, "\n")
}

// The outcomes of a case.
const (
	casePassed  = "passed"
	caseFailed  = "FAILED"
	caseSkipped = "not run"
	caseCaught  = "caught"
	caseMissed  = "MISSED"
)

func caseOutcome(r contract.Result) string {
	switch {
	case r.Skipped:
		return caseSkipped
	case r.Planted && r.OK:
		return caseCaught
	case r.Planted:
		return caseMissed
	}
	return passOrFail(r.OK)
}

func passOrFail(ok bool) string {
	if ok {
		return casePassed
	}
	return caseFailed
}

func fitTable(fits []gpu.Fit) string {
	table := reports.Table{
		Header: []string{"kernel", "threads", "limit", "wave", "registers", "shared B", "scratch B", "launch"}, Right: []int{1, 2, 3, 4, 5, 6},
	}
	for _, f := range fits {
		row := []string{f.Kernel}
		for _, figure := range []int{f.Threads, f.MaxThreads, f.Wave, f.Registers, f.Shared, f.Scratch} {
			row = append(row, strconv.Itoa(figure))
		}
		outcome := "fits"
		if f.Failed() {
			outcome = caseFailed + " (" + strings.Join(f.Failures, "; ") + ")"
		}
		table.Add(append(row, outcome)...)
	}
	return table.String()
}
