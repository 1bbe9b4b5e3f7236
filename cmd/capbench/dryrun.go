package main

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/records"
	"github.com/capbench/capbench/reports"
)

const dryRunUsage = "print each leg's command and variables, and run nothing"

func (a *app) printDryRun(cases []readyCase, asJSON, asList bool) error {
	if asJSON {
		return a.printDryRunJSON(cases, asList)
	}
	out := bufio.NewWriter(a.stdout)
	comment := func(format string, args ...any) {
		fmt.Fprintln(out, "# "+reports.Printable(fmt.Sprintf(format, args...)))
	}
	comment("Commands also get the engine protocol's CAPBENCH_REQUEST and CAPBENCH_RESULTS, and a server a free {port}.")
	for i, c := range cases {
		if asList {
			comment("Case %d: %s", i+1, cmp.Or(c.Campaign.Model.Name, c.Campaign.Name))
		}
		for _, arm := range c.Campaign.Arms {
			if arm.SameAs != "" && !c.Campaign.SelfCheck {
				comment("Warning: %s.", arm.SamenessWarning())
			}
			for _, warning := range arm.Warnings {
				comment("Warning: %s.", warning)
			}
			if arm.NoWitness != "" {
				comment("The witness cannot count the launches of %s: %s.", arm.Name, arm.NoWitness)
			}
		}
		number := 0
		for leg := range c.Legs() {
			number++
			comment("Leg %d, %s", number, leg.Title)
			if leg.URL != "" {
				comment("Requests go to %s", leg.URL)
			}
			for _, process := range leg.Processes {
				fmt.Fprintln(out, reports.ArmCommand(records.Arm{Command: process.Args, Env: process.Env, Unset: process.Unset, Dir: process.Dir}))
			}
		}
	}
	return out.Flush()
}

func (a *app) printDryRunJSON(cases []readyCase, asList bool) error {
	type planned struct {
		Campaign records.Campaign   `json:"campaign"`
		Legs     []bench.PlannedLeg `json:"legs"`
	}
	var all []planned
	for _, c := range cases {
		all = append(all, planned{c.Campaign, slices.Collect(c.Legs())})
	}
	if asList {
		return a.printJSON(all)
	}
	return a.printJSON(all[0])
}
