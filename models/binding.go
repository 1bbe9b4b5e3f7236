package models

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/capbench/capbench/internal/engine/quant"
	"github.com/capbench/capbench/internal/problem"
)

// stored is a tensor as a file has it.
type stored struct {
	path, typeName string
	shape          []int
	data           []byte
}

// A binding hands a model's stored tensors to the roles that its config calls for, and makes sure that each has
// exactly one. Its first error sticks, so that a layout need not check each call.
type binding struct {
	unused   map[string]stored // by name
	where    string            // the folder or the file
	config   string            // what describes the model, for messages
	remedy   string            // for a config that does not fit the tensors
	narrow   bool              // a matrix becomes BF16 if that changes none of its values
	expected map[*Tensor]string
	err      error
}

func (b *binding) add(name string, tensor stored) {
	if first, repeated := b.unused[name]; repeated {
		b.fail(problem.BadInput("tensor %q is in both %s and %s: download the model again", name, first.path, tensor.path))
	}
	if b.unused == nil {
		b.unused = map[string]stored{}
	}
	b.unused[name] = tensor
}

func (b *binding) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// skip drops the tensors that the language model has no use for.
func (b *binding) skip(prefixes ...string) {
	maps.DeleteFunc(b.unused, func(name string, _ stored) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// take shares out the tensor called name, if there is one, among parts, whose rows follow one another in it. Roles that
// the model lacks are nil.
func (b *binding) take(name string, parts ...*Tensor) { b.takeStacked(name, 1, parts) }

// takeStacked is like take, for a tensor with a further dimension for the experts.
func (b *binding) takeStacked(name string, experts int, parts []*Tensor) {
	parts = present(parts...)
	if len(parts) == 0 || b.err != nil {
		return
	}
	found, exists := b.unused[name]
	if !exists {
		b.expect(name, parts[0])
		return
	}
	if parts[0].Data != nil { // it came in another form, and this one is left over
		return
	}
	delete(b.unused, name)
	kind, known := quant.Named(found.typeName)
	if !known {
		b.fail(problem.Refused("%s: tensor %s is %s, which is not implemented: choose weights of the types %s", found.path, name, found.typeName, quant.Names()))
		return
	}
	shape := joinedShape(experts, parts)
	if !slices.Equal(squeeze(found.shape), squeeze(shape)) || parts[0].width()%kind.Block() != 0 {
		b.fail(problem.BadInput("%s: tensor %s has shape %v, but %s calls for %v: %s", found.path, name, found.shape, b.config, shape, b.remedy))
		return
	}
	whole := &Tensor{Shape: shape, Type: kind, Data: found.data, inFile: true}
	if b.narrow && whole.fitsBF16() {
		whole.narrow()
	}
	data := whole.Data
	for _, part := range parts {
		part.Type, part.inFile = whole.Type, whole.inFile
		part.Data, data = slices.Clip(data[:part.Bytes()]), data[part.Bytes():]
	}
}

// expect remembers the first name under which a role was looked for.
func (b *binding) expect(name string, role *Tensor) {
	if b.expected == nil {
		b.expected = map[*Tensor]string{}
	}
	if b.expected[role] == "" {
		b.expected[role] = name
	}
}

// takeExperts is takeStacked for the given matrices of each expert.
func (b *binding) takeExperts(name string, experts []MLP, matrices func(MLP) []*Tensor) {
	var parts []*Tensor
	for _, expert := range experts {
		parts = append(parts, matrices(expert)...)
	}
	b.takeStacked(name, len(experts), parts)
}

func (m MLP) gate() []*Tensor      { return []*Tensor{m.Gate} }
func (m MLP) up() []*Tensor        { return []*Tensor{m.Up} }
func (m MLP) down() []*Tensor      { return []*Tensor{m.Down} }
func (m MLP) gateAndUp() []*Tensor { return []*Tensor{m.Gate, m.Up} }

func joinedShape(experts int, parts []*Tensor) []int {
	shape := slices.Clone(parts[0].Shape)
	for _, part := range parts[1 : len(parts)/experts] {
		shape[0] += part.Shape[0]
	}
	if experts > 1 {
		shape = slices.Insert(shape, 0, experts)
	}
	return shape
}

// squeeze drops extents of 1, on which the formats differ.
func squeeze(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(extent int) bool { return extent == 1 })
}

// finish makes sure that no role is empty, and that no weight is silently left out of the forward.
func (b *binding) finish(w *Weights) error {
	if b.err != nil {
		return b.err
	}
	for _, tensor := range w.All() {
		if tensor.Data == nil {
			return problem.BadInput("%s: %s calls for tensor %s, which the weights lack: %s", b.where, b.config, b.expected[tensor], b.remedy)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.unused)) {
		switch what := fmt.Sprintf("%s: tensor %.100q", b.unused[name].path, name); {
		case strings.HasSuffix(name, "rotary_emb.inv_freq"): // older checkpoints store what the config implies
		case strings.HasSuffix(name, "bias") && b.unused[strings.TrimSuffix(name, "bias")+"weight"].data == nil:
			return problem.Refused("%s is a bias, which is not implemented for this architecture: choose another checkpoint", what)
		default:
			return problem.BadInput("%s has no place in the model that %s describes: %s", what, b.config, b.remedy)
		}
	}
	return nil
}
