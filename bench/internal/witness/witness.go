// Package witness watches an unchanged engine and its children from the inside, and says what each decode step asked
// of the accelerator.
//
// A witness is a small C library that the accelerator's runtime loads into each process. It only logs: launches,
// waits, copies and captures as the host makes them, and kernels as the device runs them. Telling a warm decode step
// from loading, prefill and capture is done here, afterwards, in the same way for every accelerator. Logging slows each
// launch, so a witness belongs in untimed legs.
package witness

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/sys/child"
)

// A Witness watches the engines of one kind of accelerator.
type Witness interface {
	// Kind is the kind of device, as in its name.
	Kind() string
	// Absent says why this machine cannot have such a device, or returns nil.
	Absent() error
	// Variables returns those that make an engine's processes load the library, or why they cannot.
	Variables(library string, engine Engine) (map[string]string, error)
	// Silent says what it means if no process loaded the library.
	Silent() string
}

// An Engine is how the process to be watched will start.
type Engine struct {
	Program string // its path, if it was found
	Getenv  func(name string) string
}

// All returns every witness.
func All() []Witness { return []Witness{cuda{}, hip{}, tenstorrent{}} }

// For returns the witness for a kind of device, or nil.
func For(kind string) Witness {
	for _, w := range All() {
		if w.Kind() == kind {
			return w
		}
	}
	return nil
}

// FolderVariable names the folder in which each process leaves its log.
const FolderVariable = "CAPBENCH_WITNESS_DIR"

//go:embed library
var sources embed.FS

// Build compiles a witness's library under the folder dir, and returns its path. That takes a fraction of a second,
// so nothing is kept between campaigns.
func Build(ctx context.Context, w Witness, dir string) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("the witness needs Linux")
	}
	compiler := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	if _, err := exec.LookPath(compiler[0]); err != nil {
		return "", fmt.Errorf("the C compiler %q was not found: install one, or name it in CC", compiler[0])
	}
	dir, err := os.MkdirTemp(dir, w.Kind())
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, sources); err != nil {
		return "", err
	}
	library, source := filepath.Join(dir, "witness.so"), filepath.Join(dir, "library", w.Kind()+".c")
	cmd := exec.Command(compiler[0], append(compiler[1:], "-O1", "-shared", "-fPIC", "-pthread", "-o", library, source, "-ldl")...)
	var said bytes.Buffer
	cmd.Stdout, cmd.Stderr = &said, &said
	if err := child.Run(ctx, cmd); err != nil {
		return "", fmt.Errorf("%s could not compile the witness (%w): %.300s", compiler[0], err, strings.Join(strings.Fields(said.String()), " "))
	}
	return library, nil
}

// unlessAnyExists returns an error with the given text if none of the paths exists.
func unlessAnyExists(text string, paths ...string) error {
	if slices.ContainsFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}) {
		return nil
	}
	return errors.New(text)
}
