package arms

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/child"
)

// A Process says how to start an engine. No shell is involved.
type Process struct {
	Args  []string          `json:"command"`
	Env   map[string]string `json:"env,omitempty"`   // added to capbench's own variables
	Unset []string          `json:"unset,omitempty"` // removed from them, which is not the same as set and empty
	Dir   string            `json:"dir,omitempty"`   // the working folder, if not capbench's
}

// Executable returns the absolute path of the program. A name without a slash is looked up on the PATH that the
// process will have.
func (p Process) Executable() (string, error) {
	if info, err := os.Stat(p.Dir); p.Dir != "" && (err != nil || !info.IsDir()) {
		return "", problem.BadInput("dir %q is not a folder: correct it", p.Dir)
	}
	if len(p.Args) == 0 || p.Args[0] == "" {
		return "", problem.BadInput("command is empty: give the program and its arguments as a list")
	}
	name := p.Args[0]
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		path, overridden := p.Env["PATH"]
		if !overridden {
			path = os.Getenv("PATH")
		}
		candidates = nil
		for _, dir := range filepath.SplitList(path) {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if !filepath.IsAbs(candidate) {
			candidate = filepath.Join(p.Dir, candidate)
		}
		path, err := filepath.Abs(candidate)
		if err != nil {
			return "", err
		}
		if _, err = exec.LookPath(path); err == nil {
			return path, nil
		}
		if errors.Is(err, fs.ErrPermission) && len(candidates) == 1 {
			return "", problem.BadInput("program %q is not executable: run chmod +x on it, or put its interpreter first", name)
		}
	}
	if strings.Contains(name, " ") {
		return "", problem.BadInput("program %q was not found: there is no shell, so give each argument as an item of the list", name)
	}
	return "", problem.BadInput("program %q was not found: put it on PATH, or give its path from the working folder", name)
}

// command returns the command, with extra variables on top of the process's own.
func (p Process) command(extra ...string) (*exec.Cmd, error) {
	path, err := p.Executable()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: path, Args: p.Args, Dir: p.Dir}
	cmd.Env = append(p.Variables(), extra...)
	return cmd, nil
}

// Run runs a helper of an engine's to its end, or stops it when ctx ends. It leaves no process behind.
func (p Process) Run(ctx context.Context, output io.Writer) error {
	cmd, err := p.command()
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = output, output
	return child.Run(ctx, cmd)
}

// Variables returns all the variables that the process will have, as NAME=value, in order.
func (p Process) Variables() []string {
	variables := slices.DeleteFunc((&exec.Cmd{Dir: p.Dir}).Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, replaced := p.Env[name]
		return replaced || slices.Contains(p.Unset, name)
	})
	for name, value := range p.Env {
		variables = append(variables, name+"="+value)
	}
	slices.Sort(variables)
	return variables
}

// describeExit says how a process ended, and keeps err in the chain.
func describeExit(err error) error {
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return fmt.Errorf("the engine ended with %w", err)
	}
	return err
}

// Intermediary returns the program in the command that starts the engine without capbench's variables, or "".
func (p Process) Intermediary() string {
	for word := range strings.FieldsSeq(strings.Join(p.Args, " ")) {
		if name := filepath.Base(word); slices.Contains([]string{"docker", "podman", "nerdctl", "kubectl", "ssh", "sudo", "srun"}, name) {
			return name
		}
	}
	return ""
}
