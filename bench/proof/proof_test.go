package proof

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
	"github.com/capbench/capbench/records"
)

func TestKL(t *testing.T) {
	ln3, inf := float32(math.Log(3)), float32(math.Inf(1))
	for _, c := range []struct {
		reference, other []float32
		want             float64
	}{
		{[]float32{1, 2, 3}, []float32{101, 102, 103}, 0},
		{[]float32{0, 0}, []float32{ln3, 0}, 0.5*math.Log(0.5/0.75) + 0.5*math.Log(0.5/0.25)},
		{[]float32{ln3, 0}, []float32{0, 0}, 0.75*math.Log(0.75/0.5) + 0.25*math.Log(0.25/0.5)},
		{[]float32{0, -inf}, []float32{0, 0}, math.Ln2},
		{[]float32{0, 0}, []float32{0, -inf}, maxKL},
		{[]float32{0, 0}, []float32{0, inf - inf}, maxKL},
	} {
		if got := KL(c.reference, c.other); !(math.Abs(got-c.want) < 1e-7) {
			t.Errorf("KL(%v, %v) = %g, want %g", c.reference, c.other, got, c.want)
		}
	}
}

func TestTheFirstTensorIsTheFirstComputedNotTheFirstByName(t *testing.T) {
	dump := func(values ...float32) string {
		var tensors []safetensors.Tensor
		for i, name := range []string{"embedding", "layers.2.qkv_proj", "layers.2.attention", "layers.10.o_proj"} {
			tensors = append(tensors, safetensors.Tensor{Name: name, DType: "F32", Shape: []int{2}, Data: mapped.Bytes([]float32{-8, values[i]})})
		}
		var file bytes.Buffer
		testkit.Must(t, safetensors.Write(&file, tensors))
		return testkit.Write(t, filepath.Join(t.TempDir(), "dump"), file.Bytes())
	}
	baseline, other := dump(1, 1, 1, 1), dump(1, 1.03125, 3, 5)
	for tolerance, want := range map[float64]records.Tensors{
		0: {Operation: "qkv_proj", LargestError: 0.03125}, 0.01: {Operation: "attention", LargestError: 2},
	} {
		got, err := FirstDifference(baseline, other, tolerance)
		testkit.Must(t, err)
		if got.Operation != want.Operation || got.LargestError != want.LargestError || *got.Layer != 2 || got.Scale != 8 {
			t.Errorf("tolerance %g: got %+v, want %+v in layer 2", tolerance, got, want)
		}
	}
}

func battery(model *models.Model) Battery {
	return Battery{Model: model, Processes: 15, LongestPrompt: 16384, Check: func(w *records.Workload) error {
		return model.Config.CheckRequest(w.Prompts[0].IDs, w.MaxTokens)
	}}
}

func TestTheBatteryCrossesTheEdgesAndFillsEachBucket(t *testing.T) {
	workloads, skipped := battery(testkit.Model(t, "seeded:tiny")).Full()
	edges := workloads[0]
	for i, edge := range []int{32, 256} {
		if length := len(edges.Prompts[i].IDs); length >= edge || length+edges.MaxTokens-2 <= edge {
			t.Errorf("%d tokens after a prompt of %d do not decode across position %d", edges.MaxTokens, length, edge)
		}
	}
	if short := edges.Prompts[2].IDs; len(short) != 5 || !slices.Equal(short, edges.Prompts[3].IDs) {
		t.Errorf("after the long prompt come %v and %v", short, edges.Prompts[3].IDs)
	}
	var ends []int
	for _, w := range workloads {
		if w.Logits {
			ends = append(ends, len(w.Prompts[0].IDs)+w.MaxTokens)
		}
	}
	if !slices.Equal(ends, []int{1024, 4096, 10240, 16384}) || skipped != nil {
		t.Errorf("logits are compared up to %v, and %v is skipped", ends, skipped)
	}
}

func TestWhatAModelHasNoRoomForIsListedAsSkipped(t *testing.T) {
	workloads, skipped := battery(testkit.Model(t, testkit.Data(t, "checkpoints", "mistral"))).Full()
	if slices.ContainsFunc(workloads, func(w records.Workload) bool { return w.Name == "long-decode" }) {
		t.Error("a decode past the context was planned")
	}
	testkit.WantText(t, fmt.Sprint(skipped), "512-token decode", "context of 512", "prompt of 16352 tokens")
}

func TestAPromptsTextAndIDsAgree(t *testing.T) {
	model := testkit.SmolLM2(t)
	for _, length := range []int{5, 30, 250} {
		prompt := Prompt(model, length, 0)
		ids, err := model.Encode(prompt.Text)
		testkit.Must(t, err)
		if len(prompt.IDs) != length || !slices.Equal(ids, prompt.IDs) {
			t.Errorf("%q is %v, but the prompt of %d has %v", prompt.Text, ids, length, prompt.IDs)
		}
	}
}

func TestControlsReportGatesThatCatchNothingOrEverything(t *testing.T) {
	always := func(status records.Status, checks ...records.Check) Rig {
		return func(context.Context, Trial) (*records.Entry, error) {
			return &records.Entry{Verdict: &records.Verdict{Status: status, Checks: checks, Comparisons: make([]records.Comparison, 1)}}, nil
		}
	}
	controls, err := RunControls(t.Context(), always(records.Clean), []string{"leak"})
	if err != nil || !slices.Equal(controls, []Control{{Name: "leak"}}) {
		t.Errorf("with blind gates: got %+v, %v", controls, err)
	}
	_, err = RunControls(t.Context(), always(records.Failed, records.Check{Gate: records.GateMemory, Outcome: records.Fail}), []string{"leak"})
	if !errors.Is(err, ErrFalseAlarm) {
		t.Errorf("with gates that always fail: got %v", err)
	}
}
