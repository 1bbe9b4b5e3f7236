package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capbench/capbench/arms/presets"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/testkit"
)

// vllmCLI prints what vllm.cpp's vllm-cli does, with the figures that its developers published for a Tenstorrent P150.
// It claims HASTE times their speed, since it must live as long as it claims to have worked.
const vllmCLI = `#!/bin/sh
model=$2 tokens=$6 repeat=$8 text=' Paris. It is

the largest city'
case "${VT_TT_HOST_FREE_DECODE-1} ${VT_TT_DECODE_CAPTURE-1}" in "0 "*) arm=2 ;; "1 0") arm=1 ;; *) arm=3 ;; esac
case $model in
*0.6B) set -- 12.90 17.80 27.47 ;;
*4B) set -- 9.25 8.89 13.84 ;;
*) set -- 11.51 5.93 14.23; [ $arm != 2 ] || text=' Paris. It has' ;;
esac
shift $((arm - 1))
[ $arm != 3 ] || text=${GIBBERISH-$text}
echo "2026-09-03 10:00:00.$$ | info     |           Metal | Initializing device 0"
echo "$text"
set -- $(awk "BEGIN { print $1 * $HASTE, $tokens / $1 / $HASTE, ($repeat + 1) * $tokens / $1 / $HASTE }")
for run in $(seq $repeat); do
	[ $run = 1 ] && speed=$(awk "BEGIN { print $1 / 2 }") || speed=$1
	printf 'vllm-cli: run=%d/%d finish_reason=length prompt_tokens=5 completion_tokens=%d secs=%.3f tok_s=%.3f\n' $run $repeat $tokens $2 $speed >&2
done
sleep $3
if [ $arm = 3 ] && [ -n "$VT_DECODE_GRAPH_STATS" ]; then
	echo "[Qwen3DenseDecodeGraph] dense decode graph: ${REPLAYS-$((repeat * (tokens - 1) - 1))} total replays across 1 captured size(s)" >&2
fi
`

// withVLLMCLI puts the stand-in on PATH, and returns the example that runs it.
func withVLLMCLI(t *testing.T) string {
	t.Helper()
	example := testkit.Data(t, "..", "examples", "vllm-cpp.yaml")
	inFolder(t, map[string]string{"vllm-cli": vllmCLI})
	dir, err := os.Getwd()
	testkit.Must(t, err)
	t.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
	t.Setenv("HASTE", "1000")
	t.Setenv("VT_TT_HOST_FREE_DECODE", "0") // left over in the user's shell
	return example
}

func TestTheVLLMCppPresetGivesThePublishedTable(t *testing.T) {
	ran := decode[[]judged](t, capbench(t, "run", withVLLMCLI(t), "--triples", "1", "--json").exits(t, 0))
	for i, want := range []string{
		"12.90 17.80 27.47 | 2.13 1.54 | 474 | identical identical",
		"9.25 8.89 13.84 | 1.50 1.56 | 474 | identical identical",
		"11.51 5.93 14.23 | 1.24 2.40 | 314 | identical unexplained",
	} {
		arms, pairs := ran[i].Arms, ran[i].Comparisons
		got := fmt.Sprintf("%.2f %.2f %.2f | %.2f %.2f | %d | %s %s", *arms[0].TokensPerSecond/1000, *arms[1].TokensPerSecond/1000, *arms[2].TokensPerSecond/1000,
			*pairs[1].Ratio, *pairs[2].Ratio, *arms[2].Replays, pairs[1].Tokens, pairs[2].Tokens)
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	testkit.WantText(t, capbench(t, "record", "show", ran[2].ID).stdout,
		"includes prefill", "compared as text", "allowed by match: any", "total for each leg", "4 of 5 generations went unread")
}

func TestTheVLLMCppPresetFailsGibberishAndFallback(t *testing.T) {
	for variable, want := range map[string]string{"GIBBERISH": "FAILED tokens, captured against default", "REPLAYS": "a total of 200 replays for 252 warm steps"} {
		t.Run(variable, func(t *testing.T) {
			withVLLMCLI(t)
			t.Setenv(variable, "200")
			capbench(t, "init", "vllm.cpp").exits(t, 0)
			testkit.WantText(t, capbench(t, "run", "campaign.yaml", "--triples", "1", "--prove=false").exits(t, problem.ExitFailed).stdout, want)
		})
	}
}

func TestInitWritesAFileWhoseArmsDifferForEveryPreset(t *testing.T) {
	for _, preset := range presets.All() {
		t.Run(preset.Name, func(t *testing.T) {
			inFolder(t, nil)
			t.Setenv("XDG_CACHE_HOME", t.TempDir())
			const model = `my "model": #1`
			capbench(t, "init", strings.ToUpper(preset.Name), "--model", model).exits(t, 0)
			o := capbench(t, "run", "campaign.yaml", "--dry-run", "--witness=false", "--prove=false").exits(t, 0)
			if strings.Contains(o.stdout, "A/A") || strings.Count(o.stdout, ", triple ") != 6*len(preset.Arms) {
				t.Errorf("got\n%s", o.stdout)
			}
			testkit.WantText(t, capbench(t, "run", "campaign.yaml", "--dry-run", "--json", "--prove=false").stdout, `"name": "my \"model\": #1"`)
			testkit.WantText(t, capbench(t, "init", preset.Name).exits(t, problem.ExitBadInput).stderr, "exists")
			testkit.WantText(t, capbench(t, "init").exits(t, 0).stdout, preset.Summary)
			if left, _ := os.ReadDir("."); len(left) != 1 {
				t.Errorf("a dry run left %v", left)
			}
		})
	}
}

func TestADryRunPrintsWhatAShellWouldStartTheSameWay(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		testkit.Missing(t, "needs bash")
	}
	t.Setenv("Gone", "inherited")
	inFolder(t, map[string]string{
		"my dir/engine": "#!/bin/sh\nprintf '%s|' \"$@\" \"$Mode\" \"${Gone-unset}\" >> ../calls\necho 'speed 9e5'",
		"c.yaml": `
prompts: ["it's\n$(touch pwned) \e[2J \\ é", "a b"]
repeat: 2
triples: 2
dir: my dir
command: [./engine, "{prompt}", ""]
patterns: {tok_s: 'speed (\S+)', text: stdout}
after_leg: [sh, -c, 'echo "$0" >> calls', "{arm}"]
arms: [{name: "a\ntouch pwned", env: {Mode: "x y"}}, {name: b, unset: [Gone]}]
`})
	script := capbench(t, "run", "c.yaml", "--dry-run").exits(t, 0).stdout
	testkit.Must(t, exec.Command(bash, "-c", script).Run())
	byShell := string(testkit.Read(t, "calls"))
	testkit.Must(t, os.Remove("calls"))
	capbench(t, "run", "c.yaml").exits(t, 0)
	if _, err := os.Stat("pwned"); err == nil || byShell != string(testkit.Read(t, "calls")) || strings.Contains(script, "\x1b") {
		t.Errorf("the shell made\n%q\nfrom\n%s", byShell, script)
	}
}

func TestTheExamplesForOutsideEnginesAreSound(t *testing.T) {
	for _, name := range []string{"command.yaml", "server.yaml", "two-builds.yaml"} {
		capbench(t, "run", testkit.Data(t, "..", "examples", name), "--dry-run").exits(t, 0)
	}
}
