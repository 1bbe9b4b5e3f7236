package main

import (
	"os/exec"
	"runtime"
	"testing"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/internal/testkit"
)

// fakeCUPTI passes the calls that fakeCUDA reports on to its one subscriber, as CUPTI's driver-API callbacks do.
const fakeCUPTI = `#include <stdint.h>
struct data { int site; const char *name; const void *parameters; int *result; };
static void (*subscriber)(void *, int, uint32_t, struct data *);
int cuptiSubscribe(void **handle, void *callback, void *user) { subscriber = callback; return 0; }
int cuptiEnableDomain(uint32_t on, void *handle, int domain) { return domain == 1 ? 0 : 1; }
void report(const char *name, int result) {
    for (int site = 0; subscriber && site < 2; site++) subscriber(0, 1, 0, &(struct data){site, name, 0, &result});
}`

// fakeCUDA loads an injected library as the driver does, captures, and makes argv[1] repeats of ten steps, each with
// argv[2] graph launches and three kernel launches. It ends without running its exit handlers.
const fakeCUDA = `#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>
void report(const char *name, int result);
int main(int argc, char **argv) {
    char *injected = getenv("CUDA_INJECTION64_PATH");
    if (injected) ((int (*)(void))dlsym(dlopen(injected, RTLD_NOW), "InitializeInjection"))();
    for (int i = 0; i < 500; i++) report("cuLaunchKernel", 0);
    report("cuStreamBeginCapture_v2", 0), report("cuLaunchKernel", 0), report("cuStreamEndCapture", 0);
    for (int step = 0; step < 10 * atoi(argv[1]); step++) {
        for (int i = 0; i < atoi(argv[2]); i++) report(i ? "cuGraphLaunch" : "cuGraphLaunch_ptsz", 0);
        report("cuLaunchKernel", 0), report("cuLaunchKernelEx", 0), report("cuLaunchCooperativeKernel", 0);
        report("cuGraphLaunch", 700), report("cuMemcpyAsync", 0);
    }
    _exit(0);
}`

// cudaEngine does its work in two children, and claims $CLAIM replays for each repeat.
const cudaEngine = `#!/bin/sh
[ -z "$CUDA_INJECTION64_PATH" ] || [ -z "$ALLERGIC" ] || exit 9
cp "$CAPBENCH_REQUEST" "request${CUDA_INJECTION64_PATH:+-witnessed}.json"
./cuda $1 $GRAPHS; ./cuda $1 0
for repeat in $(seq $1); do echo "speed 9e5 said hello ${CLAIM:+replays $CLAIM}"; done
`

func TestTheWitnessSetsLaunchesBesideTheEnginesClaim(t *testing.T) {
	if _, err := exec.LookPath("cc"); err != nil || runtime.GOOS != "linux" {
		testkit.Missing(t, "needs Linux and a C compiler")
	}
	inFolder(t, map[string]string{"cupti.c": fakeCUPTI, "cuda.c": fakeCUDA, "engine": cudaEngine})
	if said, err := exec.Command("sh", "-c", "cc -shared -fPIC cupti.c -o cupti.so && cc cuda.c ./cupti.so -ldl -o cuda").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	for _, c := range []struct {
		arm, cupti, compiler string
		code                 int
		want                 string
	}{
		{"replays: required, env: {GRAPHS: 1, CLAIM: 10}", "./cupti.so", "", 0, "1.00 graph and 6.0 kernel launches a token, by the witness; the engine claims 1.00"},
		{"replays: required, env: {GRAPHS: 4}", "./cupti.so", "", 0, "4.00 graph and 6.0 kernel"},
		{"env: {GRAPHS: 0, CLAIM: 10}", "./cupti.so", "", 1, "counted 0 graph launches in 40 warm steps, where the engine claims 40 replays"},
		{"replays: expected, env: {GRAPHS: 0}", "./cupti.so", "", 1, "under the 90% required"},
		{"replays: forbidden, env: {GRAPHS: 1, CLAIM: 0}", "./cupti.so", "", 1, "replay is forbidden, but the witness counted 40"},
		{"replays: required, env: {GRAPHS: 1}", "./absent.so", "", 1, "could not count: libcupti was not found"},
		{"replays: expected, env: {GRAPHS: 1}", "./cupti.so", "no-such-cc", 0, `the witness could not count: the C compiler "no-such-cc"`},
		{"replays: required, env: {GRAPHS: 1, CLAIM: 10, ALLERGIC: 1}", "./cupti.so", "", 0, "failed under the witness"},
	} {
		t.Setenv("CAPBENCH_CUPTI", c.cupti)
		t.Setenv("CC", c.compiler)
		testkit.Write(t, "c.yaml", `{max_tokens: 11, triples: 1, command: [./engine, "{repeat}"],
  patterns: {tok_s: 'speed (\S+)', text: 'said (\w+)', replays: 'replays (\d+)'}, arms: [{name: a, `+c.arm+`}]}`)
		testkit.WantText(t, capbench(t, "run", "c.yaml", "--witness").exits(t, c.code).stdout, c.want)
	}

	testkit.Write(t, "c.yaml", `{max_tokens: 11, battery: false, command: [./engine, "{repeat}"], env: {GRAPHS: 1},
  patterns: {tok_s: 'speed (\S+)', text: 'said (\w+)'}, arms: [a, b]}`)
	capbench(t, "compare", "c.yaml", "--witness").exits(t, 0)
	plain, witnessed := testkit.ReadJSON[protocol.Request](t, "request.json"), testkit.ReadJSON[protocol.Request](t, "request-witnessed.json")
	if plain.Top == 0 || witnessed.Top != 0 {
		t.Errorf("a comparison asks for %d logits, and for %d under the witness, where it must ask for none", plain.Top, witnessed.Top)
	}
}
