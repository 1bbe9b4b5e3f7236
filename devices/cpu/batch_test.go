package cpu

import (
	"testing"

	"github.com/capbench/capbench/internal/engine/check/backendtest"
)

// On the CPU a batch changes no bit of any request.
func TestBatches(t *testing.T) {
	backendtest.RunBatches(t, host(t), 0, "seeded:tiny", "seeded:tiny-moe", "seeded:tiny-hybrid-moe")
}
