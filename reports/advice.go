package reports

import (
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// advice says what a sound run of the built-in arms on a CPU means and what to try next, since that is what a
// newcomer sees first. It is empty for any other campaign.
func advice(e *records.Entry) []string {
	c := &e.Campaign
	elsewhere := func(arm records.Arm) bool { return arm.Loop == "" || !strings.HasPrefix(c.DeviceOf(arm).Name, "cpu") }
	if !isSound(e) || c.Mode != records.Run || c.SelfCheck || len(c.Arms) < 2 || slices.ContainsFunc(c.Arms, elsewhere) {
		return nil
	}
	return []string{
		"Capture has little to gain on a CPU, where a launch is only a function call. To try next:",
		"  capbench run --device cuda   the same on a GPU, where launches cost microseconds (or hip, or tenstorrent)",
		"  capbench init                a campaign for your own engine, or for llama.cpp, vLLM or SGLang",
		"  capbench controls            plant faults, and watch the gates catch them",
	}
}
