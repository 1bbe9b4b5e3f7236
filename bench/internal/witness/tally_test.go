package witness

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/internal/testkit"
)

func TestATallyFollowsTheLogsOfAllProcesses(t *testing.T) {
	tally := &Tally{Dir: t.TempDir()}
	logged := func(process string, sees uint64, kinds ...kind) string {
		events := make([]event, len(kinds))
		for i := range kinds {
			events[i].kind = kinds[i]
		}
		data, err := binary.Append(nil, binary.NativeEndian, header{Count: uint64(len(events)), Sees: sees})
		testkit.Must(t, err)
		testkit.Write(t, filepath.Join(tally.Dir, process+".log"), append(data, mapped.Bytes(events)...))
		return fmt.Sprint(tally.Totals())
	}
	for i, step := range [][2]string{
		{logged("a", seesLaunches, capture), "0 1 false"},
		{logged("a", seesLaunches, capture, graph, graph), "2 1 true"},
		{logged("b", seesLaunches, capture, graph), "3 1 true"},
		{logged("blind", 0, graph), "0 0 false"},
	} {
		if step[0] != step[1] {
			t.Errorf("after log %d: got %s, want %s", i+1, step[0], step[1])
		}
	}
}
