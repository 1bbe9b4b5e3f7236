package tenstorrent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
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

// findPython returns an interpreter that has all the worker needs, and the version of its ttnn.
func findPython() (path, ttnn string, err error) {
	name := os.Getenv(pythonVariable)
	if path, err = exec.LookPath(cmp.Or(name, "python3")); err != nil {
		return "", "", problem.Refused("tenstorrent is not available (%v): install Python 3.10 or newer with ttnn %s, or %s", err, testedTTNN, chooseAnother)
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", "", err
	}
	has, err := probe(path)
	switch {
	case err != nil:
		return "", "", problem.Refused("tenstorrent is not available (%s does not run as Python 3.10 or newer: %v): %s", path, err, chooseAnother)
	case has.TTNN == "":
		return "", "", problem.Refused("tenstorrent is not available (%s has no ttnn): run %[1]s -m pip install ttnn==%s, or %s", path, testedTTNN, chooseAnother)
	case has.NumPy == "":
		return "", "", problem.Refused("tenstorrent is not available (%s has no NumPy): run %[1]s -m pip install 'numpy<2', or %s", path, chooseAnother)
	case has.MissingSFPI != "":
		return "", "", problem.Refused("tenstorrent is not available (ttnn %s has no kernel compiler): install SFPI %s from "+
			"https://github.com/tenstorrent/sfpi/releases as /opt/tenstorrent/sfpi", has.TTNN, has.MissingSFPI)
	}
	return path, has.TTNN, nil
}

type installed struct {
	TTNN, NumPy string // versions
	MissingSFPI string `json:"missing_sfpi"`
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
