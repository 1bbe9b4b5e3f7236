// Package rtc drives a run-time compiler. NVRTC and hiprtc have the same functions under different names.
package rtc

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/capbench/capbench/internal/sys/dynlib"
)

// A Compiler turns C++ source into PTX or into an AMD code object.
type Compiler struct {
	version            func(major, minor *int32) int32
	create             func(program *uintptr, source, name string, headers int32, contents, names uintptr) int32
	compile            func(program uintptr, count int32, options **byte) int32
	logSize, imageSize func(program uintptr, size *int) int32
	log, image         func(program uintptr, dst *byte) int32
	destroy            func(program *uintptr) int32
}

// NVRTC loads NVIDIA's compiler from the given library.
func NVRTC(library string) (*Compiler, error) { return load(library, "nvrtc", "PTX") }

// HIPRTC loads AMD's compiler from the given library.
func HIPRTC(library string) (*Compiler, error) { return load(library, "hiprtc", "Code") }

func load(library, prefix, image string) (*Compiler, error) {
	c := &Compiler{}
	return c, dynlib.Bind(library, map[string]any{
		// rtcResult Version(int *major, int *minor)
		prefix + "Version": &c.version,
		// rtcResult CreateProgram(rtcProgram *program, const char *source, const char *name,
		//     int headers, const char **contents, const char **names)
		prefix + "CreateProgram": &c.create,
		// rtcResult CompileProgram(rtcProgram program, int count, const char **options)
		prefix + "CompileProgram": &c.compile,
		// rtcResult GetProgramLogSize(rtcProgram program, size_t *size)
		prefix + "GetProgramLogSize": &c.logSize,
		// rtcResult GetProgramLog(rtcProgram program, char *log)
		prefix + "GetProgramLog": &c.log,
		// rtcResult GetPTXSize(rtcProgram program, size_t *size), or GetCodeSize
		prefix + "Get" + image + "Size": &c.imageSize,
		// rtcResult GetPTX(rtcProgram program, char *image), or GetCode
		prefix + "Get" + image: &c.image,
		// rtcResult DestroyProgram(rtcProgram *program)
		prefix + "DestroyProgram": &c.destroy,
	})
}

// Version returns the compiler's major and minor version.
func (c *Compiler) Version() string {
	var major, minor int32
	c.version(&major, &minor)
	return fmt.Sprintf("%d.%d", major, minor)
}

// Compile compiles C++17 source for the target that option names.
func (c *Compiler) Compile(source, option string) ([]byte, error) {
	var program uintptr
	if status := c.create(&program, source, "kernels.cu", 0, 0, 0); status != 0 {
		return nil, fmt.Errorf("creating a program: error %d", status)
	}
	defer c.destroy(&program)
	fetch := func(size func(uintptr, *int) int32, get func(uintptr, *byte) int32) []byte {
		var length int
		size(program, &length)
		data := make([]byte, length+1)
		get(program, &data[0])
		return data[:length]
	}
	options := []*byte{&[]byte(option + "\x00")[0], &[]byte("-std=c++17\x00")[0]}
	if status := c.compile(program, int32(len(options)), &options[0]); status != 0 {
		return nil, fmt.Errorf("compiling with %s: error %d\n%s", option, status, unix.ByteSliceToString(fetch(c.logSize, c.log)))
	}
	return fetch(c.imageSize, c.image), nil
}
