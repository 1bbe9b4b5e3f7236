package bench_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

type fakeCard struct {
	devices.Device
	info devices.Info
}

func (c fakeCard) Info() devices.Info { return c.info }

// fourGPUs is a host on which CUDA_VISIBLE_DEVICES works as it does with NVIDIA's driver.
func fourGPUs(t *testing.T) bench.Environment {
	describe := func(_ context.Context, text string, variables []string) (devices.Info, error) {
		visible := []string{"0", "1", "2", "3"}
		for _, variable := range variables {
			if list, found := strings.CutPrefix(variable, "CUDA_VISIBLE_DEVICES="); found {
				visible = strings.Split(list, ",")
			}
		}
		name, _ := devices.ParseName(text)
		if name.Kind != "cuda" || name.Index >= len(visible) {
			return devices.Info{}, errors.ErrUnsupported
		}
		return devices.Info{Name: name, Model: "G1", Driver: "driver 7", ID: "card" + visible[name.Index]}, nil
	}
	return bench.Environment{LockDir: t.TempDir(), DescribeDevice: describe, OpenDevice: func(name string) (devices.Device, error) {
		info, err := describe(t.Context(), name, os.Environ())
		return fakeCard{info: info}, err
	}}
}

// tellingEngine writes down the cards that it is shown, and the device by the name that it is given in both ways.
const tellingEngine = `echo "[$CUDA_VISIBLE_DEVICES$HIP_VISIBLE_DEVICES$TT_VISIBLE_DEVICES] $1 $(sed 's/.*"device":"\([^"]*\)".*/\1/' "$CAPBENCH_REQUEST")" >seen
echo '{"repeat": 0, "prompt": 0, "tokens": [1, 2], "decode_s": 1e-6}' >"$CAPBENCH_RESULTS"`

func smallSpec(arms ...bench.Arm) bench.Spec {
	return bench.Spec{MaxTokens: new(2), Repeat: new(1), Warmup: new(0), Triples: new(1), Arms: arms, Launch: bench.Launch{Witness: new(false)}}
}

func runSpec(t *testing.T, spec bench.Spec, env bench.Environment) *records.Entry {
	t.Helper()
	plan, err := bench.Prepare(t.Context(), records.Run, spec, env)
	testkit.Must(t, err)
	defer plan.Close()
	record, err := records.Create(t.TempDir())
	testkit.Must(t, err)
	entry, err := plan.Run(t.Context(), record)
	testkit.Must(t, err)
	return entry
}

func TestTheEngineTheLockAndTheRecordAgreeOnTheCards(t *testing.T) {
	for _, c := range []struct{ device, inherited, own, seen, locked, recorded string }{
		{"cuda:1", "", "", "[1] cuda:0 cuda:0", "card1", "cuda:1 G1 driver 7"},
		{"cuda:1", "CUDA_VISIBLE_DEVICES=2,3", "", "[3] cuda:0 cuda:0", "card3", "cuda:1 G1 driver 7"},
		{"CUDA:3, cuda:1", "", "", "[3,1] cuda:0,1 cuda:0,1", "card1 card3", "cuda:3,1 2 × G1 driver 7"},
		{"cuda:1", "", "1", "[1] cuda:1 cuda:1", "card1", "cuda:1 G1 driver 7"},
		{"cuda:0", "", "2", "[2] cuda:0 cuda:0", "card2", "cuda:2 G1 driver 7"},
		{"cuda", "CUDA_VISIBLE_DEVICES=2,3", "", "[2,3] cuda cuda", "card2 card3", "cuda:0,1 2 × G1 driver 7"},
		{"cuda:1", "CUDA_VISIBLE_DEVICES=2", "", "[2] cuda:1 cuda:1", "card2", "cuda:0 G1 driver 7"},
		{"", "CUDA_VISIBLE_DEVICES=2", "", "[2] none", "card2", "cuda:0 G1 driver 7"},
		{"hip:1", "HIP_VISIBLE_DEVICES=5,4", "", "[4] hip:0 hip:0", "hip:4", "hip:1"},
		{"tenstorrent:1", "TT_VISIBLE_DEVICES=5,4", "", "[5] tenstorrent:0 tenstorrent:0", "tenstorrent:5", "tenstorrent:1"},
	} {
		t.Run(c.device+" "+c.inherited+" "+c.own, func(t *testing.T) {
			for _, name := range []string{"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "TT_VISIBLE_DEVICES"} {
				t.Setenv(name, "")
				testkit.Must(t, os.Unsetenv(name))
			}
			if name, list, set := strings.Cut(c.inherited, "="); set {
				t.Setenv(name, list)
			}
			arm := bench.Arm{Name: "a", Device: c.device}
			arm.Command, arm.Dir = []string{"sh", "-c", tellingEngine, "sh", "{device}"}, t.TempDir()
			if c.device == "" {
				arm.Command[4] = "none"
			}
			if c.own != "" {
				arm.Env = map[string]string{"CUDA_VISIBLE_DEVICES": c.own}
			}
			env := fourGPUs(t)
			device := runSpec(t, smallSpec(arm), env).Campaign.Device

			locks, _ := fs.Glob(os.DirFS(env.LockDir), "*")
			got := []string{
				strings.TrimSpace(string(testkit.Read(t, filepath.Join(arm.Dir, "seen")))),
				strings.NewReplacer("capbench-", "", ".lock", "").Replace(strings.Join(locks, " ")),
				strings.TrimSpace(fmt.Sprint(device.Name, " ", device.Model, " ", device.Driver)),
			}
			if want := []string{c.seen, c.locked, c.recorded}; !slices.Equal(got, want) || device.Assumed != (c.device == "") {
				t.Errorf("got %q, assumed %t; want %q", got, device.Assumed, want)
			}
		})
	}
}
