package conditions

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/capbench/capbench/cuda"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func writeAll(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for path, contents := range files {
		testkit.Write(t, filepath.Join(root, path), contents)
	}
}

func wantJSON(t *testing.T, value any, want string) {
	t.Helper()
	got, err := json.Marshal(value)
	testkit.Must(t, err)
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestNVML(t *testing.T) {
	library := filepath.Join(t.TempDir(), "nvml.so")
	if _, err := exec.LookPath("cc"); err != nil {
		testkit.Missing(t, "this needs a C compiler")
	}
	if out, err := exec.Command("cc", "-shared", "-fPIC", "-o", library, "testdata/nvml.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	root, n := t.TempDir(), loadNVML(library)
	writeAll(t, root, map[string]string{"proc/5000039/comm": "python3\n"})
	if openNVIDIA(n, root, "GPU-other") != nil || openNVIDIA(loadNVML(library+".missing"), root, "GPU-1234") != nil {
		t.Error("it opened a GPU that is not there")
	}
	got := (&Monitor{device: openNVIDIA(n, root, "GPU-1234")}).Watch()().Device
	others := got.After.Others
	if len(others) != maxOthers || others[0] != (records.OtherProcess{PID: 5000039, Name: "python3", MemoryBytes: 39 << 30}) {
		t.Errorf("got %+v", others)
	}
	got.After.Others = nil
	wantJSON(t, got.After, `{"clock_mhz":1755,"memory_clock_mhz":2619,"celsius":83,"watts":698.5,"throttles":["power"]}`)
	wantJSON(t, got.ThrottledSeconds, `{"power":0.25,"thermal":0}`)
}

func TestGPUSensorsAreRead(t *testing.T) {
	device, err := cuda.Open(0)
	if err != nil {
		t.Skip(err)
	}
	got := Open(device.Info().ID).Watch()()
	text, _ := json.Marshal(got)
	t.Logf("%s", text)
	if got == nil || got.Device == nil {
		t.Fatal("NVML did not find the GPU")
	}
	r := got.Device.After
	if orZero(r.ClockMHz) < 100 || orZero(r.ClockMHz) > 5000 || orZero(r.Celsius) < 5 || orZero(r.Celsius) > 110 || r.Throttles == nil {
		t.Error("the reading is not a plausible one")
	}
}

// metricsTable returns a gpu_metrics table with 32-bit values at the given offsets.
func metricsTable(format, content byte, values map[int]uint32) []byte {
	table := make([]byte, 264)
	table[2], table[3] = format, content
	for at, value := range values {
		binary.LittleEndian.PutUint32(table[at:], value)
	}
	return table
}

const card = "sys/bus/pci/devices/0000:c3:00.0/"

func TestAMD(t *testing.T) {
	root := t.TempDir()
	const hwmon, kfd = card + "hwmon/hwmon4/", "sys/class/kfd/kfd/"
	writeAll(t, root, map[string]string{
		hwmon + "freq1_input": "2371000000\n", hwmon + "freq2_input": "1249000000\n", hwmon + "temp1_input": "61000\n", hwmon + "temp2_input": "88000\n",
		hwmon + "power1_input": "301000000\n", hwmon + "power1_cap": "303000000\n", card + "power_dpm_force_performance_level": "auto\n",
		card + "gpu_metrics":                string(metricsTable(1, 3, map[int]uint32{112: 1})),
		kfd + "topology/nodes/1/properties": "location_id 768\ndomain 0\n", kfd + "topology/nodes/1/gpu_id": "11\n",
		kfd + "topology/nodes/2/properties": "simd_count 192\nlocation_id 49920\ndomain 0\n", kfd + "topology/nodes/2/gpu_id": "22\n",
		kfd + "proc/5000001/vram_22": "4096\n", "proc/5000001/comm": "ollama\n",
		kfd + "proc/5000002/vram_22": "0\n", kfd + "proc/5000002/vram_11": "4096\n",
		fmt.Sprintf("%sproc/%d/vram_22", kfd, os.Getpid()): "4096\n",
	})
	wantJSON(t, open(root, "hip-0000:C3:00.0").Watch()().Device.After,
		`{"clock_mhz":2371,"memory_clock_mhz":1249,"celsius":88,"watts":301,"limit_watts":303,"governor":"auto",`+
			`"throttles":["power"],"others":[{"pid":5000001,"name":"ollama","memory_bytes":4096}]}`)
	if got := open(root, "hip-0000:04:00.0").Watch()(); got != nil {
		t.Errorf("a machine with nothing to read gave %+v", got)
	}
}

func TestAMDThrottling(t *testing.T) {
	type values = map[int]uint32
	const ones = math.MaxUint32
	for _, c := range []struct {
		name            string
		format, content byte
		before, after   values
		flags, seconds  string
	}{
		{"a Radeon's hot memory", 1, 3, nil, values{116: 1 << 2}, `["thermal"]`, `{}`},
		{"a Radeon at ease", 1, 3, nil, nil, `[]`, `{}`},
		{"a field that the driver lacks", 1, 3, nil, values{112: ones, 116: ones}, `null`, `{}`},
		{"an APU's current", 2, 4, nil, values{120: 1 << 16}, `["power"]`, `{}`},
		{"an MI300", 1, 6, values{32: 1000, 40: 50}, values{32: 3000, 40: 550, 52: 200}, `null`, `{"hardware":0,"power":0.5,"thermal":0.2}`},
		{"an MI300 on a newer kernel", 1, 8, values{40: 1000}, values{40: 3000, 44: 2000}, `null`, `{"hardware":2,"power":0,"thermal":0}`},
		{"a counter that wrapped", 1, 6, values{32: ones}, values{32: 5}, `null`, `{}`},
		{"a Strix Halo", 3, 0, values{236: 7, 248: 9}, values{236: 8, 248: 9}, `["power"]`, `{}`},
		{"an unknown layout", 9, 9, nil, values{112: 1}, `null`, `{}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := t.TempDir()
			writeAll(t, root, map[string]string{card + "hwmon/hwmon0/name": "amdgpu", card + "gpu_metrics": string(metricsTable(c.format, c.content, c.before))})
			g := openAMD(root, "0000:c3:00.0")
			before := g.read()
			writeAll(t, root, map[string]string{card + "gpu_metrics": string(metricsTable(c.format, c.content, c.after))})
			got := compare(g, before, 2)
			wantJSON(t, got.After.Throttles, c.flags)
			wantJSON(t, got.ThrottledSeconds, c.seconds)
		})
	}
}

func FuzzMetricsTable(f *testing.F) {
	for _, version := range [][2]byte{{1, 3}, {2, 2}, {1, 6}, {1, 7}, {3, 0}} {
		for _, size := range []int{3, 43, 55, 119, 255, 264} {
			f.Add(metricsTable(version[0], version[1], nil)[:size])
		}
	}
	f.Fuzz(func(t *testing.T, table []byte) {
		if s := throttlingIn(table); len(table) < 56 && !reflect.DeepEqual(s, snapshot{}) {
			t.Errorf("%d bytes gave %+v", len(table), s)
		}
	})
}

func TestTheHostCountsOnlyOthersOnItsOwnCores(t *testing.T) {
	root := t.TempDir()
	const cpu, group = "sys/devices/system/cpu/", "sys/fs/cgroup/job/cpu.stat"
	running := func(name, state string, core int) string {
		return fmt.Sprintf("9 (%s) %s%s %d 0 0 0 0 0", name, state, strings.Repeat(" 0", 35), core)
	}
	writeAll(t, root, map[string]string{
		"proc/7/status": "Name:\tcapbench\nCpus_allowed_list:\t0-1,3\n", "proc/7/cgroup": "0::/job\n", "proc/loadavg": "2.50 1.00 0.50 3/400 77\n",
		"proc/stat":                           "cpu  9 9 9 9 9 9 9 9\ncpu0 100 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0\ncpu2 0 0 0 0 0 0 0 0\ncpu3 0 0 0 0 0 0 0 0\nintr 5\n",
		cpu + "cpu0/cpufreq/scaling_cur_freq": "800000", cpu + "cpu2/cpufreq/scaling_cur_freq": "5000000", cpu + "cpu3/cpufreq/scaling_cur_freq": "3400000",
		cpu + "cpu0/cpufreq/scaling_governor": "powersave\n", cpu + "cpu0/thermal_throttle/package_throttle_total_time_ms": "1000",
		"sys/class/hwmon/hwmon0/name": "nvme", "sys/class/hwmon/hwmon0/temp1_input": "30000",
		"sys/class/hwmon/hwmon1/name": "k10temp", "sys/class/hwmon/hwmon1/temp1_input": "71500", group: "usage_usec 5\nthrottled_usec 1000000\n",
		"proc/5000001/stat": running("a) S (b", "R", 3), "proc/5000001/comm": "make",
		"proc/5000004/stat": "9 (kworker) R 0 0 0 0 0 2129984" + strings.Repeat(" 0", 35),
		"proc/5000002/stat": running("elsewhere", "R", 2), "proc/5000003/stat": running("asleep", "S", 0),
	})
	testkit.Must(t, os.Symlink("7", filepath.Join(root, "proc/self")))
	m, own := open(root, "cpu"), 10.0
	m.host.ownSeconds = func() float64 { return own }
	finish := m.Watch()
	own += 1.5
	writeAll(t, root, map[string]string{
		"proc/stat": "cpu  9 9 9 9 9 9 9 9\ncpu0 300 0 50 700 0 0 0 10\ncpu1 0 100 0 0 0 0 0 20\ncpu2 900 0 0 0 0 0 0 900\ncpu3 0 0 0 0 0 0 0 0\n",
		cpu + "cpu0/thermal_throttle/package_throttle_total_time_ms": "1500", group: "throttled_usec 1250000\n",
	})
	got := finish()
	wantJSON(t, got.Load, `{"cores":3,"average":2.5,"other_s":2,"stolen_s":0.3}`)
	wantJSON(t, got.CPU.After, `{"clock_mhz":3400,"celsius":71.5,"governor":"powersave","others":[{"pid":5000001,"name":"make"}]}`)
	wantJSON(t, got.CPU.ThrottledSeconds, `{"quota":0.25,"thermal":0.5}`)
}

func BenchmarkWatch(b *testing.B) {
	id := "cpu"
	if device, err := cuda.Open(0); err == nil {
		id = device.Info().ID
	}
	m := Open(id)
	for b.Loop() {
		m.Watch()()
	}
}
