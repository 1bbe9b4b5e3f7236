package arms

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/leglog"
	"github.com/capbench/capbench/internal/secrets"
	"github.com/capbench/capbench/internal/testkit"
)

func TestOnlyWhatAServerSaysBeforeItIsStoppedIsFatal(t *testing.T) {
	for before, want := range map[string]int{"healthy": 1, "EngineDeadError": 2} {
		dir := t.TempDir()
		path, ready := filepath.Join(dir, "log"), filepath.Join(dir, "ready")
		log, err := leglog.Create(path, &secrets.Set{}, regexp.MustCompile("EngineDeadError"))
		testkit.Must(t, err)
		cmd := exec.Command("sh", "-c", `trap 'echo EngineDeadError at the end >&2; exit' TERM; printf "$0"; : >"$1"; while :; do sleep 0.05; done`, before, ready)
		cmd.Stdout = log
		server, err := startServer(cmd)
		testkit.Must(t, err)
		for _, err := os.Stat(ready); err != nil; _, err = os.Stat(ready) {
			time.Sleep(time.Millisecond)
		}
		testkit.Must(t, server.stop(shutdownPatience))
		_, _ = log.Write([]byte("after_leg finds an EngineDeadError\n"))
		testkit.Must(t, log.Close())
		testkit.WantText(t, string(testkit.Read(t, path)), "at the end")
		if got, _ := log.Fatals(); got != want {
			t.Errorf("after %q there are %d fatal lines, want %d", before, got, want)
		}
	}
}
