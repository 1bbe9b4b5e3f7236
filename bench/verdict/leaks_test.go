package verdict_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestMemoryThatRisesWithEveryRepeatedRequestIsALeakEvenWithACache(t *testing.T) {
	for _, c := range []struct {
		earlier   int64
		megabytes []int64
		want      records.Status
	}{
		{9, []int64{9, 10, 11, 12, 13}, records.Failed},
		{9, []int64{9, 10, 11, 11, 13}, records.Clean},
		{20, []int64{9, 10, 11, 12, 13}, records.Clean},
	} {
		f := healthy(2)
		f.each("b", func(_ *records.Leg, g *records.Generation) { g.MemoryBytes = new(c.earlier << 20) })
		f.untimed("cache", len(c.megabytes), 8, func(request int, g *records.Generation) { g.MemoryBytes = new(c.megabytes[request] << 20) })
		f.campaign.Workloads[1].Memory = true
		f.campaign.Workloads[1].Prompts = slices.Repeat([]records.Prompt{{Text: "p", Cache: true}}, len(c.megabytes))
		wantStatus(t, f.judge(), c.want)
	}
}

func TestALeakTooSlowForOneWorkloadAddsUp(t *testing.T) {
	for _, c := range []struct {
		workloads int
		leaking   []string
		want      records.Status
	}{
		{3, []string{"b"}, records.Failed},
		{2, []string{"b"}, records.Clean},
		{3, []string{"a", "b"}, records.Clean},
	} {
		f := healthy(2)
		for i := range c.workloads {
			f.untimed(fmt.Sprint("w", i), 50, 8, func(int, *records.Generation) {})
		}
		used := map[string]int64{}
		for i := range f.legs {
			leg := &f.legs[i]
			for k := range leg.Generations {
				if slices.Contains(c.leaking, leg.Arm) {
					used[leg.Arm] += 40 << 10
				}
				leg.Generations[k].MemoryBytes = new(used[leg.Arm])
			}
		}
		wantStatus(t, f.judge(), c.want)
	}
}

func TestACacheThatFillsUpInEveryArmIsNoLeak(t *testing.T) {
	for _, c := range []struct {
		growing []string
		most    int64 // megabytes
		want    records.Outcome
	}{
		{[]string{"a", "b"}, 50, records.Unchecked},
		{[]string{"a", "b"}, 100, records.Fail},
		{[]string{"b"}, 50, records.Fail},
	} {
		f := healthy(2)
		first := len(f.legs)
		f.untimed("early", 50, 8, func(int, *records.Generation) {})
		f.untimed("late", 50, 8, func(int, *records.Generation) {})
		used := map[string]int64{}
		for i := first; i < len(f.legs); i++ {
			leg := &f.legs[i]
			if leg.Workload == "late" {
				leg.ProcessOf = leg.Number - 2
			}
			for k := range leg.Generations {
				if slices.Contains(c.growing, leg.Arm) {
					used[leg.Arm] = min(used[leg.Arm]+1, c.most)
				}
				leg.Generations[k].MemoryBytes = new(used[leg.Arm] << 20)
			}
		}
		testkit.WantText(t, wantCheck(t, f.judge(), records.GateMemory, c.want), "kept growing")
	}
}

func TestAnotherProgramOnTheCardIsNoLeak(t *testing.T) {
	for outcome, megabytes := range map[records.Outcome]func(request int) int{
		records.Fail:      func(request int) int { return request },
		records.Unchecked: func(request int) int { return 2*(request/25) + 500*(request/38) },
	} {
		f := healthy(2)
		f.campaign.Device.Name, f.campaign.Arms[1].Loop = "cuda:0", "captured"
		f.untimed("requests", 50, 8, func(request int, g *records.Generation) { g.MemoryBytes = new(int64(megabytes(request)) << 20) })
		testkit.WantText(t, wantCheck(t, f.judge(), records.GateMemory, outcome), "kept growing")
	}
}
