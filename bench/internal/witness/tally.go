package witness

import (
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/capbench/capbench/internal/sys/mapped"
)

// OnlyGraphsVariable makes a witness log graph launches and captures alone, which it can do for as long as a battery takes.
const OnlyGraphsVariable = "CAPBENCH_WITNESS_ONLY_GRAPHS"

// A Tally follows the logs in a folder while their engine runs. It must be read while the engine is idle.
type Tally struct {
	Dir string

	byLog map[string]*tallied
}

type tallied struct{ events, graphs, captures int }

// Totals returns the graph launches of all processes so far, any of which may serve a request, and the most captures of one.
// Until a graph has been launched they are not known, since the engine may be running on the CPU.
func (t *Tally) Totals() (graphs, captures int, known bool) {
	if t.byLog == nil {
		t.byLog = map[string]*tallied{}
	}
	files, _ := os.ReadDir(t.Dir) // no folder, no logs
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), ".log") {
			continue
		}
		if t.byLog[file.Name()] == nil {
			t.byLog[file.Name()] = &tallied{}
		}
		c := t.byLog[file.Name()]
		if !c.catchUp(filepath.Join(t.Dir, file.Name())) {
			return 0, 0, false
		}
		graphs, captures = graphs+c.graphs, max(captures, c.captures)
	}
	return graphs, captures, graphs > 0
}

// catchUp counts the events that are new, and reports whether the log can be relied on.
func (c *tallied) catchUp(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var h header
	if binary.Read(file, binary.NativeEndian, &h) != nil || h.Sees&seesLaunches == 0 || h.Count > maxEvents || int(h.Count) < c.events {
		return false
	}
	events := make([]event, int(h.Count)-c.events)
	if _, err := file.Seek(int64(c.events*binary.Size(event{})), io.SeekCurrent); err != nil {
		return false
	}
	if _, err := io.ReadFull(file, mapped.Bytes(events)); err != nil {
		return false
	}
	c.events, c.graphs, c.captures = int(h.Count), c.graphs+count(events, graph), c.captures+count(events, capture)
	return true
}
