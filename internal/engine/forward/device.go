// Package forward is the transformer's forward, written once as a list of [op.Op] for any [op.Machine].
package forward

import (
	"fmt"
	"math"
	"slices"
	"sort"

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
	if why := d.cannotTake(c); why != "" {
		return problem.Refused("%s: %s: use --device cpu", model.Name, why)
	}
	n := newNetwork(model, options, d.Traits, alone)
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

// cannotTake says which of a model's sizes the kernels cannot take, or returns "".
func (d *Device) cannotTake(c models.Config) string {
	const unlimited = math.MaxInt
	multiple, recur, most := d.Traits.Multiple, c.DeltaNet, d.Traits.MaxRecur
	for _, size := range []struct {
		key                   string
		value, most, multiple int
	}{
		{"head_dim", c.HeadSize, d.Traits.MaxHeadSize, multiple}, {"hidden_size", c.Hidden, unlimited, multiple},
		{"intermediate_size", c.MLP, unlimited, multiple}, {"shared_expert_intermediate_size", c.SharedMLP, unlimited, multiple},
		{"linear_key_head_dim", recur.KeySize, most.KeySize, multiple}, {"linear_value_head_dim", recur.ValueSize, most.ValueSize, multiple},
		{"linear_conv_kernel_dim", recur.Taps, most.Taps, 1},
	} {
		if size.value > size.most {
			return fmt.Sprintf("%s %d is over the limit of %d on %s", size.key, size.value, size.most, d.About.Name)
		}
		if size.value%size.multiple != 0 {
			return fmt.Sprintf("%s %d is not a multiple of %d, which %s needs", size.key, size.value, size.multiple, d.About.Name)
		}
	}
	return ""
}

// lacks names a weight type or an operation that the network needs and the device has no kernel for, or returns "".
func (d *Device) lacks(n *network) string {
	for _, tensor := range n.weights.All() {
		if !slices.Contains(d.Traits.Types, tensor.Type) {
			return fmt.Sprintf("weight type %s (for %s)", tensor.Type, tensor.Name)
		}
	}
	p := n.single(n.state, n.state)
	for _, o := range append(p.ops, p.head(), n.pick(1)) {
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
	return onNewMachine(d, model, func(machine *countingMachine) (devices.Session, error) {
		return newSession(machine, d.Traits, model, options)
	})
}

var _ devices.Batcher = (*Device)(nil)

// CheckBatch is like Check, and names the largest batch that would fit if this one does not.
func (d *Device) CheckBatch(model *models.Model, options devices.Options, slots int) error {
	if err := d.Check(model, options); err != nil {
		return err
	}
	if !d.Traits.Runs(op.Gather{}) {
		return problem.Refused("batches are not implemented on %s: set concurrency (--concurrency) to 1, or use another device", d.About.Name)
	}
	if slots < 1 || options.Taps {
		return problem.BadInput("a batch needs at least one slot, and has no taps")
	}
	// The driver, the graphs and the process itself need memory too.
	room := d.About.Memory - min(d.About.Memory/8, 1<<30)
	needs := func(slots int) int64 { return model.Weights.Bytes() + newNetwork(model, options, d.Traits, slots).size }
	if needs(slots) <= room {
		return nil
	}
	fits := max(sort.Search(slots, func(fewer int) bool { return needs(fewer+1) > room }), 1)
	return problem.BadInput("%d requests of %d positions do not fit on %s with %s: they need %s, and it has room for %s; set concurrency (--concurrency) to %d or less, or use fewer tokens",
		slots, options.Positions, d.About.Name, model.Name, gigabytes(needs(slots)), gigabytes(room), fits)
}

// OpenBatch loads the model onto a new machine, with so many slots.
func (d *Device) OpenBatch(model *models.Model, options devices.Options, slots int) (devices.Batch, error) {
	if err := d.CheckBatch(model, options, slots); err != nil {
		return nil, err
	}
	return onNewMachine(d, model, func(machine *countingMachine) (devices.Batch, error) {
		return newBatch(machine, d.Traits, model, options, slots)
	})
}

func onNewMachine[T any](d *Device, model *models.Model, open func(*countingMachine) (T, error)) (none T, err error) {
	machine, err := d.NewMachine()
	if err != nil {
		return none, err
	}
	opened, err := open(newCountingMachine(machine))
	if err != nil {
		_ = machine.Close()
		return none, fmt.Errorf("loading %s on %s: %w", model.Name, d.About.Name, err)
	}
	return opened, nil
}

func gigabytes(bytes int64) string { return fmt.Sprintf("%.1f GB", float64(bytes)/1e9) }
