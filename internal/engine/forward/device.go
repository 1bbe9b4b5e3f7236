// Package forward is the transformer's forward, written once as a list of [op.Op] for any [op.Machine].
package forward

import (
	"fmt"
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/op"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/models"
)

// Device makes a [devices.Device] of a kind of machine.
type Device struct {
	About      devices.Info
	Traits     op.Traits
	NewMachine func() (op.Machine, error)
}

// Info describes the device.
func (d *Device) Info() devices.Info { return d.About }

// Check refuses a model that needs a kernel which the device lacks, whose shape the kernels cannot take,
// or that is larger than the device.
func (d *Device) Check(model *models.Model, options devices.Options) error {
	c := model.Config
	if options.Positions < 1 {
		return problem.BadInput("a session needs at least one position, not %d", options.Positions)
	}
	if c.HeadSize > d.Traits.MaxHeadSize {
		return problem.Refused("%s: head_dim %d is over the limit of %d on %s: use --device cpu", model.Name, c.HeadSize, d.Traits.MaxHeadSize, d.About.Name)
	}
	for _, size := range []struct {
		key   string
		value int
	}{{"hidden_size", c.Hidden}, {"intermediate_size", c.MLP}, {"head_dim", c.HeadSize}} {
		if size.value%d.Traits.Multiple != 0 {
			return problem.Refused("%s: %s %d is not a multiple of %d, which %s needs: use --device cpu",
				model.Name, size.key, size.value, d.Traits.Multiple, d.About.Name)
		}
	}
	n := newNetwork(model, options, d.Traits)
	if lacking := d.lacks(&n); lacking != "" {
		return problem.Refused("%s needs %s, which is not implemented on %s: use --device cpu", model.Name, lacking, d.About.Name)
	}
	weights, working := model.Weights.Bytes(), n.size
	if weights+working > d.About.Memory {
		return problem.BadInput("%s is too large for %s, which has %s: it needs %s for weights and %s for %d positions; choose a smaller model, fewer tokens or another device",
			model.Name, d.About.Name, gigabytes(d.About.Memory), gigabytes(weights), gigabytes(working), options.Positions)
	}
	return nil
}

// lacks names a weight type or an operation that the network needs and the device has no kernel for, or returns "".
func (d *Device) lacks(n *network) string {
	for _, tensor := range n.weights.All() {
		if !slices.Contains(d.Traits.Types, tensor.Type) {
			return fmt.Sprintf("weight type %s (for %s)", tensor.Type, tensor.Name)
		}
	}
	p := n.layers(1, n.state, n.state)
	for _, o := range append(p.ops, p.head(), n.pick()) {
		if !d.Traits.Runs(o) {
			return "the operation " + op.Name(o)
		}
	}
	return ""
}

// Open loads the model onto a new machine.
func (d *Device) Open(model *models.Model, options devices.Options) (devices.Session, error) {
	if err := d.Check(model, options); err != nil {
		return nil, err
	}
	machine, err := d.NewMachine()
	if err != nil {
		return nil, err
	}
	opened, err := newSession(machine, d.Traits, model, options)
	if err != nil {
		_ = machine.Close()
		return nil, fmt.Errorf("loading %s on %s: %w", model.Name, d.About.Name, err)
	}
	return opened, nil
}

func gigabytes(bytes int64) string { return fmt.Sprintf("%.1f GB", float64(bytes)/1e9) }
