package reports

import (
	"slices"
	"strings"

	"github.com/capbench/capbench/records"
)

// isBuiltInOnCPU reports whether a campaign is a sound run of the built-in arms on a CPU, as a newcomer's first is.
func isBuiltInOnCPU(e *records.Entry) bool {
	c := &e.Campaign
	elsewhere := func(arm records.Arm) bool { return arm.Loop == "" || !strings.HasPrefix(c.DeviceOf(arm).Name, "cpu") }
	return isSound(e) && c.Mode == records.Run && !c.SelfCheck && len(c.Arms) > 1 && !slices.ContainsFunc(c.Arms, elsewhere)
}

// advice says what a newcomer might try next. It is empty for any other campaign.
func advice(e *records.Entry) []string {
	if !isBuiltInOnCPU(e) {
		return nil
	}
	return []string{
		"This shows the harness at work, but capture has little to gain on a CPU. To try next:",
		"  capbench run --device cuda   the same on a GPU, where launches cost microseconds (or hip, or tenstorrent)",
		"  capbench init                a campaign for your own engine, or for llama.cpp, vLLM or SGLang",
		"  capbench controls            plant faults, and watch the gates catch them",
	}
}
