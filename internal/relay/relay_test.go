package relay_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/relay"
	"github.com/capbench/capbench/internal/testkit"
)

func TestAFailureKeepsItsKindAndItsLastWords(t *testing.T) {
	path := filepath.Join(t.TempDir(), "failure")
	t.Setenv(relay.Variable, path)
	var stderr strings.Builder
	parent := relay.FindParent(&stderr)
	if os.Getenv(relay.Variable) != "" {
		t.Error("an engine would inherit the parent")
	}
	gaveUp := &relay.Failure{Message: "spoiled", ExitCode: problem.ExitIncomplete, LastWords: "no experts"}
	for err, want := range map[error]string{
		problem.Refused("no"): "no 3 ", problem.BadInput("bad"): "bad 2 ", errors.New("lost"): "lost 4 ",
		fmt.Errorf("case 1: %w", gaveUp): "case 1: spoiled 4 no experts",
	} {
		testkit.Must(t, parent.Fail(err))
		failure := relay.ReadFailure(path)
		if got := fmt.Sprintf("%v %d %s", failure, problem.ExitCode(failure), failure.LastWords); got != want || relay.ReadFailure(path) != nil {
			t.Errorf("got %q, want %q, once", got, want)
		}
	}
	parent.Step("leg 1/2")
	if step, isStep := relay.ReadStep(stderr.String()); !isStep || step != "leg 1/2\n" {
		t.Errorf("the step is %q", step)
	}
}
