// Package tenstorrent runs the built-in engine on Tenstorrent cards, or on their simulator ttsim. It drives ttnn
// through a Python worker, which it carries inside the binary.
package tenstorrent

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models"
)

// testedTTNN is the version that the simulator tests pass on.
const testedTTNN = "0.75.0"

// ttnn will not open one Blackhole of a board with several unless it is told the mesh. A P150's is that of one chip.
const (
	meshVariable = "TT_MESH_GRAPH_DESC_PATH"
	oneChipMesh  = "tt_metal/fabric/mesh_graph_descriptors/p150_mesh_graph_descriptor.textproto"
)

// A chip is a card or a simulator: what there is to run on, before any software is considered.
type chip struct {
	info     devices.Info
	address  string        // on the PCI bus; empty for a simulator
	defaults []string      // variables for the worker, which the user's own override
	settings []string      // variables for the worker, which override the user's
	patience time.Duration // the watchdog's, unless the user sets it

	oneOfSeveral bool // a Blackhole that shares its board
}

type device struct {
	chip
	python string
	ttnn   string // its version
	root   string // holds dev and sys
}

var _ interface {
	devices.Resetter
	devices.FatalReporter
} = (*device)(nil)

// Open returns the simulator if TT_METAL_SIMULATOR names one, and otherwise the card with the given index among
// those that TT_VISIBLE_DEVICES leaves. It neither opens the card nor loads ttnn. If anything is missing, the error
// says how to get it and matches [errors.ErrUnsupported].
func Open(index int) (devices.Device, error) { return open("/", index) }

// open looks for cards in the /dev and /sys under root.
func open(root string, index int) (devices.Device, error) {
	found, err := findChip(root, index)
	if err != nil {
		return nil, err
	}
	if _, set := os.LookupEnv("TT_METAL_SLOW_DISPATCH_MODE"); set {
		return nil, problem.Refused("tenstorrent is not available: traces need fast dispatch; unset TT_METAL_SLOW_DISPATCH_MODE")
	}
	if found.patience, err = readPatience(found.patience); err != nil {
		return nil, err
	}
	has, err := findPython()
	if err != nil {
		return nil, err
	}
	found.info.Name = devices.Name{Kind: "tenstorrent", Index: index}
	found.info.Driver = "ttnn " + has.TTNN + found.info.Driver
	if found.oneOfSeveral {
		found.settings = append(found.settings, meshVariable+"="+filepath.Join(has.Root, oneChipMesh))
	}
	return &device{chip: found, python: has.path, ttnn: has.TTNN, root: root}, nil
}

func findChip(root string, index int) (chip, error) {
	if library := os.Getenv(simulatorVariable); library != "" {
		return findSimulator(library, index)
	}
	return findCard(root, index)
}

func (d *device) Info() devices.Info { return d.info }

// fatal matches ttnn's fatal errors, its warning of an allocation under a live trace, and ttsim's errors.
var fatal = regexp.MustCompile(`\bTT_(FATAL|THROW|ASSERT)\b|unsafe due to the existence of an active trace|\[\d+\] ERROR: \w+: `)

func (d *device) FatalPattern() *regexp.Regexp { return fatal }

func (d *device) Open(model *models.Model, options devices.Options) (devices.Session, error) {
	if err := d.Check(model, options); err != nil {
		return nil, err
	}
	w, err := startWorker(d.python, d.chip)
	if err != nil {
		return nil, err
	}
	opened, err := newSession(w, model, options)
	if err != nil {
		_ = w.close()
		if d.ttnn != testedTTNN {
			err = fmt.Errorf("%w; this is ttnn %s, and capbench is tested with %s", err, d.ttnn, testedTTNN)
		}
		return nil, fmt.Errorf("loading %s on %s: %w", model.Name, d.info.Name, err)
	}
	return opened, nil
}
