package ladder

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	"github.com/capbench/capbench/internal/relay"
)

// protocol changes whenever an order or an event changes its meaning.
const protocol = 1

// An order is the first line of an agent's input.
type order struct {
	Protocol int      `json:"protocol"`
	Key      string   `json:"key"` // the same whenever this ladder asks for this cell
	Campaign string   `json:"campaign"`
	Inputs   []Input  `json:"inputs"`
	Engines  []Engine `json:"engines"`
	// Finished is the stamp of the inputs that the ladder already has a result for.
	Finished      string            `json:"finished"`
	FinishedFiles map[string]string `json:"finished_files"` // what that result came from
	Again         bool              `json:"again"`

	Origin relay.Origin `json:"origin"`

	Record  string `json:"record"` // the ladder's folder, for messages
	Scratch string `json:"scratch"`
	Slurm   *Slurm `json:"slurm"`
	// JobProgram is the capbench of a Slurm job, if not the agent's own, and JobSetup is what runs before it.
	JobProgram string `json:"job_program"`
	JobSetup   string `json:"job_setup"`
}

// The lines that may follow an order. Any other line, or the end of the input, stops the campaign too.
const (
	stopLine   = "stop"
	forgetLine = "forget" // the result is safe in the ladder's record
)

// An event is one line of an agent's output.
type event struct {
	Said string `json:"said,omitempty"`
	Step bool   `json:"step,omitempty"` // Said announces a leg or a download
	// Data goes on the end of File, which is a path in the cell's record.
	File string `json:"file,omitempty"`
	Data []byte `json:"data,omitempty"`

	// One of these two is the last event.
	Unchanged bool     `json:"unchanged,omitempty"`
	End       *attempt `json:"end,omitempty"`
}

// marker sets our lines apart from whatever a login script prints.
const marker = "capbench-ladder> "

const (
	chunkBytes    = 256 << 10
	maxEventBytes = 2 * chunkBytes
)

func writeEvent(w io.Writer, e event) error {
	text, err := json.Marshal(e)
	if err == nil {
		_, err = w.Write([]byte(marker + string(text) + "\n"))
	}
	return err
}

// readMarked calls visit with what follows the marker on each line that has one, until visit returns false. A last
// line that was cut short is left out.
func readMarked(r io.Reader, visit func(text []byte) bool) {
	for lines := bufio.NewReaderSize(r, maxEventBytes); ; {
		line, err := lines.ReadSlice('\n')
		if err == bufio.ErrBufferFull { //nolint:errorlint // it is never wrapped
			continue
		}
		if _, text, marked := bytes.Cut(line, []byte(marker)); err != nil || (marked && !visit(bytes.TrimRight(text, "\r\n"))) {
			return
		}
	}
}
