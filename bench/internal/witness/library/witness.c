// Counts a process's CUDA launches. The driver loads this library, because CUDA_INJECTION64_PATH names it, and calls
// InitializeInjection from cuInit. The few CUPTI declarations that it needs are here, so it builds without a toolkit.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// A mapped file, since a process may be killed, or exit without running its handlers. witness.go reads it.
struct tally {
    uint64_t graphs, kernels, captures, counting;
    char problem[224];
};

// The first fields of CUpti_CallbackData.
struct call {
    int site;
    const char *function;
    const void *parameters;
    const int *result;
};

enum { DRIVER_API = 1, API_EXIT = 1 };

typedef void (*callback)(void *user, int domain, uint32_t id, const struct call *call);

static struct tally *tally;
static __thread int capturing;  // a launch during capture only records a node

static int starts(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static void count(uint64_t *counter) { __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }

// Names are matched by prefix, because the _ptsz, Ex and _v2 forms each have an id of their own.
static void on_call(void *user, int domain, uint32_t id, const struct call *call) {
    (void)user, (void)id;
    if (domain != DRIVER_API || call->site != API_EXIT || !call->function) return;
    const char *name = call->function;
    if (starts(name, "cuStreamEndCapture")) {  // it ends even if it fails
        if (capturing > 0) capturing--;
    } else if (call->result && *call->result != 0) {
        return;
    } else if (starts(name, "cuStreamBeginCapture")) {
        capturing++;
        count(&tally->captures);
    } else if (capturing) {
        return;
    } else if (starts(name, "cuGraphLaunch")) {
        count(&tally->graphs);
    } else if (starts(name, "cuLaunchKernel") || starts(name, "cuLaunchCooperativeKernel")) {
        count(&tally->kernels);
    }
}

static struct tally *map_tally(const char *folder) {
    char path[4096];
    snprintf(path, sizeof path, "%s/tally-XXXXXX", folder);
    int file = mkstemp(path);
    if (file < 0) return NULL;
    void *mapped = MAP_FAILED;
    if (ftruncate(file, sizeof *tally) == 0) mapped = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return mapped == MAP_FAILED ? NULL : mapped;
}

// open_first tries each of a list of libraries, separated by colons.
static void *open_first(const char *list, int flags) {
    void *library = NULL;
    char *names = strdup(list), *rest = names;
    for (char *name; !library && (name = strsep(&rest, ":"));) {
        if (*name) library = dlopen(name, RTLD_NOW | flags);
    }
    free(names);
    return library;
}

int InitializeInjection(void) {
    const char *folder = getenv("CAPBENCH_WITNESS_DIR"), *candidates = getenv("CAPBENCH_WITNESS_CUPTI");
    if (tally || !folder || !candidates || !(tally = map_tally(folder))) return 1;

    // An engine that brought its own CUPTI, as PyTorch does, must not get a second one.
    void *cupti = open_first(candidates, RTLD_NOLOAD);
    if (!cupti) cupti = open_first(candidates, 0);
    int (*subscribe)(void **, callback, void *) = cupti ? dlsym(cupti, "cuptiSubscribe") : NULL;
    int (*enable)(uint32_t, void *, int) = cupti ? dlsym(cupti, "cuptiEnableDomain") : NULL;
    if (!subscribe || !enable) {
        snprintf(tally->problem, sizeof tally->problem, "libcupti was not found: install the CUDA toolkit, or name the library in CAPBENCH_CUPTI");
        return 1;
    }
    void *subscriber;
    int status = subscribe(&subscriber, on_call, NULL);
    if (status == 0) status = enable(1, subscriber, DRIVER_API);
    if (status != 0) {
        snprintf(tally->problem, sizeof tally->problem,
                 "CUPTI refused with error %d: stop any other profiler, or name a libcupti that suits the driver in CAPBENCH_CUPTI", status);
    }
    tally->counting = status == 0;
    return 1;
}
