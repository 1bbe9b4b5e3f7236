package bench

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms"
	"github.com/capbench/capbench/bench/internal/decisions"
	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/secrets"
	"github.com/capbench/capbench/models"
	"github.com/capbench/capbench/records"
)

// A Plan is a campaign that has been checked and is ready to run.
type Plan struct {
	// Campaign is what will be recorded.
	Campaign records.Campaign

	// DumpDir, if set, is where a comparison leaves the tensors of the step that it looks into.
	DumpDir string
	// FailFast ends the run after the first workload that fails a gate. The campaign is then incomplete.
	FailFast bool

	env     Environment
	given   Spec // as it came
	spec    Spec
	arms    []*plannedArm
	model   *models.Model // the one whose tokenizer gives the recorded prompts; nil with only outside arms
	models  map[string]*models.Model
	devices map[string]devices.Device
	digests map[string]string // of models and executables, so that each is read once
	secrets secrets.Set
	witness witnessLibraries

	battery  proof.Battery
	budgeted map[string]bool // the workloads that the budget may cut short

	ruler decisions.Ruler // for making up requests

	reference *heldTo
	savedOwn  int // how many of the prompts to save are the user's
}

// Prepare checks a spec against its models and devices, downloading a model if need be. It writes no record and
// loads nothing onto a device, so a campaign that cannot run leaves no trace. Close the plan afterwards.
func Prepare(ctx context.Context, mode records.Mode, spec Spec, env Environment) (*Plan, error) {
	if env.Progress == nil {
		env.Progress = silent{}
	}
	env.LockDir = cmp.Or(env.LockDir, os.TempDir())
	p := &Plan{
		env: env, models: map[string]*models.Model{}, devices: map[string]devices.Device{}, digests: map[string]string{},
		budgeted: map[string]bool{}, ruler: decisions.NewRuler([2]int{}),
	}
	if err := p.prepare(ctx, mode, spec); err != nil {
		_ = p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Plan) prepare(ctx context.Context, mode records.Mode, spec Spec) (err error) {
	p.given = spec
	if spec, err = spec.normalized(mode); err != nil { // before any download
		return err
	}
	if spec, err = p.openReference(mode, spec.atHome()); err != nil {
		return err
	}
	for _, arm := range spec.Arms {
		arm.Model, arm.Device = cmp.Or(arm.Model, spec.Model), cmp.Or(arm.Device, spec.Device)
		p.arms = append(p.arms, &plannedArm{Arm: arm, index: len(p.arms)})
	}
	// A model that was named is refused before any device is looked for. The default one depends on the device.
	if err := p.eachArm(ctx, p.findRevision, p.anchorModel, p.openModel, p.openDevice); err != nil {
		return err
	}
	simulated := slices.ContainsFunc(p.arms, (*plannedArm).isSimulated)
	for _, arm := range p.arms {
		if arm.isBuiltIn() && arm.Model == "" {
			arm.Model = defaultModel(spec.Task, simulated)
		}
	}
	if err := p.eachArm(ctx, p.openModel); err != nil {
		return err
	}
	p.spec = spec.withDefaults(simulated)
	if err := p.spec.validate(mode); err != nil {
		return err
	}
	p.Campaign = records.Campaign{Mode: mode, Task: spec.Task, SelfCheck: spec.SelfCheck != ""}
	if err := p.eachArm(ctx, p.fitContext); err != nil {
		return err
	}
	if err := p.planWorkloads(spec.Prompts == nil, simulated); err != nil {
		return err
	}
	if err := p.planReference(); err != nil {
		return err
	}
	p.findSecrets()
	if err := p.eachArm(ctx, p.equip, p.findIdleKeys, p.findHooks, p.buildRevision, p.findProgram, p.findModelFile, p.findUnable, p.askVersion, p.chooseWitness); err != nil {
		return err
	}
	if err := p.describe(ctx); err != nil {
		return err
	}
	return p.admitArms(ctx)
}

func (p *Plan) findSecrets() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		p.secrets.AddVariable(name, value)
	}
	p.secrets.AddArgs(p.env.Command)
	p.secrets.AddArgs(p.spec.BeforeLeg)
	p.secrets.AddArgs(p.spec.AfterLeg)
	for _, arm := range p.arms {
		p.secrets.AddArgs(arm.Command)
		p.secrets.AddVariable("", arm.Model)
		p.secrets.AddArgs(arm.VersionCommand)
		if server, isServer := p.runner(arm, 1, nil).(arms.Server); isServer {
			p.findServerSecrets(server)
		}
		for name, value := range arm.Env {
			p.secrets.AddVariable(name, value)
		}
	}
}

// Close releases the plan's models and temporary files.
func (p *Plan) Close() error {
	errs := []error{p.witness.folder.Remove()}
	for _, model := range p.models {
		errs = append(errs, model.Close())
	}
	return errors.Join(errs...)
}
