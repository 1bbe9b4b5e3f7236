// Package dynlib binds C libraries at run time, so that one binary serves machines with and without them.
package dynlib

import (
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// Bind opens a library and fills in each symbol's pointer: to a func variable with its signature, or to a
// uintptr for its bare address. The library stays loaded for the life of the process.
func Bind(library string, symbols map[string]any) error {
	// purego asks dlerror for the cause in a second call, and only the thread that failed knows it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return err
	}
	for name, target := range symbols {
		address, err := purego.Dlsym(handle, name)
		if err != nil {
			return fmt.Errorf("%s lacks %s", library, name)
		}
		if bare, isBare := target.(*uintptr); isBare {
			*bare = address
		} else {
			purego.RegisterFunc(target, address)
		}
	}
	return nil
}

// IsLoaded reports whether the program or a preloaded library has the symbol.
func IsLoaded(symbol string) bool {
	_, err := purego.Dlsym(purego.RTLD_DEFAULT, symbol)
	return err == nil
}
