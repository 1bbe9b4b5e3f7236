package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/records"
)

// mostCards bounds the search for a host's cards.
const mostCards = 64

// A placement is where an arm's legs run, as they see it.
type placement struct {
	described  records.Device
	lockIDs    []string
	resettable []devices.Device // those that were named, and that capbench can open
	// told is the device by the name that it has for the engine, which sees only its own cards.
	told string
}

// open opens each device once.
func (p *Plan) open(name string) (devices.Device, error) {
	if p.devices[name] == nil {
		device, err := p.env.OpenDevice(name)
		if err != nil {
			return nil, err
		}
		p.devices[name] = device
	}
	return p.devices[name], nil
}

func (p *Plan) openDevice(ctx context.Context, arm *plannedArm) error {
	arm.place.told = arm.Device
	switch {
	case arm.isBuiltIn():
		return p.placeBuiltIn(ctx, arm)
	case arm.Device != "":
		return p.placeOutside(ctx, arm)
	case arm.Command != nil:
		p.assumeCards(ctx, arm)
	}
	return nil
}

func (p *Plan) placeBuiltIn(ctx context.Context, arm *plannedArm) (err error) {
	if names, _ := devices.ParseNames(arm.Device); len(names) > 1 {
		return problem.BadInput("arm %q is built in, and runs on one device, not on %s: name one, such as %s", arm.Name, names, names[0])
	}
	if err := decide.CheckDeviceName(arm.Device); arm.task == records.Decide && err != nil {
		return err
	}
	if arm.device, err = p.open(arm.Device); err != nil {
		return err
	}
	info := arm.device.Info()
	arm.Device = info.Name.String()
	if len(arm.Env)+len(arm.Unset) > 0 && p.env.DescribeDevice != nil { // they may choose another card, threads or kernels
		if info, err = p.env.DescribeDevice(ctx, arm.Device, p.process(arm).Variables()); err != nil {
			return fmt.Errorf("arm %q, with its own variables: %w", arm.Name, err)
		}
	}
	arm.place = placementOn(arm.Device, []devices.Info{info})
	arm.place.told = arm.Device
	if info.ID == arm.device.Info().ID {
		arm.place.resettable = []devices.Device{arm.device}
	}
	return nil
}

