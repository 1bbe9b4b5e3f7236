package bench

import (
	"cmp"
	"context"
	"os"
	"runtime"

	"github.com/capbench/capbench/internal/revision"
	"github.com/capbench/capbench/records"
)

// describe fills in all that is needed to repeat the campaign.
func (p *Plan) describe(ctx context.Context) error {
	c, s := &p.Campaign, p.spec
	hostname, _ := os.Hostname() // a nameless host is still a host
	c.Name, c.Version, c.Command, c.Git = s.Name, p.env.Version, p.secrets.HideArgs(p.env.Command), revision.State(ctx, "")
	c.Rules = records.Rules
	c.Host = records.Host{Name: hostname, Platform: runtime.GOOS + "/" + runtime.GOARCH, Cores: runtime.NumCPU()}
	c.TimeoutSeconds, c.Reset, c.Waivers = s.Timeout.Seconds(), s.Reset, s.Waivers
	c.BeforeLeg, c.AfterLeg = p.secrets.HideArgs(s.BeforeLeg), p.secrets.HideArgs(s.AfterLeg)
	c.Limits = records.Limits{Equivalence: *s.Equivalence, NearTie: *s.NearTie, MeanKL: *s.MeanKL, MaxKL: *s.MaxKL, Disagreements: *s.Disagreements}
	c.Limits.Absolute, c.Limits.Relative = s.Absolute, s.Relative
	// Two sound sets of BF16 kernels are this far apart.
	c.Limits.LooseMeanKL, c.Limits.LooseMaxKL = *cmp.Or(p.given.MeanKL, new(5e-3)), *cmp.Or(p.given.MaxKL, new(0.1))

	var names []string
	for i, arm := range p.arms {
		described, model, device, err := p.describeArm(ctx, arm)
		if err != nil {
			return err
		}
		if i == 0 {
			c.Model, c.Device = model, device
		}
		if model != c.Model {
			described.Model = &model
		}
		if device != c.Device {
			described.Device = &device
		}
		c.Arms, names = append(c.Arms, described), append(names, arm.Name)
	}
	c.Order = [][]string{}
	if c.Mode == records.Run {
		c.Order = Order(names, *s.Triples)
		p.planLooks(names)
	}
	return nil
}

func (p *Plan) describeArm(ctx context.Context, arm *plannedArm) (described records.Arm, model records.Model, device records.Device, err error) {
	described = records.Arm{
		Name: arm.Name, Loop: arm.Loop, Head: arm.Head, Match: arm.Match, MatchUnderLoad: arm.matchUnderLoad, Replays: arm.Replays,
		Command: p.secrets.HideArgs(p.process(arm).Args), Env: p.secrets.HideVariables(arm.Env), Unset: arm.Unset, Dir: arm.Dir,
		Preset: arm.Preset, Patterns: arm.Patterns, VersionCommand: p.secrets.HideArgs(arm.VersionCommand), Version: arm.version,
		SameAs: p.sameAs(arm), Warnings: arm.warnings, HostFree: arm.HostFree, Witness: arm.witnessed, NoWitness: arm.noWitness,
	}
	if arm.Revision != "" {
		described.Revision, described.Build = arm.Revision, p.secrets.HideArgs(arm.Build)
	}
	if arm.Server != nil {
		described.Server = p.describeServer(*arm.Server)
	}
	if arm.isBuiltIn() {
		described.BytesPerToken = p.bytesPerToken(arm)
		described.Command[0] = "capbench" // its path is often a temporary one, and the digest says which build it was
	}
	p.describeSources(ctx, arm, &described)
	model.Name = p.secrets.Hide(arm.Model)
	if arm.model != nil {
		model.Seeded = arm.model.Seeded()
		model.Digest, err = p.once("model "+arm.Model, func() (string, error) { return arm.model.Digest(ctx) })
	} else {
		model.Digest = p.outsideModelDigest(ctx, arm)
	}
	return described, model, arm.place.described, cmp.Or(err, context.Cause(ctx))
}

func (p *Plan) once(key string, compute func() (string, error)) (value string, err error) {
	if value, known := p.digests[key]; known {
		return value, nil
	}
	p.digests[key], err = compute()
	return p.digests[key], err
}
