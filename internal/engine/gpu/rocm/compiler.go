package rocm

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/capbench/capbench/internal/engine/gpu/rtc"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/dynlib"
)

// supportedISA matches the name of an instruction set from gfx900 on, where ROCm 6 starts.
var supportedISA = regexp.MustCompile(`^amdgcn-amd-amdhsa--(gfx(?:9|[1-9]\d)[0-9a-f]{2})$`)

// Processor drops the features from a target such as gfx942:sramecc+:xnack-. Code that is compiled without them
// runs whether they are on or off.
func Processor(target string) string {
	processor, _, _ := strings.Cut(target, ":")
	return processor
}

// A Compiler makes code objects for one target.
type Compiler struct {
	installed *Installation
	target    string
}

// Compiler refuses a target that this ROCm does not know, because hiprtc would crash the process on it.
func (i *Installation) Compiler(target string) (*Compiler, error) {
	known, err := i.knownTargets()
	if err != nil {
		return nil, broken(err)
	}
	if !slices.Contains(known, target) {
		return nil, problem.Refused("the compiler of %s does not know target %q (its nearest is %s): correct the name, or set ROCM_PATH to a ROCm that has it",
			i.hiprtc, target, problem.Nearest(target, known))
	}
	return &Compiler{i, target}, nil
}

// knownTargets asks comgr, the library that does hiprtc's work.
func (i *Installation) knownTargets() ([]string, error) {
	var isaCount func(count *int) int32
	var isaName func(index int, name **byte) int32
	if err := dynlib.Bind(i.comgr, map[string]any{
		// amd_comgr_status_t amd_comgr_get_isa_count(size_t *count)
		"amd_comgr_get_isa_count": &isaCount,
		// amd_comgr_status_t amd_comgr_get_isa_name(size_t index, const char **name)
		"amd_comgr_get_isa_name": &isaName,
	}); err != nil {
		return nil, err
	}
	var count int
	isaCount(&count)
	var targets []string
	for index := range count {
		var name *byte
		isaName(index, &name)
		if match := supportedISA.FindStringSubmatch(unix.BytePtrToString(name)); match != nil {
			targets = append(targets, match[1])
		}
	}
	return targets, nil
}

// compile returns the code object for source.
func (c *Compiler) compile(source string) ([]byte, error) {
	compiler, err := rtc.HIPRTC(c.installed.hiprtc)
	if err != nil {
		return nil, broken(err)
	}
	return compiler.Compile(source, "--offload-arch="+c.target)
}

func broken(err error) error {
	return problem.Refused("ROCm's compiler does not load (%w): repair ROCm, or set ROCM_PATH to another copy", err)
}