// placeOutside leaves an engine only the cards that are named by their index. With just a kind, or a choice of its own
// among its variables, it is on all that it can see.
func (p *Plan) placeOutside(ctx context.Context, arm *plannedArm) error {
	names, err := devices.ParseNames(arm.Device)
	if err != nil {
		return err
	}
	var named []devices.Device
	for _, name := range names {
		// The user's engine may well run where ours cannot. Its name is still enough to take turns by.
		if device, err := p.open(name.String()); err == nil {
			named = append(named, device)
		} else if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	if named != nil {
		arm.device = named[0]
	}

	kind := names[0].Kind
	shown := visibilityOf(kind, p.process(arm))
	if arm.Command == nil { // whoever started the server chose its cards
		shown.list = nil
	}
	switch {
	case kind != "cpu" && arm.Command != nil && (shown.isArmsOwn || !strings.Contains(arm.Device, ":")):
		arm.place = p.visibleCards(ctx, arm, shown)
	case !shown.has(names):
		arm.warn("arm %q names %s, but %s leaves only %d, counted from 0, and its engine is left those: name one of them, or unset the variable",
			arm.Name, names, strings.Join(shown.variables, " or "), len(shown.list))
		arm.place = p.visibleCards(ctx, arm, shown)
	default:
		p.placeOnNamed(arm, names, named, shown)
	}
	arm.place.told = cmp.Or(arm.place.told, arm.Device)
	arm.place.resettable = slices.DeleteFunc(named, func(device devices.Device) bool { return !slices.Contains(arm.place.lockIDs, device.Info().ID) })
	return nil
}

func (p *Plan) placeOnNamed(arm *plannedArm, names devices.Names, named []devices.Device, shown visibility) {
	cards := shown.entries(names)
	var infos []devices.Info
	for _, device := range named {
		infos = append(infos, device.Info())
	}
	arm.place = placementOn(names.String(), infos)
	if len(infos) < len(names) {
		arm.place = unopened(names.String(), shown.kind, cards)
	}
	switch launcher := p.process(arm).Intermediary(); {
	case shown.kind == "cpu":
		arm.place.described.Driver = "" // it names the built-in engine's kernels and threads
	case arm.Command == nil || arm.place.described.Simulated:
	case launcher != "":
		arm.warn("arm %q starts through %s, which may not pass on %s: see that its command picks %s itself", arm.Name, launcher, shown.variables[0], names)
	default:
		arm.place.told = shown.restrict(&arm.Launch, cards).String()
	}
}

// assumeCards places an engine that names no device on the accelerators that it can see, if there are any.
func (p *Plan) assumeCards(ctx context.Context, arm *plannedArm) {
	kinds := []string{"cuda"}
	if _, err := os.Stat("/dev/kfd"); err == nil { // loading ROCm takes a while
		kinds = append(kinds, "hip")
	}
	if arm.preset().Device == "tenstorrent" {
		kinds = []string{"tenstorrent"}
	}
	for _, kind := range kinds {
		if _, err := p.open(kind + ":0"); err != nil {
			continue
		}
		if place := p.visibleCards(ctx, arm, visibilityOf(kind, p.process(arm))); place.described.Model != "" && !place.described.Simulated {
			arm.place = place
			arm.place.described.Assumed = true
			return
		}
	}
}

// visibleCards returns all the cards of a kind that the arm's variables leave it.
func (p *Plan) visibleCards(ctx context.Context, arm *plannedArm, shown visibility) placement {
	var infos []devices.Info
	var names devices.Names
	for index := range mostCards {
		name := devices.Name{Kind: shown.kind, Index: index}
		info, err := p.infoFor(ctx, arm, name, shown)
		if err != nil {
			break
		}
		infos, names = append(infos, info), append(names, name)
	}
	label := cmp.Or(names.String(), arm.Device)
	if shown.isArmsOwn && len(shown.list) > 0 {
		label = shown.kind + ":" + strings.Join(shown.list, ",")
	}
	switch {
	case infos != nil:
		return placementOn(label, infos)
	case shown.list != nil:
		return unopened(label, shown.kind, shown.list)
	}
	named, _ := devices.ParseNames(arm.Device) // it has been read once
	return unopened(label, shown.kind, shown.entries(named))
}

func (p *Plan) infoFor(ctx context.Context, arm *plannedArm, name devices.Name, shown visibility) (devices.Info, error) {
	if shown.isArmsOwn {
		if p.env.DescribeDevice == nil {
			return devices.Info{}, errors.ErrUnsupported
		}
		return p.env.DescribeDevice(ctx, name.String(), p.process(arm).Variables())
	}
	device, err := p.open(name.String())
	if err != nil {
		return devices.Info{}, err
	}
	return device.Info(), nil
}

func placementOn(name string, infos []devices.Info) (place placement) {
	place.described.Name = name
	var makes []string
	for _, info := range infos {
		place.lockIDs, makes = append(place.lockIDs, info.ID), append(makes, info.Model)
		place.described.Driver, place.described.Simulated = info.Driver, info.Simulated
	}
	place.described.Model = strings.Join(makes, " + ")
	if len(infos) > 1 && len(slices.Compact(makes)) == 1 {
		place.described.Model = fmt.Sprintf("%d × %s", len(infos), makes[0])
	}
	return place
}

// unopened is for cards that are known only by the host's names for them.
func unopened(name, kind string, cards []string) (place placement) {
	place.described.Name = name
	for _, card := range cards {
		place.lockIDs = append(place.lockIDs, kind+":"+card)
	}
	return place
}

// reset resets each card that the arm names.
func (place placement) reset(ctx context.Context) error {
	for _, device := range place.resettable {
		if resetter, able := device.(devices.Resetter); able {
			if err := resetter.Reset(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (place placement) canReset() bool {
	if len(place.resettable) == 0 {
		return false
	}
	_, able := place.resettable[0].(devices.Resetter)
	return able
}

// watchedID returns the card whose sensors are read.
func (place placement) watchedID() string {
	if len(place.lockIDs) == 0 {
		return ""
	}
	return place.lockIDs[0]
}
