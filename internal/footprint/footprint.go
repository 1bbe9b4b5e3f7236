// Package footprint finds the files that an engine is made of, and tells whether they are still the same.
//
// It is the one notion of "unchanged" that the record, resuming and the ladder share. Some files are known before an
// engine starts: its program, the scripts that its command names, and the libraries that those are linked to or lie
// beside ([Of]). The rest show only while it runs ([Watch]). The system's own libraries are left out.
package footprint

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/internal/sys/digest"
)

// maxFiles keeps a command that names a whole toolkit from swelling the record.
const maxFiles = 512

// Files has the SHA-256 of each file, under its path: from the working folder if it lies there, so that a checkout can
// be moved.
type Files map[string]string

// Add adds the files at paths, or folders of weights, that can be read.
func (f Files) Add(ctx context.Context, paths ...string) {
	for _, path := range paths {
		name := Name(path)
		if path == "" || f[name] != "" || len(f) >= maxFiles {
			continue
		}
		if sum := Digest(ctx, path); sum != "" {
			f[name] = sum
		}
	}
}

// Changed returns the first path whose contents are no longer the same, or "". A file that is gone does not count:
// it may have been a temporary one, and an engine that needs it will say so.
func (f Files) Changed(ctx context.Context) string {
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if sum := Digest(ctx, path); sum != "" && sum != f[path] {
			return path
		}
	}
	return ""
}

// Name returns the key of a path in [Files].
func Name(path string) string {
	absolute, _ := filepath.Abs(path) // it fails only without a working folder
	here, _ := os.Getwd()
	if relative, err := filepath.Rel(here, absolute); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return absolute
}

// Digest returns the SHA-256 of a file or of a model's folder, or "" for anything that cannot be read.
func Digest(ctx context.Context, path string) string {
	if parts := partsOfModel(path); parts != nil {
		return digestOfParts(ctx, parts)
	}
	return fileDigest(ctx, path)
}

func fileDigest(ctx context.Context, path string) string {
	if !isFile(path) {
		return ""
	}
	sum, _ := digest.Remembered(ctx, path) // a program need not be readable
	return sum
}

// An Engine is the files that a command is known to run.
type Engine struct {
	Program   string
	Script    string   // the first of Scripts
	Scripts   []string // and further programs, which a launcher or a shell is given
	libraries []string
	// Inputs are the other files that its arguments name. Whether it reads or writes them shows only when it has run.
	Inputs []string
}

// Of returns what can be known without starting the process. A program that is not found is left empty.
func Of(process arms.Process) (e Engine) {
	if len(process.Args) == 0 {
		return e
	}
	e.Program, _ = process.Executable()
	command := commandLine{process, variablesOf(process)}
	e.Scripts, e.Inputs = command.scripts(), command.inputs()
	if at := slices.IndexFunc(e.Scripts, func(path string) bool { return !isBinary(path) }); at >= 0 {
		e.Script = e.Scripts[at]
	}
	e.libraries = command.libraries(append([]string{e.Program}, e.Scripts...))
	return e
}

// Code returns all that the engine runs, besides its program.
func (e Engine) Code(ctx context.Context) Files {
	files := Files{}
	files.Add(ctx, slices.Concat(e.Scripts, e.libraries)...)
	return files
}

// Folders returns those that may lie in the checkout that the engine came from, the likeliest first.
func (e Engine) Folders() (folders []string) {
	for _, path := range slices.Concat([]string{e.Script}, e.Scripts, []string{e.Program}) {
		if target, err := filepath.EvalSymlinks(path); path != "" && err == nil && !isSystems(target) && !IsLauncher(path) {
			folders = append(folders, filepath.Dir(target))
		}
	}
	return folders
}

func variablesOf(process arms.Process) map[string]string {
	variables := map[string]string{}
	for _, variable := range process.Variables() {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	return variables
}

// isSystems reports whether a file belongs to the operating system, whose package manager keeps its own account.
func isSystems(path string) bool {
	return slices.ContainsFunc([]string{"/bin/", "/sbin/", "/lib/", "/lib64/", "/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/lib64/", "/usr/libexec/", "/System/"},
		func(folder string) bool { return strings.HasPrefix(path, folder) })
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && !strings.HasPrefix(path, "/proc/") && !strings.HasPrefix(path, "/sys/") && !strings.HasPrefix(path, "/dev/")
}

func from(dir, path string) string {
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(dir, path)) // it fails only without a working folder
	}
	return path
}
