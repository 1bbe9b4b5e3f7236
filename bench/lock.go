package bench

import (
	"context"
	"io"
	"slices"

	"github.com/capbench/capbench/devices"
)

// lockDevices takes the user's lock, then the devices' in the order of their names, so that two campaigns cannot
// each hold what the other waits for.
func (p *Plan) lockDevices(ctx context.Context) (unlock func(), err error) {
	var ids []string
	for _, arm := range p.arms {
		ids = append(ids, arm.place.lockIDs...)
	}
	slices.Sort(ids)
	var held []io.Closer
	unlock = func() {
		for _, lock := range slices.Backward(held) {
			_ = lock.Close()
		}
	}
	waiting := func(holder string) { p.env.Progress.Note("waiting for the device: " + holder) }
	if p.spec.Lock != "" {
		lock, err := devices.LockFile(ctx, p.spec.Lock, waiting)
		if err != nil {
			return nil, err
		}
		held = append(held, lock)
	}
	for _, id := range slices.Compact(ids) {
		lock, err := devices.Lock(ctx, p.env.LockDir, id, waiting)
		if err != nil {
			unlock()
			return nil, err
		}
		held = append(held, lock)
	}
	return unlock, nil
}
