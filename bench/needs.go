package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/internal/problem"
)

func (p *Plan) findProgram(_ context.Context, arm *plannedArm) error {
	hint := ""
	if arm.Program != nil {
		hint = ", as the file's program"
	}
	return p.need(p.firstProcess(arm), fmt.Sprintf("arm %q", arm.Name), hint)
}

// need checks that a process, if there is one, can be started.
func (p *Plan) need(process arms.Process, whose, hint string) error {
	if process.Args == nil {
		return nil
	}
	if _, err := process.Executable(); err != nil {
		return p.lacks(fmt.Errorf("%s: %w%s", whose, err, hint))
	}
	return nil
}

// lacks returns the error of something that is missing. A dry run may be for another machine, so it only says so.
func (p *Plan) lacks(err error) error {
	if !p.env.DryRun {
		return err
	}
	p.env.Progress.Note("Warning: " + err.Error())
	return nil
}

// findModelFile refuses a model that a preset's engine would take for a file, and not find.
func (p *Plan) findModelFile(_ context.Context, arm *plannedArm) error {
	file := p.modelFile(arm)
	if file == "" || p.spec.BeforeLeg != nil { // which may fetch it
		return nil
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(arm.Dir, file)
	}
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return p.lacks(problem.BadInput("arm %q: there is no file %s: preset %s takes a model such as %s",
		arm.Name, p.secrets.Hide(file), arm.Preset, arm.preset().Example))
}

// otherModelFlag matches llama-server's ways to be given a model, besides the one that its preset uses.
var otherModelFlag = regexp.MustCompile(`^(-m|-mu|--model-url|-hfr?|--hf-repo|-dr|--docker-repo)$`)

// modelFile returns the file that the arm's engine is sure to open on this machine, or "". A script or a container may
// look for it elsewhere.
func (p *Plan) modelFile(arm *plannedArm) string {
	if len(arm.Program) != 1 {
		return ""
	}
	switch arm.Preset {
	case "torch":
		if file, _, _ := strings.Cut(arm.Model, ":"); strings.HasSuffix(file, ".py") {
			return file
		}
	case "llama.cpp":
		program, _ := p.firstProcess(arm).Executable() // findProgram reports the error
		if filepath.Base(program) == "llama-server" && !isScript(program) && !slices.ContainsFunc(arm.Command, otherModelFlag.MatchString) {
			return arm.Model
		}
	}
	return ""
}

func isScript(program string) bool {
	file, err := os.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := bufio.NewReader(file).Peek(2) // a shorter file is no script
	return string(start) == "#!"
}
