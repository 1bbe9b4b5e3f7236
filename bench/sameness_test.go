package bench_test

import (
	"strings"
	"testing"

	"github.com/capbench/capbench/bench"
	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

func TestArmsThatAskOneServerAreOneArmTwice(t *testing.T) {
	at := func(server records.Server, env map[string]string) bench.Launch {
		return bench.Launch{Server: &server, Env: env}
	}
	first := bench.Arm{Name: "a", Launch: at(records.Server{URL: "http://127.0.0.1"}, nil)}
	for _, c := range []struct {
		launch  bench.Launch
		same    bool
		warning string
	}{
		{at(records.Server{URL: "HTTP://LocalHost:80/v1/"}, nil), true, ""},
		{at(records.Server{URL: "http://[::1]/", ReplayMetric: "n", Health: "/ok"}, nil), true, ""},
		{at(records.Server{URL: "http://127.0.0.1"}, map[string]string{"GRAPHS": "1"}), true, "no effect to set env.GRAPHS"},
		{at(records.Server{URL: "http://127.0.0.1:81"}, nil), false, ""},
		{at(records.Server{URL: "http://127.0.0.1/other/v1"}, nil), false, ""},
		{at(records.Server{URL: "http://127.0.0.1", Model: "other"}, nil), false, ""},
	} {
		plan, err := bench.Prepare(t.Context(), records.Run, smallSpec(first, bench.Arm{Name: "b", Launch: c.launch}), fourGPUs(t)) // which asks no server
		testkit.Must(t, err)
		arm := plan.Campaign.Arms[1]
		if said := strings.Join(arm.Warnings, "\n"); (arm.SameAs == "a") != c.same || !strings.Contains(said, c.warning) || (said == "") != (c.warning == "") {
			t.Errorf("%+v is the same as %q, with the warnings %q", *c.launch.Server, arm.SameAs, said)
		}
		testkit.Must(t, plan.Close())
	}
}

func TestAnEngineThatSwitchesOnTheRequestsArmIsNoAARun(t *testing.T) {
	const result = `echo '{"repeat": 0, "prompt": 0, "tokens": [1, 2], "decode_s": 1e-6, "replays": '$n'}' >"$CAPBENCH_RESULTS"`
	for choice, warned := range map[string]bool{`n=$(grep -c '"arm":"b"' "$CAPBENCH_REQUEST")`: false, "n=0": true} {
		spec := smallSpec(bench.Arm{Name: "a"}, bench.Arm{Name: "b"})
		spec.Command = []string{"sh", "-c", choice + "; " + result}
		if warnings := runSpec(t, spec, fourGPUs(t)).Verdict.Warnings; strings.Contains(strings.Join(warnings, "\n"), "A/A") != warned {
			t.Errorf("%s gave the warnings %q", choice, warnings)
		}
	}
}

func TestAVariableThatExpectsAShellDrawsAWarning(t *testing.T) {
	for value, warned := range map[string]bool{"/opt/lib:$LD_LIBRARY_PATH": true, "${LD_LIBRARY_PATH}:/opt/lib": true, "$ORIGIN/lib": false} {
		spec := smallSpec(bench.Arm{Name: "a", Launch: bench.Launch{Command: []string{"sh"}, Env: map[string]string{"LD_LIBRARY_PATH": value}}})
		plan, err := bench.Prepare(t.Context(), records.Run, spec, fourGPUs(t))
		testkit.Must(t, err)
		if arm := plan.Campaign.Arms[0]; (arm.Warnings != nil) != warned || arm.Env["LD_LIBRARY_PATH"] != value {
			t.Errorf("%s became %v, with the warnings %q", value, arm.Env, arm.Warnings)
		}
		testkit.Must(t, plan.Close())
	}
}
