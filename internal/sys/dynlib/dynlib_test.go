package dynlib

import (
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// With more goroutines than threads may run, some move to another thread between dlopen and dlerror.
func TestAFailureKeepsItsOwnCauseAmongManyThreads(t *testing.T) {
	folder := t.TempDir()
	var loading sync.WaitGroup
	for _, letter := range "abcdefghijklmnop" {
		library := filepath.Join(folder, "lib"+string(letter)+".so")
		loading.Go(func() {
			for i := range 500 {
				if i%100 == 0 {
					runtime.GC() // stops every goroutine, wherever it is
				}
				if err := Bind(library, nil); err == nil || !strings.Contains(err.Error(), library) {
					t.Errorf("got %q, want an error that names %s", err, library)
					return
				}
			}
		})
	}
	loading.Wait()
}
