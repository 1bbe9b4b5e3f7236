package bench

import (
	"context"
	"fmt"
	"slices"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/records"
)

// meter returns nil for an arm whose limit cannot be known: an outside engine reads what it likes.
func (p *Plan) meter(arm *plannedArm) devices.BandwidthMeter {
	meter, able := arm.device.(devices.BandwidthMeter)
	if !able || !arm.isBuiltIn() || arm.device.Info().Simulated || p.env.Probe == nil || arm.task != records.Generate {
		return nil
	}
	return meter
}

// bytesPerToken returns the mean traffic of the timed workload's steps, or 0 if it is not known.
func (p *Plan) bytesPerToken(arm *plannedArm) int64 {
	meter, workload := p.meter(arm), p.Campaign.TimedWorkload()
	if meter == nil || workload == nil {
		return 0
	}
	request, err := p.request(arm, workload)
	if err != nil {
		return 0
	}
	positions := 0.0
	for i, prompt := range request.Prompts {
		// Step 1 attends to the prompt and one token, and the last to all but the token that it picks.
		positions += float64(len(prompt.IDs)) + float64(request.TokensFor(i))/2
	}
	// A full batch reads the weights once, and a cache for each request.
	requests, mean := max(min(workload.Concurrency, len(request.Prompts)), 1), positions/float64(len(request.Prompts))
	return arm.model.BytesPerStep(float64(requests)*mean, meter.CacheValueBytes()) / int64(requests)
}

// probeBefore measures the device's bandwidth ahead of its first leg in every other triple, since a shared
// machine's changes by the minute. It returns 0 for any other leg. A probe that fails costs the figure, not the campaign.
func (r *run) probeBefore(ctx context.Context, job legJob) float64 {
	probed := func(leg records.Leg) bool {
		return leg.Triple == job.round && leg.Bandwidth > 0 && r.arm(leg.Arm).Device == job.arm.Device
	}
	if job.round%2 == 0 || r.meter(job.arm) == nil || slices.ContainsFunc(r.entry.Legs, probed) {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, *r.spec.Timeout)
	defer cancel()
	bandwidth, err := r.env.Probe(ctx, job.arm.Device)
	if err != nil && ctx.Err() == nil {
		r.env.Progress.Note(fmt.Sprintf("the bandwidth of %s could not be measured: %v", job.arm.Device, err))
	}
	return bandwidth
}
