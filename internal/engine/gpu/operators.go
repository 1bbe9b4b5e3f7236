package gpu

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/capbench/capbench/internal/engine/op"
)

// An operator is how the GPU runs one kind of [op.Op]. Each has a Go file with its arguments and its grid, and beside
// that a file of the same name with its kernel. A struct of arguments mirrors the kernel's, field for field.
type operator struct {
	file      string // without ".cu"
	instances string // source that follows the file
	kernels   []Kernel
	op        reflect.Type // nil if only the machine itself launches it
	launches  func(*machine, op.Op) ([]Launch, error)
}

// operators are in the order of their source, so one may use what an earlier one defines.
func operators() []operator {
	return []operator{
		projectOperator(), gateOperator(), mixOperator(), headOperator(), attendOperator(),
		embedOperator(), routeOperator(), pickOperator(), copyOperator(), seedOperator(), sweepOperator(),
		gatherOperator(), settleOperator(), productOperator(), attendPromptOperator(),
		prepareOperator(), biasOperator(), recurOperator(), recurPromptOperator(),
	}
}

func newOperator[O op.Op](file string, launches func(*machine, O) ([]Launch, error), kernels ...Kernel) operator {
	return operator{
		file: file, kernels: kernels, op: reflect.TypeFor[O](),
		launches: func(m *machine, o op.Op) ([]Launch, error) { return launches(m, o.(O)) },
	}
}

func (m *machine) launchesFor(o op.Op) ([]Launch, error) {
	for _, candidate := range append(operators(), jointOperators()...) {
		if candidate.op != reflect.TypeOf(o) {
			continue
		}
		if p, isProduct := productOf(o); isProduct {
			return m.launchesForProduct(o, p, candidate.launches)
		}
		return candidate.launches(m, o)
	}
	return nil, fmt.Errorf("the GPU has no kernel for %T", o)
}

// supportedOps returns a zero value of each operation that has an operator.
func supportedOps() (ops []op.Op) {
	for _, o := range append(operators(), jointOperators()...) {
		if o.op != nil {
			ops = append(ops, reflect.Zero(o.op).Interface().(op.Op))
		}
	}
	return ops
}

// Kernels lists the kernels that a GPU of the given level has. Launch checks and the record of resources follow this list.
func Kernels(level Level) (kernels []Kernel) {
	for _, module := range Modules() {
		kernels = append(kernels, module.Kernels(level)...)
	}
	return kernels
}

func coreKernels(level Level) (kernels []Kernel) {
	for _, o := range operators() {
		kernels = append(kernels, o.kernels...)
	}
	return slices.DeleteFunc(kernels, func(k Kernel) bool { return k.Needs > level })
}
