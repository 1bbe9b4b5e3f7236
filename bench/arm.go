package bench

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/decide"
	"github.com/capbench/capbench/internal/footprint"
	"github.com/capbench/capbench/internal/revision"
	"github.com/capbench/capbench/models"
	"github.com/capbench/capbench/records"
)

// A plannedArm is an arm with all that it needs in order to run. Its Model and Device are filled in from the
// campaign's.
type plannedArm struct {
	Arm
	index  int
	model  *models.Model  // nil unless a built-in arm runs the same one
	device devices.Device // nil if an outside arm names none, or one that we have no access to
	place  placement
	fatal  *regexp.Regexp
	tree   revision.Tree // set if it has a revision

	sources   sources
	warnings  []string
	version   string
	witnessed bool
	noWitness string // why not, if a witness was wanted
}

func (a *plannedArm) isSimulated() bool { return a.device != nil && a.device.Info().Simulated }

func (a *plannedArm) isBuiltInOnCPU() bool {
	return a.isBuiltIn() && a.device.Info().Name.Kind == "cpu"
}

// eachArm does each step for all arms before the next.
func (p *Plan) eachArm(ctx context.Context, steps ...func(context.Context, *plannedArm) error) error {
	for _, step := range steps {
		for _, arm := range p.arms {
			if err := step(ctx, arm); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Plan) openModel(ctx context.Context, arm *plannedArm) error {
	if arm.isBuiltIn() && arm.Model != "" && p.models[arm.Model] == nil {
		model, err := models.Open(ctx, arm.Model, models.Options{Progress: p.env.Progress.Download})
		if err != nil {
			return err
		}
		p.models[arm.Model], p.model = model, cmp.Or(p.model, model)
	}
	arm.model = p.models[arm.Model]
	p.noteConversion(arm)
	return nil
}

// modelConfig is zero unless the model is on this machine and capbench can read it, which an outside engine's need not be.
func (a *plannedArm) modelConfig(ctx context.Context) models.Config {
	if a.model != nil {
		return a.model.Config
	}
	path := footprint.Model(a.Model, a.Dir)
	if path == "" {
		return models.Config{}
	}
	model, err := models.Open(ctx, path, models.Options{})
	if err != nil {
		return models.Config{}
	}
	defer model.Close()
	return model.Config
}

// noteConversion warns, on the first arm that it concerns, that a device will not run the weights as they are stored.
func (p *Plan) noteConversion(arm *plannedArm) {
	converter, converts := arm.device.(devices.Converter)
	if !converts || !arm.isBuiltIn() || arm.model == nil {
		return
	}
	said := converter.Conversion(arm.model)
	if said != "" && !slices.ContainsFunc(p.arms, func(other *plannedArm) bool { return slices.Contains(other.warnings, said) }) {
		arm.warn("%s", said)
	}
}

// check reports whether every arm can run the workload.
func (p *Plan) check(workload *records.Workload) error {
	for _, arm := range p.arms {
		if !arm.isBuiltIn() && workload.BuiltInOnly {
			continue
		}
		request, err := p.request(arm, workload)
		if err != nil {
			return err
		}
		if !arm.isBuiltIn() {
			if err := p.runner(arm, workload.Concurrency, nil).Check(request); err != nil {
				return fmt.Errorf("arm %q: %w", arm.Name, err)
			}
			continue
		}
		if err := arm.checkBuiltIn(request); err != nil {
			return err
		}
	}
	return nil
}

func (a *plannedArm) checkBuiltIn(request protocol.Request) error {
	if request.Task == records.Decide {
		return decide.Engine{Device: a.device, Model: a.model}.CheckLeg(request)
	}
	return capture.Engine{Device: a.device, Model: a.model, RoundHead: a.Head == "bf16"}.Check(request)
}

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

// fileName is safe on any file system, and differs for each arm of a campaign.
func (a *plannedArm) fileName() string {
	name := strings.Trim(notInFileName.ReplaceAllString(strings.ToLower(a.Name), "-"), "-")
	return strings.TrimRight(fmt.Sprintf("arm%d-%.40s", a.index+1, name), "-")
}
