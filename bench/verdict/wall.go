package verdict

import (
	"fmt"

	"github.com/capbench/capbench/records"
)

// Capbench sees how long a whole generation takes, be it only from one result to the next. An arm that decodes
// faster than another must save that time there too. One that stops its clock before the device has finished does not.
const (
	// A saving counts as unseen only past both of these: a share of the whole generation, and a time.
	leastUnseenShare   = 0.05
	leastUnseenSeconds = 0.001
	// With fewer warm generations than this, a busy machine could account for up to noiseSeconds.
	fewGenerations = 8
	noiseSeconds   = 0.02
	// wildRatio is more than capture gains anywhere. Such a claim is held even to the life of the process.
	wildRatio = 30
	// leastDecodeShare is how little of a generation's time decoding can be before that draws a warning.
	leastDecodeShare = 0.02
)

// legTimes are those of a typical warm generation of a leg, in seconds.
type legTimes struct {
	decode float64 // by the engine's clock
	rest   float64 // what ours adds to that
	count  int
	seen   bool // false if results came all at once: rest is then a share of the process's life
}

func (t legTimes) whole() float64 { return t.decode + t.rest }

// legTimes returns the times of an outside arm's legs, by triple.
func (j *judge) legTimes(arm records.Arm) map[int]legTimes {
	workload := j.campaign.TimedWorkload()
	if workload == nil || arm.Loop != "" {
		return nil
	}
	times := map[int]legTimes{}
	for _, leg := range j.soundLegs(arm.Name, workload) {
		_, warm := byWarmth(leg, workload)
		t := oneAtATime(arm, warm)
		if workload.Concurrency > 1 {
			t = together(arm, warm)
		}
		t.count, t.seen = len(warm), t.seen && t.whole() > t.decode/4
		if !t.seen {
			t.rest = leg.Seconds/float64(max(len(leg.Generations), 1)) - t.decode
		}
		times[leg.Triple] = t
	}
	return times
}

func oneAtATime(arm records.Arm, warm []*records.Generation) legTimes {
	var decodes, rests []float64
	for _, g := range warm {
		decodes = append(decodes, g.DecodeSeconds)
		if arm.Server != nil && g.Stream != nil {
			rests = append(rests, g.Stream.Last-g.Stream.Sent-g.DecodeSeconds)
		} else if g.WallSeconds > 0 {
			rests = append(rests, g.WallSeconds-g.DecodeSeconds)
		}
	}
	return legTimes{decode: median(decodes), rest: median(rests), seen: rests != nil}
}

// together shares out the time of generations that overlapped. A command's stream is its own word, so only the times
// of its results count.
func together(arm records.Arm, warm []*records.Generation) legTimes {
	var whole float64
	for _, g := range warm {
		whole += g.WallSeconds
	}
	if arm.Server != nil {
		whole = busySeconds(spansOf(warm, requestStart))
	}
	decode, count := busySeconds(spansOf(warm, decodeStart)), float64(max(len(warm), 1))
	return legTimes{decode: decode / count, rest: (whole - decode) / count, seen: whole > 0}
}

// unseenSaving describes the time that one of two arms claims to save, if in three triples of four capbench's own
// clock saw less than half of it. Otherwise it returns "".
func (j *judge) unseenSaving(a, b records.Arm) string {
	timesA, timesB := j.legTimes(a), j.legTimes(b)
	if claimed, seen, unseen := unseenIn(timesA, timesB); unseen {
		return j.describeSaving(b, a, claimed, seen)
	}
	if claimed, seen, unseen := unseenIn(timesB, timesA); unseen {
		return j.describeSaving(a, b, claimed, seen)
	}
	return ""
}

func unseenIn(slower, faster map[int]legTimes) (claimed, seen float64, unseen bool) {
	var claims, sights []float64
	triples := 0
	for triple, slow := range slower {
		fast, paired := faster[triple]
		if !paired {
			continue
		}
		triples++
		saving, lost := slow.decode-fast.decode, fast.rest-slow.rest
		least := leastUnseenSeconds
		if slow.count*len(slower) < fewGenerations {
			least = noiseSeconds
		}
		telling := slow.seen && fast.seen && min(saving, lost) >= least || slow.decode > wildRatio*fast.decode
		if !telling || min(saving, lost) < leastUnseenShare*slow.whole() || lost < saving/2 {
			continue
		}
		claims, sights = append(claims, saving), append(sights, saving-lost)
	}
	return median(claims), median(sights), claims != nil && 4*len(claims) >= 3*triples
}

func (j *judge) describeSaving(arm, against records.Arm, claimed, seen float64) string {
	work := "decode a generation"
	if j.campaign.Task != records.Generate {
		work = "finish a " + j.nouns().result
	}
	return fmt.Sprintf("%s seems to %s %.1f ms sooner than %s, but by capbench's clock a whole one ends %.1f ms sooner",
		arm.Name, work, 1e3*claimed, against.Name, max(1e3*seen, 0))
}

// warnOfLittleDecoding finds a clock in the wrong unit where every arm has it, and the ratios hide it.
func (j *judge) warnOfLittleDecoding(arm records.Arm) {
	if j.campaign.Task == records.Forward {
		return // writing its outputs may soundly take far longer than the calls
	}
	var shares []float64
	for _, t := range j.legTimes(arm) {
		if !t.seen || t.rest < 10*leastUnseenSeconds || t.decode == 0 || t.decode > leastDecodeShare*t.whole() {
			return
		}
		shares = append(shares, t.decode/t.whole())
	}
	if shares != nil {
		j.warn("by its own clock, %s decodes for only %s of the time that a generation takes: unless the rest is prefill, check that clock's unit", arm.Name, percent(median(shares)))
	}
}
