// As much of libcuda and libcupti as known.c and the witness use. Its kernels take 100 microseconds of a clock of its
// own. The offsets are those of cupti_activity.h, 12.1 and 13.0 alike. With REFUSE defined it suits no driver.
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AT(type, record, offset) (*(type *)((record) + (offset)))

enum { RECORD_BYTES = 208, MOST_RECORDS = 4096, NOT_READY = 600 };

static void (*subscriber)(void *, int, uint32_t, void *);
static void (*give)(uint8_t **, size_t *, size_t *), (*take)(void *, uint32_t, uint8_t *, size_t, size_t);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t records[MOST_RECORDS][RECORD_BYTES];
static int pending, capturing, nodes, polls;
static uint32_t correlation;
static uint64_t device_clock = 1800000000000000000;

int cuptiSubscribe(void **handle, void *callback, void *user) {
#ifdef REFUSE
    return 15;
#endif
    subscriber = callback;
    return 0;
}
int cuptiEnableDomain(uint32_t on, void *handle, int domain) { return domain != 1; }
int cuptiActivityEnable(int kind) { return kind != 1 && kind != 2 && kind != 10; }
int cuptiActivityRegisterCallbacks(void *request, void *complete) { give = request, take = complete; return 0; }

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, uint8_t **record) {
    *record = *record ? *record + RECORD_BYTES : buffer;
    return *record >= buffer + valid;
}

int cuptiActivityFlushAll(uint32_t flags) {
    uint8_t *buffer;
    size_t size, most;
    pthread_mutex_lock(&lock);
    give(&buffer, &size, &most);
    memcpy(buffer, records, pending * RECORD_BYTES);
    take(NULL, 0, buffer, size, pending * RECORD_BYTES);
    pending = 0;
    pthread_mutex_unlock(&lock);
    return 0;
}

// run makes a kernel's record if there is a name, and else a copy's.
static void run(const char *name, int direction, uint64_t bytes) {
    if (!take) return;
    if (pending == MOST_RECORDS) cuptiActivityFlushAll(0);
    pthread_mutex_lock(&lock);
    uint8_t *record = memset(records[pending++], 0, RECORD_BYTES);
    AT(uint32_t, record, 0) = name ? 10 : 1;
    AT(uint64_t, record, 16) = device_clock += 7000;
    AT(uint64_t, record, 24) = device_clock += name ? 100000 : 0;
    AT(uint32_t, record, name ? 92 : 44) = correlation;
    if (name) AT(const char *, record, 104) = name;
    else AT(uint8_t, record, 4) = direction, AT(uint64_t, record, 8) = bytes;
    pthread_mutex_unlock(&lock);
}

static int report(const char *function, void *first, int result) {
    uint8_t data[72] __attribute__((aligned(8))) = {0};
    AT(const char *, data, 8) = function;
    AT(void *, data, 16) = &first;
    AT(int *, data, 24) = &result;
    AT(void *, data, 32) = first;  // a function's handle is its name
    AT(uint32_t, data, 64) = ++correlation;
    for (int site = 0; subscriber && site < 2; site++) AT(int, data, 0) = site, subscriber(NULL, 1, 0, data);
    return result;
}

int cuInit(unsigned flags) {
    char *injected = getenv("CUDA_INJECTION64_PATH");
    return injected ? !((int (*)(void))dlsym(dlopen(injected, RTLD_NOW), "InitializeInjection"))() : 0;
}

int cuDevicePrimaryCtxRetain() { return 0; }
int cuCtxSetCurrent() { return 0; }
int cuStreamCreate() { return 0; }
int cuModuleLoadData() { return 0; }
int cuMemAlloc_v2() { return 0; }
int cuModuleGetFunction(const char **function, void *module, const char *name) { *function = name; return 0; }
int cuStreamSynchronize(void *stream) { usleep(20); return report(__func__, NULL, 0); }
int cuStreamQuery(void *stream) { return report(__func__, NULL, ++polls % 5 ? NOT_READY : 0); }
int cuStreamBeginCapture_v2(void *stream, int mode) { capturing = 1, nodes = 0; return report(__func__, NULL, 0); }
int cuStreamEndCapture(void *stream, void **graph) { capturing = 0; return report(__func__, NULL, 0); }
int cuGraphInstantiateWithFlags(void **executable, void *graph, unsigned long long flags) { *executable = &nodes; return report(__func__, NULL, 0); }
int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, void *stream) { report(__func__, NULL, 0), run(NULL, 1, bytes); return 0; }
int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes, void *stream) { report(__func__, NULL, 0), run(NULL, 2, bytes); return 0; }

int cuLaunchKernel(char *function) {
    report(__func__, function, 0);
    if (capturing) nodes++;
    else run(function, 0, 0);
    return 0;
}

int cuGraphLaunch(void *executable, void *stream) {
    report(__func__, executable, 0);
    for (int i = 0; i < nodes; i++) run("layer", 0, 0);
    return 0;
}
