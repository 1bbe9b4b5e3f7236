package records

import (
	"slices"
	"time"
)

// A Ladder is a grid of models by hosts and devices. It is a view of a record's campaigns, not a line of it.
type Ladder struct {
	Name  string `json:"name"`
	Cells []Cell `json:"cells"` // by model, then by host and device
	// LeftOut has the cells that were not picked, as the record had them. With any, Cells is only a part of the grid.
	LeftOut []Cell `json:"left_out,omitempty"`

	Time time.Time `json:"time,omitzero"` // when the grid was made
	Git  *Git      `json:"git,omitempty"` // of the folder that the ladder ran from
}

// Whole returns the ladder with the cells that were left out among the others.
func (l *Ladder) Whole() *Ladder {
	whole := *l
	whole.Cells, whole.LeftOut = slices.Concat(l.Cells, l.LeftOut), nil
	return &whole
}

// A Cell is how one model fared on one device of one host.
type Cell struct {
	Model  string     `json:"model"`
	Host   string     `json:"host"`
	Device string     `json:"device"` // as it was asked for: empty for the host's best
	Status CellStatus `json:"status"`
	// Detail says why the status is not OK, where the campaign's own checks do not.
	Detail string `json:"detail,omitempty"`
	// Earlier is set if the result was not made by this run of the ladder.
	Earlier bool `json:"earlier"`
	// Entry is the cell's campaign without its legs, or nil if none began.
	Entry *Entry `json:"-"`
}

// A LadderHost is how a ladder set up the host on which it ran a campaign. Secrets are left out.
type LadderHost struct {
	Name  string            `json:"name"` // the ladder's for it
	Dir   string            `json:"dir,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	Setup string            `json:"setup,omitempty"`
}

// A CellStatus sums up a cell.
type CellStatus string

// The statuses of a cell.
const (
	CellOK          CellStatus = "OK"
	CellFail        CellStatus = "FAIL"
	CellUnsupported CellStatus = "RED-UNSUPPORTED" // refused by name, as was declared
	CellIncomplete  CellStatus = "INCOMPLETE"
)

// Place names the cell's column, such as "box/cuda:1".
func (c Cell) Place() string {
	if c.Device == "" {
		return c.Host
	}
	return c.Host + "/" + c.Device
}

// Count returns how many cells have the status.
func (l *Ladder) Count(status CellStatus) (count int) {
	for _, cell := range l.Cells {
		if cell.Status == status {
			count++
		}
	}
	return count
}

// Status is [Failed] if any cell failed, or else [Incomplete] if any has no result. A declared refusal is clean.
func (l *Ladder) Status() Status {
	switch {
	case l.Count(CellFail) > 0:
		return Failed
	case l.Count(CellIncomplete) > 0:
		return Incomplete
	}
	return Clean
}
