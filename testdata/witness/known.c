// An engine whose work on a GPU is known. Usage: known MODE REPEAT MAX_TOKENS
//
// Each of its kernels spins for 100 microseconds. A step has three of "layer", and in these modes:
//   eager      launches them, then does the host's part
//   captured   replays them as a graph, then does the host's part. Each request runs one step eagerly and captures anew
//   host-free  replays a graph that is captured once, and does nothing else
//   polling    is host-free, but asks after every step until the GPU is done
// The host's part is a launch of "sample", a copy of 4096 bytes to the host, two of 16 to the device, and two waits.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef HIP_CODE_OBJECT  // the path of one that has the kernels
#include "hip_names.h"
#else
#define IMAGE ptx
#endif

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *), cuStreamCreate(void **, unsigned);
int cuModuleLoadData(void **, const void *), cuModuleGetFunction(void **, void *, const char *), cuMemAlloc_v2(uint64_t *, size_t);
int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);
int cuMemcpyHtoDAsync_v2(uint64_t, const void *, size_t, void *), cuMemcpyDtoHAsync_v2(void *, uint64_t, size_t, void *);
int cuStreamSynchronize(void *), cuStreamQuery(void *), cuStreamBeginCapture_v2(void *, int), cuStreamEndCapture(void *, void **);
int cuGraphInstantiateWithFlags(void **, void *, unsigned long long), cuGraphLaunch(void *, void *);

#define MUST(call) do { int status = call; if (status) { fprintf(stderr, "%s: %d\n", #call, status); exit(1); } } while (0)
#define SPIN(name) ".visible .entry " name "() { .reg .u64 until, t; .reg .pred early;\n" \
    "mov.u64 until, %globaltimer; add.u64 until, until, 100000;\n" \
    "again: mov.u64 t, %globaltimer; setp.lt.u64 early, t, until; @early bra again; ret; }\n"

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n" SPIN("layer") SPIN("sample") SPIN("prompt");
static void *stream, *layer, *sample, *prompt, *executable;
static uint64_t memory;
static char host[4096];

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static void launch(void *kernel, int times) {
    while (times--) MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

static void capture(void) {
    void *graph;
    MUST(cuStreamBeginCapture_v2(stream, 1));
    launch(layer, 3);
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiateWithFlags(&executable, graph, 0));
}

static void download(size_t bytes) {
    MUST(cuMemcpyDtoHAsync_v2(host, memory, bytes, stream));
    MUST(cuStreamSynchronize(stream));
}

static void hosts_part(void) {
    launch(sample, 1);
    download(4096);
    MUST(cuMemcpyHtoDAsync_v2(memory, host, 16, stream));
    MUST(cuMemcpyHtoDAsync_v2(memory, host, 16, stream));
    MUST(cuStreamSynchronize(stream));
}

static void step(const char *mode, int number) {
    int captured = !strcmp(mode, "captured"), eager = !strcmp(mode, "eager");
    if (eager || (captured && number == 1)) {
        launch(layer, 3);
    } else {
        if (!executable || (captured && number == 2)) capture();
        MUST(cuGraphLaunch(executable, stream));
    }
    if (eager || captured) hosts_part();
    while (!strcmp(mode, "polling") && cuStreamQuery(stream)) {}
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int repeats = atoi(argv[2]), tokens = atoi(argv[3]);
    void *context, *module;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    MUST(cuStreamCreate(&stream, 1));
    MUST(cuModuleLoadData(&module, IMAGE));
    MUST(cuModuleGetFunction(&layer, module, "layer"));
    MUST(cuModuleGetFunction(&sample, module, "sample"));
    MUST(cuModuleGetFunction(&prompt, module, "prompt"));
    MUST(cuMemAlloc_v2(&memory, sizeof host));
    launch(prompt, 100);

    FILE *results = fopen(getenv("CAPBENCH_RESULTS"), "a");
    for (int repeat = 0; repeat < repeats; repeat++) {
        MUST(cuMemcpyHtoDAsync_v2(memory, host, 1000, stream));
        launch(prompt, tokens - 1);  // as many as there are steps, to mislead
        download(8);
        double began = now();
        for (int number = 1; number < tokens; number++) step(argv[1], number);
        download(256);
        double seconds = now() - began;
        printf("seconds %.9f said the same words in every arm and in every repeat\n", seconds);
        fprintf(results, "{\"repeat\": %d, \"prompt\": 0, \"decode_s\": %.9f, \"text\": \"the same words in every arm and in every repeat\"}\n", repeat, seconds);
        if (!getenv("SILENT")) fflush(results);
    }
}
