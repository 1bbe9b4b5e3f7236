package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/records"
)

// cleanUpPatience is how long after_leg has once the campaign has been interrupted.
const cleanUpPatience = 30 * time.Second

// hook names the device as the host does, since only the engine is kept to its own cards.
func (p *Plan) hook(command []string, request protocol.Request) arms.Process {
	if len(command) == 0 {
		return arms.Process{}
	}
	if at := slices.IndexFunc(p.arms, func(arm *plannedArm) bool { return arm.toldName() == request.Arm && arm.place.told == request.Device }); at >= 0 {
		request.Device = p.arms[at].Device
	}
	return arms.Process{Args: command}.For(request)
}

func (p *Plan) findHooks(_ context.Context, arm *plannedArm) error {
	request := p.ownRequest(arm)
	return cmp.Or(p.need(p.hook(p.spec.BeforeLeg, request), "before_leg", ""), p.need(p.hook(p.spec.AfterLeg, request), "after_leg", ""))
}

// runHook runs before_leg or after_leg into the leg's log. spoiled is what has gone wrong with the leg so far.
func (r *run) runHook(ctx context.Context, key string, command []string, request protocol.Request, leg *records.Leg, log io.Writer, spoiled error) error {
	process := r.hook(command, request)
	if process.Args == nil {
		return nil
	}
	process.Env = map[string]string{
		"CAPBENCH_LEG_CAMPAIGN": r.entry.ID, "CAPBENCH_LEG_NUMBER": strconv.Itoa(leg.Number), "CAPBENCH_LEG_ARM": leg.Arm,
		"CAPBENCH_LEG_TRIPLE": strconv.Itoa(leg.Triple), "CAPBENCH_LEG_SPOILED": strconv.FormatBool(spoiled != nil),
	}
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	fmt.Fprintf(log, "\ncapbench: %s\n", key)
	if err := process.Run(ctx, log); err != nil {
		return errors.New(key + " failed: " + err.Error()) // its exit code must not be taken for the engine's
	}
	return nil
}

// cleanUp runs after_leg whatever became of the leg, since it may have to undo before_leg.
func (r *run) cleanUp(ctx context.Context, request protocol.Request, leg *records.Leg, log io.Writer, spoiled error) error {
	lingering, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(cleanUpPatience, func() { cancel(errors.New("it was still running long after the interrupt")) })
	})()
	return r.runHook(lingering, "after_leg", r.spec.AfterLeg, request, leg, log, spoiled)
}
