package revision

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// repositoryVariables would turn any git command, ours or a build's, on the user's checkout. Git sets them for
// hooks, for aliases and under "git rebase --exec".
var repositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX", "GIT_IMPLICIT_WORK_TREE",
}

// git returns what a command prints. Its error has what git complained of.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	return gitWithInput(ctx, dir, "", args...)
}

func gitWithInput(ctx context.Context, dir, input string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "core.hooksPath=" + os.DevNull}, args...)...)
	var complaint bytes.Buffer
	command.Dir, command.Stdin, command.Stderr = dir, strings.NewReader(input), &complaint
	command.Env = slices.DeleteFunc(command.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(repositoryVariables, name)
	})
	out, err := command.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	return strings.TrimSpace(string(out)), err
}
