package tenstorrent

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/engine/check/backendtest"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/models"
)

func TestCardsAreNumberedByAddress(t *testing.T) {
	r := newRig(t, "")
	want := devices.Info{
		Name: devices.Name{Kind: "tenstorrent"}, Model: "Tenstorrent Blackhole p150a", ID: "tenstorrent-" + firstAddress,
		Driver: "ttnn 0.75.0, tt-kmd 2.4.1, firmware 19.4.0.0", Memory: 32 << 30,
	}
	if got := r.device(t, 0).Info(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	second := r.device(t, 1).Info()
	for _, visible := range []string{"1", secondAddress, "c1:00"} {
		t.Setenv(visibleVariable, visible)
		if got := r.device(t, 0).Info(); got.ID != second.ID || got.Model != "Tenstorrent Wormhole n150" {
			t.Errorf("with %q visible, got %+v, want the card and the lock of %+v", visible, got, second)
		}
	}
}

func TestTheWorkerSeesOnlyItsCard(t *testing.T) {
	r := newRig(t, "")
	t.Setenv(visibleVariable, "0,1")
	backendtest.Open(t, r.device(t, 1), testkit.Model(t, "seeded:tiny"), devices.Options{Positions: 8})
	if got := r.note(t, "opened").Env[visibleVariable]; got != secondAddress {
		t.Errorf("the worker sees %q, want %s", got, secondAddress)
	}
}

func TestASimulatorIsMarkedAndSetUp(t *testing.T) {
	r := newRig(t, "")
	library := r.addSimulator(t)
	t.Chdir(r.root)
	t.Setenv(simulatorVariable, "sim/libttsim.so")
	t.Setenv("TT_METAL_SIMULATOR_DIRECT_TENSOR_WRITES", "0")
	device := r.device(t, 0)
	if info := device.Info(); !info.Simulated || info.Model != "Tenstorrent Blackhole on ttsim" || info.Driver != "ttnn 0.75.0" {
		t.Errorf("got %+v", info)
	}
	backendtest.Open(t, device, testkit.Model(t, "seeded:tiny"), devices.Options{Positions: 8})
	env := r.note(t, "opened").Env
	for name, want := range map[string]string{simulatorVariable: library, "TT_METAL_DISABLE_SFPLOADMACRO": "1", "TT_METAL_SIMULATOR_DIRECT_TENSOR_WRITES": "0"} {
		if env[name] != want {
			t.Errorf("the worker's %s is %q, want %q", name, env[name], want)
		}
	}
}

func addCompiler(script string) func(*testing.T, rig) {
	return func(t *testing.T, r rig) {
		testkit.Write(t, filepath.Join(r.packages, "ttnn/tt_metal/sfpi-version"), "sfpi_version='7.67.0'\n")
		compiler := filepath.Join(r.packages, "ttnn/runtime/sfpi/compiler/bin/riscv-tt-elf-g++")
		testkit.Must(t, os.Chmod(testkit.Write(t, compiler, "#!/bin/sh\n"+script), 0o755))
	}
}

func TestTheWantedCompilerIsAccepted(t *testing.T) {
	r := newRig(t, "")
	addCompiler("echo 'riscv-tt-elf-g++ (tenstorrent/sfpi:7.67.0[761]) 15.1.0'")(t, r)
	r.device(t, 0)
}

func TestOnlyAPythonWithAWheelIsToldToInstallTTNN(t *testing.T) {
	for version, want := range map[string]string{
		"3.10": "run py -m pip install", "3.11": "under Python 3.10 or 3.12", "3.12": "run py -m pip install", "3.13": "no wheel for its Python 3.13",
	} {
		testkit.WantError(t, installed{path: "py", Python: version}.check(), problem.ExitRefused, want)
	}
}

func TestOneChipOfAP300IsGivenItsMesh(t *testing.T) {
	r := newRig(t, "")
	r.addCard(t, "2", "0000:ff:00.0", "0xb140", "p300c")
	t.Setenv(meshVariable, "for-both-chips")
	for index, want := range map[int]string{0: "for-both-chips", 2: filepath.Join(r.packages, "ttnn", oneChipMesh)} {
		backendtest.Open(t, r.device(t, index), testkit.Model(t, "seeded:tiny"), devices.Options{Positions: 8})
		if got := r.note(t, "opened").Env[meshVariable]; got != want {
			t.Errorf("card %d gets the mesh %q, want %q", index, got, want)
		}
	}
}

func TestWhatIsMissingIsNamedWithItsRemedy(t *testing.T) {
	remove := func(path string) func(*testing.T, rig) {
		return func(t *testing.T, r rig) {
			testkit.Must(t, os.RemoveAll(filepath.Join(r.root, path)))
			testkit.Must(t, os.RemoveAll(filepath.Join(r.packages, path)))
		}
	}
	set := func(name, value string) func(*testing.T, rig) {
		return func(t *testing.T, _ rig) { t.Setenv(name, value) }
	}
	for name, c := range map[string]struct {
		spoil func(*testing.T, rig)
		index int
		words []string
	}{
		"no card":          {remove("dev"), 0, []string{"no card", "tt-kmd", simulatorVariable, "ttnn 0.75.0"}},
		"too few cards":    {remove("dev/tenstorrent/0"), 1, []string{"tenstorrent:1", "1 cards"}},
		"hidden cards":     {set(visibleVariable, ""), 0, []string{"0 cards", visibleVariable}},
		"an unknown card":  {set(visibleVariable, "0,7"), 0, []string{visibleVariable, `"7"`, "0 to 1"}},
		"an old chip":      {func(t *testing.T, r rig) { r.addCard(t, "2", "0000:ff:00.0", "0xfaca", "e150") }, 2, []string{"0xfaca", "Blackhole"}},
		"no python":        {set(pythonVariable, "no-such-python"), 0, []string{"no-such-python", "--python"}},
		"not python":       {set(pythonVariable, "true"), 0, []string{"does not run as Python", "--python"}},
		"no ttnn":          {remove("ttnn"), 0, []string{"has no ttnn", "pip install ttnn==0.75.0", pythonVariable}},
		"no numpy":         {remove("numpy"), 0, []string{"no NumPy", "pip install"}},
		"slow dispatch":    {set("TT_METAL_SLOW_DISPATCH_MODE", "1"), 0, []string{"unset TT_METAL_SLOW_DISPATCH_MODE"}},
		"no simulator":     {set(simulatorVariable, "/no/libttsim.so"), 0, []string{"/no/libttsim.so", "github.com/tenstorrent/ttsim"}},
		"second simulator": {func(t *testing.T, r rig) { r.addSimulator(t) }, 1, []string{"tenstorrent:1", "one chip"}},
		"no descriptor": {func(t *testing.T, r rig) {
			r.addSimulator(t)
			remove("sim/soc_descriptor.yaml")(t, r)
		}, 0, []string{"soc_descriptor.yaml", "blackhole_140_arch.yaml"}},
		"no compiler": {func(t *testing.T, r rig) {
			if _, err := os.Stat("/opt/tenstorrent/sfpi"); err == nil {
				t.Skip("this machine has SFPI")
			}
			testkit.Write(t, filepath.Join(r.packages, "ttnn/tt_metal/sfpi-version"), "sfpi_version='7.67.0'\n")
		}, 0, []string{"SFPI 7.67.0", "/opt/tenstorrent/sfpi"}},
		"another compiler": {
			addCompiler("echo 'riscv-tt-elf-g++ (tenstorrent/sfpi:7.25.0[252]) 15.1.0'"), 0, []string{"needs SFPI 7.67.0", "has 7.25.0"},
		},
		"a broken compiler": {addCompiler("echo 'libisl.so.23: cannot open' >&2; exit 127"), 0, []string{"does not run", "libisl.so.23"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			c.spoil(t, r)
			_, err := open(r.root, c.index)
			testkit.WantError(t, err, problem.ExitRefused, c.words...)
		})
	}
}

func TestPythonIsFoundOnPathUnlessNamed(t *testing.T) {
	r := newRig(t, "")
	python := os.Getenv(pythonVariable)
	t.Setenv("PATH", filepath.Dir(python))
	t.Setenv(pythonVariable, "")
	if got := r.device(t, 0).(*device).python; got != python {
		t.Errorf("got %s, want %s", got, python)
	}
}

func TestCheck(t *testing.T) {
	r := newRig(t, "")
	blackhole, wormhole, options := r.device(t, 0), r.device(t, 1), devices.Options{Positions: 4096, Taps: true, RoundHead: true}
	for _, preset := range []string{"tiny", "small", "qwen3-0.6b", "qwen3-4b", "mistral-7b"} {
		testkit.Must(t, blackhole.Check(testkit.Model(t, "seeded:"+preset), options))
	}
	testkit.WantError(t, blackhole.Check(testkit.Model(t, "seeded:tiny-moe"), options), problem.ExitRefused, "qwen3_moe", "MoE", "tenstorrent:0")
	for preset, family := range map[string]string{"seeded:tiny-qwen2": "qwen2", "seeded:tiny-hybrid": "qwen3_5"} {
		testkit.WantError(t, blackhole.Check(testkit.Model(t, preset), options), problem.ExitRefused, "architecture "+family)
	}
	converter := blackhole.(devices.Converter)
	testkit.WantText(t, converter.Conversion(testkit.Model(t, testkit.Data(t, "checkpoints", "gguf_llama"))), "Q6_K", "to BF16")
	if said := converter.Conversion(testkit.Model(t, "seeded:tiny")); said != "" {
		t.Errorf("BF16 weights need no conversion, but: %s", said)
	}
	testkit.WantError(t, wormhole.Check(testkit.Model(t, "seeded:mistral-7b"), options), problem.ExitBadInput, "too large", "14.5 GB for weights")
	testkit.WantError(t, blackhole.Check(testkit.Model(t, "seeded:tiny"), devices.Options{}), problem.ExitBadInput, "position")
	for key, change := range map[string]func(*models.Config){
		"head_dim is 96":             func(c *models.Config) { c.HeadSize = 96 },
		"head_dim is 512":            func(c *models.Config) { c.HeadSize = 512 },
		"num_attention_heads is 40":  func(c *models.Config) { c.Heads = 40 },
		"hidden_size is 48":          func(c *models.Config) { c.Hidden = 48 },
		"intermediate_size is 1000,": func(c *models.Config) { c.MLP = 1000 },
	} {
		model := testkit.Model(t, "seeded:tiny")
		change(&model.Config)
		_, err := blackhole.Open(model, options)
		testkit.WantError(t, err, problem.ExitRefused, key, "--device cpu")
	}
}

func TestFatalPattern(t *testing.T) {
	pattern := (&device{}).FatalPattern()
	for line, want := range map[string]bool{
		"| critical | Always | TT_FATAL: Writes are not supported during trace capture. (assert.hpp:104)":              true,
		"RuntimeError: TT_THROW @ /project/tt_metal/llrt/llrt.cpp:1: tt::exception":                                    true,
		"| warning | Metal | Allocating device buffers is unsafe due to the existence of an active trace. These":       true,
		"| warning | Metal | Allocating device buffers is potentially unsafe due to the existence of an active trace.": true,
		"[1204] ERROR: UnimplementedFunctionality: tensix_sfploadmacro: not supported":                                 true,
		"| warning | UMD | Chip 0 has inconsistent ETH harvesting information between harvest mask and number of":      false,
		"| warning | Metal | Dispatch telemetry SMC buffer unavailable (no firmware info provider, e.g. simulator) (":  false,
	} {
		if pattern.MatchString(line) != want {
			t.Errorf("want %t for %s", want, line)
		}
	}
}

func FuzzChooseCards(f *testing.F) {
	for _, list := range []string{"", "0", "1,0,1", "c1:00.0, 0", "2", "-1", ".", "all"} {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		all := []card{{address: firstAddress}, {address: secondAddress}}
		chosen, err := chooseCards(all, list)
		if err != nil {
			testkit.WantError(t, err, problem.ExitRefused, visibleVariable)
		} else if !slices.ContainsFunc([][]card{nil, all[:1], all[1:], all}, func(want []card) bool { return slices.Equal(chosen, want) }) {
			t.Errorf("%q chose %v", list, chosen)
		}
	})
}
