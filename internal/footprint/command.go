package footprint

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms"
)

var (
	interpreter = regexp.MustCompile(`^(python[\d.]*|pypy[\d.]*|(ba|da|z|k)?sh|node|deno|bun|perl|ruby|julia|lua|Rscript|java)$`)
	// A wrapper runs the program that its arguments name.
	wrapper    = regexp.MustCompile(`^(env|exec|nice|time|timeout|taskset|numactl|chrt|stdbuf|nohup|setsid|flock|sudo|srun|mpirun|torchrun|accelerate|uvx?|poetry|pixi|conda|(micro)?mamba)$`)
	scriptName = regexp.MustCompile(`(?i)\.(py|pyz|sh|bash|zsh|[cm]?js|ts|pl|rb|jl|lua|jar|mojo)$`)
	// An entryPoint is a function in a script, as in model.py:build.
	entryPoint = regexp.MustCompile(`\.py:\w+$`)
	shellBreak = regexp.MustCompile(`[\s"';&|()<>]+`)
)

// IsLauncher reports whether a program only runs what it is given, as Python and env do.
func IsLauncher(path string) bool {
	return interpreter.MatchString(filepath.Base(path)) || wrapper.MatchString(filepath.Base(path))
}

type commandLine struct {
	arms.Process
	variables map[string]string
}

// words returns the arguments. One that is a shell's command, as after sh -c, is followed by its own words.
func (c commandLine) words() (words []string) {
	for i, arg := range c.Args {
		words = append(words, arg)
		isCommand := i > 1 && strings.HasPrefix(c.Args[i-1], "-") && strings.HasSuffix(c.Args[i-1], "c")
		if isCommand && strings.HasSuffix(c.Args[i-2], "sh") {
			words = append(words, "exec")
			words = append(words, slices.DeleteFunc(shellBreak.Split(arg, -1), func(word string) bool { return word == "" })...)
		}
	}
	return words
}

// scripts returns the code that the arguments name, however it is started: by an interpreter with any flags, as a
// Python module, through a wrapper such as env or uv, or from a shell's command.
func (c commandLine) scripts() (found []string) {
	words := c.words()
	dirs := []string{c.Dir}
	// What an interpreter or a wrapper is waiting for is code, whatever its name.
	launcher := words[0]
	awaited := IsLauncher(launcher)
	for i := 1; i < len(words); i++ {
		word, before := words[i], words[i-1]
		if before == "cd" {
			dirs = append([]string{from(dirs[0], word)}, dirs...)
		}
		path := firstFile(dirs, word, entryPoint.ReplaceAllString(word, ".py"))
		switch {
		case IsLauncher(word):
			launcher, awaited = word, true
			continue
		case before == "-m" && awaited && path == "":
			path = c.module(dirs, word)
		case path == "" && awaited && wrapper.MatchString(filepath.Base(launcher)):
			path, _ = arms.Process{Args: []string{word}, Env: c.Env, Dir: c.Dir}.Executable() // it may be a flag or its value
		case path != "" && !scriptName.MatchString(path) && !isProgram(path) && (!awaited || !follows(words[:i], interpreter)):
			continue
		}
		awaited = awaited && path == ""
		if path != "" && !isSystems(path) && !slices.Contains(found, path) {
			found = append(found, path)
		}
	}
	return found
}

// follows reports whether the last of the words that is not a flag is a program of the kind.
func follows(words []string, kind *regexp.Regexp) bool {
	for _, word := range slices.Backward(words) {
		if !strings.HasPrefix(word, "-") {
			return kind.MatchString(filepath.Base(word))
		}
	}
	return false
}

// module returns the file that python -m starts, or "" if it is installed where only Python knows.
func (c commandLine) module(dirs []string, name string) string {
	for _, dir := range filepath.SplitList(c.variables["PYTHONPATH"]) {
		dirs = append(slices.Clip(dirs), from(c.Dir, dir))
	}
	if program, err := c.Executable(); err == nil {
		installed, _ := filepath.Glob(filepath.Join(filepath.Dir(program), "../lib/python*/site-packages")) // the pattern is sound
		dirs = append(slices.Clip(dirs), installed...)
	}
	path := strings.ReplaceAll(name, ".", "/")
	return firstFile(dirs, path+".py", path+"/__main__.py")
}

// inputs returns the files that whole arguments name, or their parts after an equals sign.
func (c commandLine) inputs() (found []string) {
	for _, arg := range c.Args[1:] {
		_, value, _ := strings.Cut(arg, "=")
		if path := firstFile([]string{c.Dir}, arg, value); path != "" && !isSystems(path) {
			found = append(found, path)
		}
	}
	return found
}

func firstFile(dirs []string, names ...string) string {
	for _, dir := range dirs {
		for _, name := range names {
			if path := from(dir, name); name != "" && isFile(path) {
				return path
			}
		}
	}
	return ""
}

// isProgram looks inside the file too, since on some file systems every file is executable.
func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o111 != 0 && (isBinary(path) || strings.HasPrefix(start(path), "#!"))
}

func isBinary(path string) bool {
	const elf, machO = "\x7fELF", "\xcf\xfa\xed\xfe"
	magic := start(path)
	return magic == elf || magic == machO
}

func start(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	magic := make([]byte, 4)
	size, _ := file.Read(magic)
	return string(magic[:size])
}
