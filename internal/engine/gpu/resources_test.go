package gpu

import (
	"strings"
	"testing"
)

func TestFitFailsOnlyPastEachLimit(t *testing.T) {
	k, limits := Kernel{Name: "k", Threads: 96}, Limits{Registers: 128 * 50, Shared: 1000}
	for want, change := range map[string]func(*Resources){
		"":                     func(*Resources) {},
		"4 bytes of scratch":   func(r *Resources) { r.Scratch = 4 },
		"but can have 95":      func(r *Resources) { r.MaxThreads-- },
		"1001 bytes of shared": func(r *Resources) { r.Shared++ },
		"needs 6528 registers": func(r *Resources) { r.Registers++ }, // two whole waves
		"waves are 16 wide":    func(r *Resources) { r.Wave = 16 },
		"waves are 0 wide":     func(r *Resources) { r.Wave = 0 },
	} {
		r := Resources{Registers: 50, Shared: 1000, Wave: 64, MaxThreads: 96}
		change(&r)
		if got := k.Fit(r, limits).Failures; len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%+v: got %q, want %q", r, got, want)
		}
	}
}
