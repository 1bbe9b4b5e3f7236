package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/capbench/capbench/internal/bisect"
	"github.com/capbench/capbench/reports"
)

func (b *bisection) report(ctx context.Context, result bisect.Result) error {
	var err error
	if b.settings.isOn("json") {
		err = b.printJSON(struct {
			bisect.Result
			Record string `json:"record"`
		}{result, b.record})
	} else {
		err = b.print(b.describe(ctx, result))
	}
	switch {
	case err != nil:
		return err
	case result.Why == "":
		return errGateFailed
	case result.Suspects != nil:
		return fmt.Errorf("the change came with one of %d commits, which could not be told apart", len(result.Suspects))
	}
	return nil
}

func (b *bisection) describe(ctx context.Context, result bisect.Result) string {
	did := map[bisect.Why]string{bisect.Tokens: "changed the tokens", bisect.Replays: "lost the replays", bisect.Speed: "lost speed"}[result.Why]
	var lines []string
	list := func(heading string, commits ...string) {
		lines = append(lines, heading)
		for _, commit := range commits {
			lines = append(lines, "  "+b.repo.Describe(ctx, commit))
		}
	}
	switch {
	case result.Why == "":
		list("BAD was not seen to be worse than GOOD. It ran at " + result.Detail + ".")
		for _, what := range result.Unchecked {
			list(fmt.Sprintf("Its %s could not be checked: capbench report on the campaigns says why.", what))
		}
	case result.Suspects != nil:
		list("One of these commits "+did+":", result.Suspects...)
		list(fmt.Sprintf("At the last of them, in %s: %s", result.Subject, result.Detail))
	default:
		list("Commit "+result.Commit+" "+did+":", result.Commit)
		list(fmt.Sprintf("In %s: %s", result.Subject, result.Detail))
	}
	if len(result.Skipped) > 0 {
		list("Skipped, since they did not build or run:", result.Skipped...)
	}
	list("The campaigns are in " + b.record)
	for i, line := range lines {
		lines[i] = reports.Printable(line) + "\n"
	}
	return strings.Join(lines, "")
}
