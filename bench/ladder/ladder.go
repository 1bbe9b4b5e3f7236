// Package ladder runs a campaign for each model on each device of each host, and merges them into one record.
//
// Every cell takes the same path. A shell on the cell's host, reached directly or with ssh, starts capbench as an
// agent ([Serve]). The agent runs "capbench run", itself or as a Slurm job, and sends each leg back as it ends. It
// stops the campaign when its standard input closes, so nothing outlives the ladder, however that ends.
package ladder

import (
	"cmp"
	"context"
	"sync"

	"github.com/capbench/capbench/bench/gate"
	"github.com/capbench/capbench/records"
)

// A Cell is one campaign to run.
type Cell struct {
	Model  string // the row's label
	Row    string // what picks the row: its label without a sweep's point
	Host   *Host
	Device string // empty for the host's best
	// Campaign is the text of a YAML campaign file that names the model and the device.
	Campaign string
	// Engines are the campaign's arms, and Inputs whatever else it reads on its host. If a file of either changes, a
	// finished cell runs again.
	Engines []Engine
	Inputs  []Input
	// Unsupported, if set, declares that the campaign is refused with a message that has these words.
	Unsupported string
	// Gate has the thresholds on its speed. Like Unsupported, it can change without the cell running again.
	Gate gate.Gate
}

// Options are what the program around this package supplies.
type Options struct {
	// Self is the path of this capbench, and Builds has those for other platforms. Hosts are sent the one that fits.
	Self   string
	Builds Builds
	// AgentArgs are the arguments with which capbench calls [Serve].
	AgentArgs []string
	// Command, if not nil, returns what a cell's campaign records as the way to run it again.
	Command func(cell Cell) []string
	// Again runs finished cells too, and starts half-done ones afresh.
	Again bool

	// Said is given each line of a campaign's progress, and Ended each cell's result. Either may be nil, and no two
	// calls overlap.
	Said  func(cell records.Cell, line string)
	Ended func(cell records.Cell)
	// Stepped, if set, is given the lines that announce a leg or a download, in place of Said.
	Stepped func(cell records.Cell, step string)
}

// A runner is one call of [Run].
type runner struct {
	Options
	record  *records.Writer
	telling sync.Mutex
}

// A route is what the cells of one host share.
type route struct {
	install func() (programs, error)
	logins  chan struct{} // has an item for each connection that is being made
}

// maxLogins stays under the 10 at which sshd starts to drop connections that have not yet logged in.
const maxLogins = 4

// Run runs the cells that the record has no result for, and returns the result of every cell, in order. Whatever
// goes wrong with a cell or its host, an ended context included, is that cell's result and not an error.
func Run(ctx context.Context, cells []Cell, record *records.Writer, options Options) ([]records.Cell, error) {
	earlier, err := recall(cells, record.Dir())
	if err != nil {
		return nil, err
	}
	r := &runner{Options: options, record: record}
	results := make([]records.Cell, len(cells))
	var workers sync.WaitGroup
	for host, lanes := range lanesOf(cells) {
		way := route{sync.OnceValues(func() (programs, error) { return r.install(ctx, host) }), make(chan struct{}, maxLogins)}
		slots := make(chan struct{}, host.atOnce())
		for _, lane := range lanes {
			workers.Go(func() {
				for _, i := range lane {
					slots <- struct{}{}
					results[i] = r.runCell(ctx, &cells[i], earlier[i], way)
					<-slots
					r.tellEnded(results[i])
				}
			})
		}
	}
	workers.Wait()
	return results, nil
}

// Recall returns the results that the record in dir has for the cells, without reaching any host.
func Recall(cells []Cell, dir string) ([]records.Cell, error) {
	earlier, err := recall(cells, dir)
	if err != nil {
		return nil, err
	}
	results := make([]records.Cell, len(cells))
	for i := range cells {
		results[i] = judge(&cells[i], cmp.Or(earlier[i], &attempt{Message: "not run yet"}))
		results[i].Earlier = earlier[i] != nil
	}
	return results, nil
}

// lanesOf groups the indices of the cells that must take turns: those on one device. Slurm hands out devices by
// itself, so there each cell has a lane.
func lanesOf(cells []Cell) map[*Host][][]int {
	all := map[*Host][][]int{}
	type place struct {
		host   *Host
		device string
	}
	laneAt := map[place]int{}
	for i, cell := range cells {
		at := place{cell.Host, cell.Device}
		if _, known := laneAt[at]; !known || cell.Host.Slurm != nil {
			laneAt[at], all[cell.Host] = len(all[cell.Host]), append(all[cell.Host], nil)
		}
		all[cell.Host][laneAt[at]] = append(all[cell.Host][laneAt[at]], i)
	}
	return all
}

func (r *runner) tell(cell *Cell, e event) {
	r.telling.Lock()
	defer r.telling.Unlock()
	listener := r.Said
	if e.Step && r.Stepped != nil {
		listener = r.Stepped
	}
	if listener != nil {
		listener(cell.blank(), cell.Host.hideSecrets(e.Said))
	}
}

func (r *runner) tellEnded(result records.Cell) {
	r.telling.Lock()
	defer r.telling.Unlock()
	if r.Ended != nil {
		r.Ended(result)
	}
}

func (c *Cell) blank() records.Cell {
	return records.Cell{Model: c.Model, Host: c.Host.Name, Device: c.Device}
}
