// Command capbench measures whether a captured graph is faster, whether it really replayed, and whether it said the
// same thing.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/relay"
	"github.com/capbench/capbench/reports"
)

var processStarted = time.Now()

// errGateFailed ends a command whose output has already said what failed.
var errGateFailed = errors.New("a gate failed")

// app is one invocation. Results go to stdout, and progress to stderr.
type app struct {
	args           []string
	stdout, stderr io.Writer
	parent         *relay.Parent // nil unless another capbench started this one
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code := (&app{args: os.Args[1:], stdout: os.Stdout, stderr: os.Stderr, parent: relay.FindParent(os.Stderr)}).execute(ctx)
	stop()
	os.Exit(code)
}

// execute runs the command line and returns its exit code.
func (a *app) execute(ctx context.Context) int {
	root := &cobra.Command{
		Use:   "capbench",
		Short: "Is the captured graph faster, did it really replay, and did it say the same thing?",
		Long: "capbench measures whether a captured graph is faster, whether it really replayed, and whether it said the\n" +
			"same thing. Start with \"capbench run\", which needs no GPU and no download.\n\n" +
			"An arm is one way to run an engine, such as with graphs or without. A campaign runs every arm several times,\n" +
			"and ends in a verdict.\n\n" +
			"Exit codes: 0 clean, 1 a check failed, 2 bad input, 3 unsupported here, 4 incomplete.",
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(
		a.initCommand(), a.runCommand(), a.compareCommand(), a.reportCommand(), a.recordCommand(), a.bisectCommand(), a.ladderCommand(),
		a.devicesCommand(), a.generateCommand(), a.decideCommand(), a.exportCommand(), a.controlsCommand(), a.contractCommand(),
		a.engineCommand(), a.probeCommand(),
	)
	groupFlags(root)
	root.SetArgs(append([]string{}, a.args...))
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	understood := false
	root.PersistentPreRun = func(command *cobra.Command, _ []string) {
		understood = true
		expandHomeIn(command.Flags())
	}

	command, err := root.ExecuteContextC(ctx)
	if err != nil && !understood {
		err = problem.BadInput("%s\nSee %s --help.", strings.TrimSpace(err.Error()), command.CommandPath())
	}
	if errors.Is(err, errGateFailed) {
		return problem.ExitFailed
	}
	if err != nil && (a.parent == nil || a.parent.Fail(err) != nil) {
		a.note("capbench: " + err.Error())
	}
	return problem.ExitCode(err)
}

// note writes to stderr. The text may quote a file or an engine, so it is not allowed to control the terminal.
func (a *app) note(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Fprintln(a.stderr, reports.Printable(strings.ReplaceAll(line, "\t", "  ")))
	}
}

func (a *app) print(text string) error {
	_, err := io.WriteString(a.stdout, text)
	return err
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
