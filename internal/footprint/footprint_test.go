package footprint_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/internal/footprint"
	"github.com/capbench/capbench/internal/testkit"
)

// enter makes files in a new working folder. Those that start with #! are executable.
func enter(t *testing.T, files map[string]string) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testkit.Must(t, err)
	t.Chdir(dir)
	for name, text := range files {
		testkit.Write(t, name, text)
		if strings.HasPrefix(text, "#!") {
			testkit.Must(t, os.Chmod(name, 0o755))
		}
	}
}

func TestAScriptIsFoundHoweverItIsStarted(t *testing.T) {
	enter(t, map[string]string{
		"run.py": "", "bare": "", "pkg/serve.py": "", "lib/app/__main__.py": "", "sub/inner.py": "", "bin/tool": "#!/bin/sh\n", "out.log": "x", "c.json": "{}",
	})
	t.Setenv("PATH", "bin:"+os.Getenv("PATH"))
	for command, want := range map[string]string{
		"python3 -u -X dev run.py": "run.py", "python3.12 -S bare c.json": "bare", "env A=1 python run.py": "run.py",
		"uv run --no-sync run.py": "run.py", "torchrun --nproc-per-node 2 run.py": "run.py", "python -m pkg.serve": "pkg/serve.py",
		"python -m app": "lib/app/__main__.py", "taskset -c 0 bin/tool": "bin/tool", "env A=1 tool": "bin/tool", "numactl -N 0 tool": "bin/tool",
		"sh -c cd~sub~&&~python~inner.py~>out.log": "sub/inner.py", "bash -ec tool~--config~c.json": "bin/tool",
		"sh -c echo~1~>>out.log": "", "./engine -m bare --config c.json": "",
	} {
		args := strings.Fields(command)
		args[len(args)-1] = strings.ReplaceAll(args[len(args)-1], "~", " ")
		engine := footprint.Of(arms.Process{Args: args, Env: map[string]string{"PYTHONPATH": "lib"}})
		if got := strings.Join(slices.Sorted(maps.Keys(engine.Code(t.Context()))), " "); got != want {
			t.Errorf("%q runs %q, want %q", args, got, want)
		}
	}
}

func TestTwoBuildsThatDifferInALibraryDiffer(t *testing.T) {
	if _, err := exec.LookPath("cc"); err != nil || runtime.GOOS != "linux" {
		testkit.Missing(t, "it needs Linux and a C compiler")
	}
	enter(t, map[string]string{
		"lib.c": "int f(void) { return 0; }", "bin/libplugin.so": "one", "lib/notes.txt": "", "elsewhere/notes.txt": "",
		"main.c": "#include <dlfcn.h>\n#include <unistd.h>\nint f(void);\nint main(void) { dlopen(\"elsewhere/late.so\", RTLD_NOW); usleep(500000); return f(); }",
	})
	const build = `cc -shared -fPIC -o lib/libcore.so lib.c && cp lib/libcore.so elsewhere/late.so && cc -o bin/engine main.c -Llib -lcore -ldl '-Wl,-rpath,$ORIGIN/../lib'`
	if said, err := exec.Command("sh", "-c", build).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	files := footprint.Of(arms.Process{Args: []string{"bin/engine"}}).Code(t.Context())
	if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, []string{"bin/libplugin.so", "lib/libcore.so"}) || files.Changed(t.Context()) != "" {
		t.Errorf("before it starts, its files are %q", got)
	}
	testkit.Write(t, "bin/libplugin.so", "two")
	if files.Changed(t.Context()) != "bin/libplugin.so" {
		t.Error("the rebuilt library went unnoticed")
	}

	watch, engine := footprint.StartWatch(), exec.Command("bin/engine")
	engine.Env = []string{footprint.MarkVariable + "=" + watch.Mark}
	testkit.Must(t, engine.Run())
	seen := footprint.Files{}
	seen.Add(t.Context(), watch.Stop()...)
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, []string{"bin/engine", "elsewhere/late.so", "lib/libcore.so"}) {
		t.Errorf("it was seen to load %q", got)
	}
}

func TestAModelHasOneDigestWhoeverRunsIt(t *testing.T) {
	for _, name := range []string{"llama", "mistral"} { // one file, and shards
		dir := testkit.Data(t, "checkpoints", name)
		want, err := testkit.Model(t, dir).Digest(t.Context())
		testkit.Must(t, err)
		if got := footprint.Digest(t.Context(), footprint.Model(dir, "")); got != want {
			t.Errorf("%s is %s to an outside engine, and %s to ours", name, got, want)
		}
	}
	const commit = "0123456789abcdef0123456789abcdef01234567"
	enter(t, map[string]string{
		"work/m.gguf": "weights", "s-00001-of-00002.gguf": "a", "s-00002-of-00002.gguf": "b",
		"hub/models--owner--model/refs/main": commit, "hub/models--owner--model/snapshots/" + commit + "/model.safetensors": "w",
	})
	t.Setenv("HF_HUB_CACHE", "hub")
	sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	for _, c := range [][3]string{
		{"m.gguf", "work", sum("weights")}, {"owner/model", "", sum(sum("w") + "  model.safetensors\n")}, {"owner/other", "", ""},
		{"s-00001-of-00002.gguf", "", sum(sum("a") + "  s-00001-of-00002.gguf\n" + sum("b") + "  s-00002-of-00002.gguf\n")},
	} {
		if got := footprint.Digest(t.Context(), footprint.Model(c[0], c[1])); got != c[2] {
			t.Errorf("%s has the digest %q, want %q", c[0], got, c[2])
		}
	}
}
