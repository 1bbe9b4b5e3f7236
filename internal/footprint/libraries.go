package footprint

import (
	"debug/elf"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var libraryName = regexp.MustCompile(`\.(so(\.\d+)*|dylib)$`)

// libraries returns what the programs are linked to, directly or not, what is preloaded into them, and the libraries
// that lie beside them, which is where plug-ins such as ggml's backends are looked for.
func (c commandLine) libraries(programs []string) (found []string) {
	var queue []string
	add := func(path string) {
		if target, err := filepath.EvalSymlinks(path); err == nil && isFile(target) && !isSystems(target) && !slices.Contains(found, target) {
			found, queue = append(found, target), append(queue, target)
		}
	}
	for path := range strings.FieldsFuncSeq(c.variables["LD_PRELOAD"], func(r rune) bool { return r == ':' || r == ' ' }) {
		add(from(c.Dir, path))
	}
	for _, program := range programs {
		target, err := filepath.EvalSymlinks(program)
		if err != nil || isSystems(target) || IsLauncher(program) || !isBinary(target) {
			continue
		}
		queue = append(queue, target)
		entries, _ := os.ReadDir(filepath.Dir(target)) // a folder may be closed to listing
		for _, entry := range entries {
			if libraryName.MatchString(entry.Name()) {
				add(filepath.Join(filepath.Dir(target), entry.Name()))
			}
		}
	}
	for len(queue) > 0 && len(found) < maxFiles {
		next := queue[0]
		queue = queue[1:]
		for _, path := range c.linkedTo(next) {
			add(path)
		}
	}
	return found
}

// linkedTo looks for each library that an ELF file needs in the loader's order, short of the system's folders.
func (c commandLine) linkedTo(path string) (found []string) {
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(path), "${ORIGIN}", filepath.Dir(path))
	search := func(tag elf.DynTag) string {
		lists, _ := file.DynString(tag) // a static program has none
		return origin.Replace(strings.Join(lists, ":"))
	}
	var dirs []string
	for _, list := range []string{search(elf.DT_RPATH), c.variables["LD_LIBRARY_PATH"], search(elf.DT_RUNPATH), "/usr/local/lib"} {
		for _, dir := range filepath.SplitList(list) {
			dirs = append(dirs, from(c.Dir, dir))
		}
	}
	needed, _ := file.ImportedLibraries()
	for _, name := range needed {
		if strings.Contains(name, "/") {
			name = from(c.Dir, origin.Replace(name))
		}
		if library := firstFile(dirs, name); library != "" {
			found = append(found, library)
		}
	}
	return found
}
