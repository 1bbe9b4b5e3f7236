package rocm

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/capbench/capbench/internal/sys/atomicfile"
)

// RecordPath is where the record lies, from the root of the source tree.
const RecordPath = "internal/engine/gpu/rocm/launch-limits.jsonl"

// embeddedRecord holds what the kernels took when they were last compiled, so that a change shows in review.
//
//go:embed launch-limits.jsonl
var embeddedRecord []byte

// RecordedTargets are the targets that the record covers: RDNA 2, 3, 3.5 and 4, and CDNA 2 and 3.
func RecordedTargets() []string {
	return []string{"gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx90a", "gfx942"}
}

// An entry is one line of the record: one kernel on one target.
type entry struct {
	Target string `json:"target"`
	Kernel string `json:"kernel"`
	figures
	Compiler string `json:"compiler"`
}

// readRecord returns the record that this binary was built with.
func readRecord() ([]entry, error) {
	var record []entry
	for decoder := json.NewDecoder(bytes.NewReader(embeddedRecord)); decoder.More(); {
		var e entry
		if err := decoder.Decode(&e); err != nil {
			return nil, fmt.Errorf("line %d of %s is damaged (%w): %s", len(record)+1, RecordPath, err, rewrite)
		}
		record = append(record, e)
	}
	return record, nil
}

func writeRecord(path string, record []entry) error {
	var text bytes.Buffer
	for _, e := range record {
		if err := json.NewEncoder(&text).Encode(e); err != nil {
			return err
		}
	}
	return atomicfile.WriteBytes(path, text.Bytes())
}

// changes says how f differs from what was recorded.
func (f figures) changes(recorded figures) string {
	var changes []string
	for _, figure := range []struct {
		name     string
		now, was int
	}{
		{"registers", f.Registers, recorded.Registers}, {"scalar registers", f.Scalars, recorded.Scalars},
		{"shared bytes", f.Shared, recorded.Shared}, {"scratch bytes", f.Scratch, recorded.Scratch},
		{"wave", f.Wave, recorded.Wave}, {"max threads", f.MaxThreads, recorded.MaxThreads},
		{"spilled registers", f.Spilled, recorded.Spilled}, {"argument bytes", f.ArgBytes, recorded.ArgBytes},
	} {
		if figure.now != figure.was {
			changes = append(changes, fmt.Sprintf("%s %d, not %d", figure.name, figure.now, figure.was))
		}
	}
	return strings.Join(changes, "; ")
}
