package bench

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/capbench/capbench/bench/proof"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/records"
)

// hasRoomForLogits reports whether every arm's temporary file of so many steps' logits would fit in half of the
// free disk. If not they are not asked for, and the verdict says that they went unchecked.
func (r *run) hasRoomForLogits(arm *plannedArm, steps int) bool {
	const (
		always            = 4096    // 2.5 GB with Qwen's vocabulary
		largestVocabulary = 1 << 18 // Gemma's
	)
	vocabulary := largestVocabulary
	if arm.model != nil {
		vocabulary = arm.model.Config.Vocabulary
	}
	var disk unix.Statfs_t
	needed := float64(steps) * float64(vocabulary) * logitSize * float64(len(r.arms)-arm.index)
	return steps <= always || unix.Statfs(r.scratch, &disk) == nil && needed <= float64(disk.Bavail)*float64(disk.Bsize)/2
}

const logitSize = 4

// logitsFiles are the logits of the legs so far that ran the same prompts. They are read one row at a time, so
// memory does not grow with the prompt or the number of steps.
type logitsFiles []logitsFile

type logitsFile struct {
	*os.File
	leg        *records.Leg
	vocabulary int
}

// add compares a leg's logits with each earlier leg's. A file that is absent or of the wrong size gives nothing,
// which the verdict reports as unchecked.
func (files *logitsFiles) add(leg *records.Leg, path string) []records.Drift {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	ours, rows := logitsFile{File: file, leg: leg}, int64(0)
	for _, g := range leg.Generations {
		rows += int64(len(g.Tokens))
	}
	const mostLogits = 1 << 22
	if info, err := file.Stat(); err == nil && rows > 0 && info.Size()%(rows*logitSize) == 0 && info.Size()/rows/logitSize <= mostLogits {
		ours.vocabulary = int(info.Size() / rows / logitSize)
	}
	var drifts []records.Drift
	for _, theirs := range *files {
		if ours.vocabulary > 0 && ours.vocabulary == theirs.vocabulary {
			drifts = append(drifts, ours.driftsFrom(theirs)...)
		}
	}
	*files = append(*files, ours)
	return drifts
}

func (f logitsFile) driftsFrom(baseline logitsFile) []records.Drift {
	var drifts []records.Drift
	ours, theirs := make([]float32, f.vocabulary), make([]float32, f.vocabulary)
	ourRow, theirRow := 0, 0
	for i, g := range f.leg.Generations {
		drift := records.Drift{Baseline: baseline.leg.Arm, Prompt: g.Prompt, FirstUnequal: -1}
		ourInput, theirInput := f.input(i), baseline.input(i)
		for step := range min(len(g.Tokens), len(baseline.leg.Generations[i].Tokens), len(ourInput), len(theirInput)) {
			if f.read(ours, ourRow+step) != nil || baseline.read(theirs, theirRow+step) != nil {
				return nil
			}
			drift.KL = append(drift.KL, proof.KL(theirs, ours))
			if drift.FirstUnequal < 0 && !slices.Equal(ours, theirs) {
				drift.FirstUnequal = step
			}
			if ourInput[step] != theirInput[step] {
				break // from here they answer different questions
			}
		}
		drifts = append(drifts, drift)
		ourRow, theirRow = ourRow+len(g.Tokens), theirRow+len(baseline.leg.Generations[i].Tokens)
	}
	return drifts
}

// input returns the tokens that a generation went on from.
func (f logitsFile) input(generation int) []int32 {
	g := f.leg.Generations[generation]
	if g.Forced && g.Prompt < len(f.leg.Forced) {
		return f.leg.Forced[g.Prompt]
	}
	return g.Tokens
}

func (f logitsFile) read(row []float32, index int) error {
	data := mapped.Bytes(row)
	_, err := f.ReadAt(data, int64(index)*int64(len(data)))
	return err
}

func (files *logitsFiles) remove() {
	for _, file := range *files {
		_ = file.Close()
		_ = os.Remove(file.Name()) // the whole scratch folder goes at the end
	}
}
