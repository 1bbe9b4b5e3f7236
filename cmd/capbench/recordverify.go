package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/internal/audit"
	"github.com/capbench/capbench/internal/recorded"
	"github.com/capbench/capbench/reports"
)

func (a *app) verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "verify", Short: "Recompute each verdict from its legs, and check each raw log against its digest", Args: cobra.NoArgs,
	}
	s := newSettings(command, "record", "json")
	command.RunE = func(*cobra.Command, []string) error {
		result, err := audit.Record(command.Context(), s.recordDir())
		if command.Context().Err() != nil {
			return err
		}
		if err != nil {
			return recorded.Explain(s.recordDir(), err)
		}
		if s.isOn("json") {
			err = a.printJSON(result)
		} else {
			err = a.print(describeAudit(result))
		}
		if !result.OK {
			return cmp.Or(err, errGateFailed)
		}
		return err
	}
	return command
}

func describeAudit(r audit.Result) string {
	var text strings.Builder
	for _, damage := range r.Damaged {
		text.WriteString(reports.Printable(fmt.Sprintf("%s: line %d is damaged: %s", damage.File, damage.Line, damage.Why)) + "\n")
	}
	for _, p := range r.Problems {
		text.WriteString(reports.Printable(p.ID+": "+p.What) + "\n")
	}
	outcome := "Verified"
	if !r.OK {
		outcome = fmt.Sprintf("FAILED (problems: %d)", len(r.Damaged)+len(r.Problems))
	}
	fmt.Fprintf(&text, "%s. Campaigns: %d; verdicts recomputed: %d; logs checked: %d.\n", outcome, r.Campaigns, r.Verdicts, r.Logs)
	return text.String()
}
