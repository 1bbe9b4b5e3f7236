package tenstorrent

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/testkit"
)

// A rig is a machine with two cards, a Python that seems to have ttnn, and a scripted session.
type rig struct {
	root     string // holds dev and sys
	packages string // all that Python can import besides its own library
	notes    string // see testdata/scripted_session.py
	log      func() string
}

const firstAddress, secondAddress = "0000:01:00.0", "0000:c1:00.0"

func newRig(t *testing.T, script string) rig {
	t.Helper()
	found, err := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		testkit.Missing(t, "needs python3: %v", err)
	}
	r := rig{root: t.TempDir(), packages: t.TempDir(), notes: t.TempDir(), log: keepLog(t)}
	r.addCard(t, "0", secondAddress, "0x401e", "n150") // the driver's numbers need not follow the bus
	r.addCard(t, "1", firstAddress, "0xb140", "p150a")
	testkit.Write(t, filepath.Join(r.root, "sys/module/tenstorrent/version"), "2.4.1\n")
	for name, version := range map[string]string{"ttnn": "0.75.0", "numpy": "1.26.4"} {
		testkit.Write(t, filepath.Join(r.packages, name, "__init__.py"), "raise SystemExit('this must not be imported')")
		testkit.Write(t, filepath.Join(r.packages, name+"-"+version+".dist-info", "METADATA"), "Name: "+name+"\nVersion: "+version+"\n")
	}
	for _, name := range []string{simulatorVariable, visibleVariable, patienceVariable, "TT_METAL_SLOW_DISPATCH_MODE", "TT_METAL_RUNTIME_ROOT"} {
		t.Setenv(name, "") // to be restored
		testkit.Must(t, os.Unsetenv(name))
	}
	session, err := filepath.Abs("testdata/scripted_session.py")
	testkit.Must(t, err)
	t.Setenv(pythonVariable, program(t, "python3", fmt.Sprintf(
		`[ "$1" != -m ] || cp '%s' worker/session.py; exec '%s' -S "$@"`, session, strings.TrimSpace(string(found)))))
	t.Setenv("PYTHONPATH", r.packages)
	t.Setenv("NOTES", r.notes)
	t.Setenv("SCRIPT", script)
	return r
}

// addCard lays out what tt-kmd publishes.
func (r rig) addCard(t testing.TB, number, address, pciID, board string) {
	t.Helper()
	bus, class := filepath.Join(r.root, "sys/devices", address), filepath.Join(r.root, "sys/class/tenstorrent/tenstorrent!"+number)
	testkit.Write(t, filepath.Join(r.root, "dev/tenstorrent", number), "")
	testkit.Write(t, filepath.Join(bus, "device"), pciID+"\n")
	testkit.Write(t, filepath.Join(class, "tt_card_type"), board+"\n")
	testkit.Write(t, filepath.Join(class, "tt_fw_bundle_ver"), "19.4.0.0\n")
	testkit.Must(t, os.Symlink(bus, filepath.Join(class, "device")))
}

func (r rig) addSimulator(t *testing.T) (library string) {
	t.Helper()
	library = testkit.Write(t, filepath.Join(r.root, "sim", "libttsim.so"), "")
	testkit.Write(t, filepath.Join(r.root, "sim", "soc_descriptor.yaml"), "grid:\n  x_size: 17\narch_name: BLACKHOLE\n")
	t.Setenv(simulatorVariable, library)
	return library
}

func (r rig) device(t testing.TB, index int) devices.Device {
	t.Helper()
	opened, err := open(r.root, index)
	testkit.Must(t, err)
	return opened
}

// A workerNote is what the scripted session tells of its process.
type workerNote struct {
	Env     map[string]string
	Scratch string
	PIDs    []int
}

func (r rig) note(t *testing.T, name string) workerNote {
	t.Helper()
	return testkit.ReadJSON[workerNote](t, filepath.Join(r.notes, name))
}

// program writes a shell script into a folder of its own.
func program(t testing.TB, name, script string) (path string) {
	t.Helper()
	path = testkit.Write(t, filepath.Join(t.TempDir(), name), "#!/bin/sh\n"+script+"\n")
	testkit.Must(t, os.Chmod(path, 0o755))
	return path
}

// keepLog collects what workers print from now until the test ends.
func keepLog(t *testing.T) (read func() string) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	testkit.Must(t, err)
	usual := os.Stderr
	os.Stderr = file
	t.Cleanup(func() {
		os.Stderr = usual
		testkit.Must(t, file.Close())
	})
	return func() string { return string(testkit.Read(t, file.Name())) }
}
