package tenstorrent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/child"

	_ "embed"
)

const (
	pythonVariable = "CAPBENCH_PYTHON"
	chooseAnother  = "name another interpreter with --python or " + pythonVariable
)

//go:embed worker/probe.py
var probeSource string

// wheelPythons are the versions of Python that the tested ttnn has wheels for.
var wheelPythons = []string{"3.10", "3.12"}

// installed is what an interpreter has of the worker's needs.
type installed struct {
	path                string
	Python, TTNN, NumPy string // versions
	Root                string // of ttnn's own files
	SFPI                struct{ Wanted, Folder, Version, Complaint string }
}

// findPython returns an interpreter that has all the worker needs.
func findPython() (has installed, err error) {
	path, err := exec.LookPath(cmp.Or(os.Getenv(pythonVariable), "python3"))
	if err != nil {
		return has, unavailable("%v", err).remedy("install Python %s with ttnn %s, or %s", strings.Join(wheelPythons, " or "), testedTTNN, chooseAnother)
	}
	if path, err = filepath.Abs(path); err != nil {
		return has, err
	}
	if has, err = probe(path); err != nil {
		return has, unavailable("%s does not run as Python 3.10 or newer: %v", path, err).remedy(chooseAnother)
	}
	has.path = path
	return has, has.check()
}

func (has installed) check() error {
	sfpi := has.SFPI
	const installSFPI = "install SFPI %s from https://github.com/tenstorrent/sfpi/releases as %s"
	switch {
	case has.TTNN == "" && !slices.Contains(wheelPythons, has.Python):
		return unavailable("%s has no ttnn, which has no wheel for its Python %s", has.path, has.Python).
			remedy("run pip install ttnn==%s under Python %s, and name that with --python or %s", testedTTNN, strings.Join(wheelPythons, " or "), pythonVariable)
	case has.TTNN == "":
		return unavailable("%s has no ttnn", has.path).remedy("run %s -m pip install ttnn==%s, or %s", has.path, testedTTNN, chooseAnother)
	case has.NumPy == "":
		return unavailable("%s has no NumPy", has.path).remedy("run %s -m pip install 'numpy<2', or %s", has.path, chooseAnother)
	case sfpi.Wanted == "": // a build from source, which brings its own
		return nil
	case sfpi.Folder == "":
		return unavailable("ttnn %s has no kernel compiler", has.TTNN).remedy(installSFPI, sfpi.Wanted, "/opt/tenstorrent/sfpi")
	case sfpi.Version == "" && sfpi.Complaint != "":
		return unavailable("the kernel compiler in %s does not run: %s", sfpi.Folder, lastLine(sfpi.Complaint)).remedy("install what it names")
	case sfpi.Version != sfpi.Wanted:
		return unavailable("ttnn %s needs SFPI %s, but %s has %s", has.TTNN, sfpi.Wanted, sfpi.Folder, cmp.Or(sfpi.Version, "another")).
			remedy(installSFPI, sfpi.Wanted, sfpi.Folder)
	}
	return nil
}

// A lack is why this machine cannot run on Tenstorrent.
type lack string

func unavailable(format string, args ...any) lack { return lack(fmt.Sprintf(format, args...)) }

func (l lack) remedy(format string, args ...any) error {
	return problem.Refused("tenstorrent is not available (%s): %s", l, fmt.Sprintf(format, args...))
}

func probe(python string) (has installed, err error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), time.Minute, errors.New("it gave no answer in a minute"))
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(python, "-c", probeSource)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", &stdout, &stderr // -c would find modules in our folder, as the worker will not
	if err := child.Run(ctx, cmd); err != nil {
		return has, errors.New(cmp.Or(lastLine(stderr.String()), err.Error()))
	}
	if json.Unmarshal([]byte(lastLine(stdout.String())), &has) != nil {
		return has, errors.New("it ignored its program")
	}
	return has, nil
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}
