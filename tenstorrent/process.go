package tenstorrent

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/capbench/capbench/internal/sys/child"
	"github.com/capbench/capbench/internal/sys/scratch"
)

//go:embed worker/*.py
var workerSource embed.FS

// quiet leaves ttnn's warnings and errors in the log, and keeps it from serving a debugger on a port.
var quiet = []string{"TT_LOGGER_LEVEL=warn", "LOGURU_LEVEL=WARNING", "TT_METAL_INSPECTOR=0", "PYTHONUNBUFFERED=1"}

// A process is a running worker, with our ends of its pipes.
type process struct {
	*child.Process
	commands, replies *os.File
	scratch           *scratch.Folder // holds the worker's source, and whatever ttnn leaves there
}

func startProcess(python string, on chip) (_ *process, err error) {
	p := &process{}
	if p.scratch, err = scratch.New("ttnn"); err != nil {
		return nil, fmt.Errorf("making a folder for the ttnn worker: %w", err)
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("starting the ttnn worker: %w", errors.Join(err, p.end()))
		}
	}()
	if err := os.CopyFS(p.scratch.Path, workerSource); err != nil {
		return nil, err
	}
	theirs := make([]*os.File, 2) // descriptors 3 and 4
	defer closeAll(theirs)
	var errs [2]error
	theirs[0], p.commands, errs[0] = os.Pipe()
	p.replies, theirs[1], errs[1] = os.Pipe()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	cmd := exec.Command(python, "-m", "worker")
	cmd.Dir, cmd.ExtraFiles = p.scratch.Path, theirs
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr // stdout is for results
	cmd.Env = slices.Concat(quiet, on.defaults, os.Environ(), on.settings)
	cmd.Env = append(cmd.Env, "PYTHONSAFEPATH=") // which would hide the worker
	if p.Process, err = child.Start(cmd); err != nil {
		return nil, err
	}
	return p, nil
}

// end stops the worker and its children, if they still run, and removes its files.
func (p *process) end() error {
	if p.Process != nil {
		p.Stop()
	}
	closeAll([]*os.File{p.commands, p.replies})
	return p.scratch.Remove()
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // it may never have been opened
	}
}
