package capture_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/capture"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/devices/cpu"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/engine/check/faults"
	"github.com/capbench/capbench/internal/engine/forward"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

func tinyEngine(t *testing.T) capture.Engine {
	device, err := cpu.Open(0)
	testkit.Must(t, err)
	return capture.Engine{Device: device, Model: testkit.Model(t, "seeded:tiny"), Loop: capture.Captured}
}

func TestABatchWritesTheLogitsOfRequestsAlone(t *testing.T) {
	var files [2][]byte
	for i, concurrency := range []int{1, 3} {
		request := backendtest.UnequalRequests(3)
		request.Concurrency, request.Repeat, request.LogitsFile = concurrency, 2, filepath.Join(t.TempDir(), "logits")
		request.Prompts[1].Force = []int32{5, 6, 7}
		if ignored := request.Ignored(backendtest.Serve(t, tinyEngine(t), request)); ignored != nil {
			t.Errorf("concurrency %d: %v were not echoed", concurrency, ignored)
		}
		files[i] = testkit.Read(t, request.LogitsFile)
	}
	if want := 2 * (9 + 4 + 8 + 3) * 256 * 4; len(files[0]) != want || !bytes.Equal(files[0], files[1]) {
		t.Errorf("the files have %d and %d bytes, want the same %d", len(files[0]), len(files[1]), want)
	}
}

func TestEachFaultOfBatchesSpoilsOnlyTheShapeThatItNeeds(t *testing.T) {
	requests := func(count, slots int) protocol.Request {
		request := protocol.Request{MaxTokens: 8, Repeat: 1, Concurrency: slots}
		for i := range count {
			request.Prompts = append(request.Prompts, protocol.Prompt{IDs: backendtest.Prompt(2 + i)})
		}
		return request
	}
	shapes := map[string]protocol.Request{"full": requests(4, 4), "padded": requests(3, 3), "reused": requests(4, 2)}
	for fault, shows := range map[faults.Fault]string{faults.PaddingWrites: "padded", faults.WrongBucket: "padded", faults.UnclearedSlot: "reused"} {
		faulty := tinyEngine(t)
		faulty.WrapBatch = func(batch devices.Batch) (devices.Batch, error) { return faults.PlantInBatch(fault, batch) }
		for name, request := range shapes {
			same := slices.EqualFunc(backendtest.Serve(t, tinyEngine(t), request), backendtest.Serve(t, faulty, request), func(a, b protocol.Result) bool {
				return slices.Equal(a.Tokens, b.Tokens)
			})
			if same == (name == shows) {
				t.Errorf("%s in a %s batch: the tokens are the same: %t", fault, name, same)
			}
		}
	}
}

func TestABatchThatDoesNotFitNamesTheLargestThatDoes(t *testing.T) {
	engine := tinyEngine(t)
	engine.Device.(*forward.Device).About.Memory = 8 << 20
	check := func(slots int) error {
		prompts := slices.Repeat([]protocol.Prompt{{IDs: backendtest.Prompt(100)}}, slots)
		return engine.Check(protocol.Request{MaxTokens: 100, Repeat: 1, Concurrency: slots, Prompts: prompts})
	}
	testkit.WantError(t, check(64), problem.ExitBadInput, "64 requests of 200 positions")
	largest, err := strconv.Atoi(regexp.MustCompile(`to (\d+) or less`).FindStringSubmatch(fmt.Sprint(check(64)))[1])
	testkit.Must(t, err)
	if check(largest) != nil || check(largest+1) == nil {
		t.Errorf("%d was named, but it gives %v, and one more %v", largest, check(largest), check(largest+1))
	}
}

func TestWhatTheEngineCannotDoIsRefusedByName(t *testing.T) {
	engine := tinyEngine(t)
	request := backendtest.UnequalRequests(2)
	engine.Device = struct{ devices.Device }{engine.Device}
	testkit.WantError(t, engine.Check(request), problem.ExitRefused, "batches are not implemented on cpu")
	request.Prompts[1].Temperature = 0.7
	testkit.WantError(t, engine.Check(request), problem.ExitRefused, "prompt 1 has a temperature")
}
