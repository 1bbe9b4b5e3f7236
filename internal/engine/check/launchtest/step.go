package launchtest

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/capbench/capbench/internal/engine/gpu"
	"github.com/capbench/capbench/internal/engine/gpu/fakedriver"
	"github.com/capbench/capbench/models"
)

// A step is the launches that a model must make. Each is a kernel, its grid, its block, and all its arguments that are
// not zero. An argument is a number, @ and the end of the name of the tensor that it must point at, or $ and a name
// for a buffer, which must be the same address wherever it stands and differ from every other. # is the layer.
type step struct{ before, layer, after []string }

func (s step) lines(layers int) []string {
	lines := slices.Clone(s.before)
	for layer := range layers {
		for _, line := range s.layer {
			lines = append(lines, strings.ReplaceAll(line, "#", strconv.Itoa(layer)))
		}
	}
	return append(lines, s.after...)
}

func (s step) check(t *testing.T, card *fakedriver.GPU, model *models.Model, got []fakedriver.Launch) {
	lines := s.lines(model.Config.Layers)
	if len(got) != len(lines) {
		t.Errorf("there are %d launches, want %d", len(got), len(lines))
	}
	m := matcher{card, model, map[string]fakedriver.Pointer{}}
	for i, launch := range got[:min(len(got), len(lines))] {
		words := strings.Fields(lines[i])
		shape := fmt.Sprintf("%s %dx%dx%d %d", launch.Kernel, launch.Grid[0], launch.Grid[1], launch.Grid[2], launch.Block[0]*launch.Block[1]*launch.Block[2])
		if want := strings.Join(words[:3], " "); shape != want {
			t.Fatalf("launch %d is %s, want %s", i, shape, want)
		}
		want := map[string]string{}
		for name := range launch.Args {
			want[name] = "0"
		}
		for _, word := range words[3:] {
			name, value, _ := strings.Cut(word, "=")
			want[name] = value
		}
		for name, value := range want {
			if !m.matches(launch.Args[name], value) {
				t.Errorf("launch %d, of %s: %s is %v, want %s", i, launch.Kernel, name, launch.Args[name], value)
			}
		}
	}
}

type matcher struct {
	card    *fakedriver.GPU
	model   *models.Model
	buffers map[string]fakedriver.Pointer
}

func (m matcher) matches(got any, want string) bool {
	pointer, _ := got.(fakedriver.Pointer)
	memory := m.card.At(gpu.Address(pointer))
	switch want[0] {
	case '@':
		return slices.ContainsFunc(m.model.Weights.All(), func(tensor *models.Tensor) bool {
			return strings.HasSuffix(tensor.Name, want[1:]+".weight") && bytes.HasPrefix(memory, tensor.Data)
		})
	case '$':
		for name, other := range m.buffers {
			if (name == want) != (other == pointer) {
				return false
			}
		}
		m.buffers[want] = pointer
		return memory != nil
	}
	return fmt.Sprint(got) == want
}
