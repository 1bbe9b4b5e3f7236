package proof

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/capbench/capbench/internal/safetensors"
	"github.com/capbench/capbench/internal/sys/mapped"
	"github.com/capbench/capbench/records"
)

// maxKL stands for a divergence that is infinite or not a number, which JSON cannot hold.
const maxKL = 1e9

// KL returns the Kullback-Leibler divergence, in nats, of the softmax of other from that of reference.
func KL(reference, other []float32) float64 {
	if slices.Equal(reference, other) {
		return 0
	}
	referenceTotal, otherTotal := logSumExp(reference), logSumExp(other)
	var kl float64
	for i, logit := range reference {
		logP, logQ := float64(logit)-referenceTotal, float64(other[i])-otherTotal
		if p := math.Exp(logP); p != 0 {
			kl += p * (logP - logQ)
		}
	}
	if math.IsNaN(kl) {
		return maxKL
	}
	return min(max(kl, 0), maxKL)
}

func logSumExp(logits []float32) float64 {
	highest, sum := float64(slices.Max(logits)), 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit) - highest)
	}
	return highest + math.Log(sum)
}

// FirstDifference compares two dumps of a step. It describes the first tensor of the baseline's that the other
// has too, and that differs by more than tolerance as a share of its largest magnitude.
func FirstDifference(baselinePath, otherPath string, tolerance float64) (*records.Tensors, error) {
	baseline, err := safetensors.Open(baselinePath)
	if err != nil {
		return nil, err
	}
	defer baseline.Close()
	other, err := safetensors.Open(otherPath)
	if err != nil {
		return nil, err
	}
	defer other.Close()

	others := map[string]safetensors.Tensor{}
	for _, tensor := range other.Tensors {
		others[tensor.Name] = tensor
	}
	compared := 0
	for _, want := range baseline.Tensors {
		got := others[want.Name]
		if want.DType != "F32" || got.DType != "F32" || len(got.Data) != len(want.Data) {
			continue
		}
		compared++
		if found := measure(mapped.As[float32](want.Data), mapped.As[float32](got.Data)); found.NonFinite || found.LargestError > tolerance*found.Scale {
			found.Name, found.Operation = want.Name, want.Name
			if parts := strings.SplitN(want.Name, ".", 3); len(parts) == 3 && parts[0] == "layers" {
				if layer, err := strconv.Atoi(parts[1]); err == nil {
					found.Layer, found.Operation = &layer, parts[2]
				}
			}
			return found, nil
		}
	}
	if compared == 0 {
		return nil, errors.New("the dumps have no float32 tensor in common")
	}
	return &records.Tensors{}, nil
}

func measure(want, got []float32) *records.Tensors {
	found := &records.Tensors{}
	for i := range want {
		if difference := math.Abs(float64(want[i]) - float64(got[i])); math.IsNaN(difference) || math.IsInf(difference, 0) {
			found.NonFinite = true
		} else {
			found.LargestError, found.Scale = max(found.LargestError, difference), max(found.Scale, math.Abs(float64(want[i])))
		}
	}
	return found
}
