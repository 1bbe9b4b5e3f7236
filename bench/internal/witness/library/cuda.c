// Logs a process's CUDA calls, and the GPU's work. The driver loads this library, because CUDA_INJECTION64_PATH names
// it, and calls InitializeInjection from cuInit. The little of CUPTI that it needs is declared here, so it builds
// without a toolkit.
#include "calls.h"

#include <signal.h>

// CUpti_CallbackData.
struct call {
    int site;
    const char *function;
    const uint64_t *parameters;
    const int *result;
    const char *symbol;
    void *context;
    uint32_t context_id;
    uint64_t *correlation_data;
    uint32_t correlation;
};

// The first fields of CUpti_ActivityKernel, which are the same in versions 4 to 10.
struct kernel_record {
    uint32_t kind, unused[3];
    int64_t start, end, completed;
    uint32_t device, context, stream, grid_and_memory[10], correlation;
    int64_t grid;
    const char *name;
};

// The first fields of CUpti_ActivityMemcpy and CUpti_ActivityMemset.
struct copy_record {
    uint32_t kind;
    uint8_t direction, unused[3];
    uint64_t bytes;
    int64_t start, end;
    uint32_t device, context, stream, correlation;
};

enum { DRIVER_API = 1, API_ENTER = 0, NOT_READY = 600, FLUSH_FORCED = 1 };
enum { MEMCPY_RECORD = 1, MEMSET_RECORD = 2, KERNEL_RECORD = 10 };
enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST, HOST_TO_ARRAY, ARRAY_TO_HOST };
enum { BUFFER_BYTES = 1 << 20, FLUSH_MICROSECONDS = 50000 };

static int (*next_record)(uint8_t *buffer, size_t valid, void **record);
static int (*flush_all)(uint32_t flags);
static int (*memory_info)(size_t *free, size_t *total);

static pthread_mutex_t flushing = PTHREAD_MUTEX_INITIALIZER;
static int exiting;

static void flush(uint32_t flags, int last) {
    if (!(the_log->sees & TIMES) || owner != getpid()) return;
    pthread_mutex_lock(&flushing);
    if (!exiting) flush_all(flags);
    exiting |= last;
    pthread_mutex_unlock(&flushing);
}

static void flush_at_exit(void) { flush(FLUSH_FORCED, 1); }

// flush_often saves the last records of a process that will be killed.
static void *flush_often(void *unused) {
    for (;;) {
        usleep(FLUSH_MICROSECONDS);
        flush(0, 0);
    }
    return unused;
}

static uint64_t free_memory(int kind) {
    size_t free = 0, total;
    if (memory_info && (kind == BEGIN_CAPTURE || kind == END_CAPTURE || kind == INSTANTIATE)) memory_info(&free, &total);
    return free;
}

static void on_call(void *user, int domain, uint32_t id, const struct call *call) {
    static __thread struct event event;
    (void)user, (void)id;
    if (domain != DRIVER_API || !call->function || !starts(call->function, "cu")) return;
    const char *name = call->function + strlen("cu");
    if (call->site == API_ENTER && (starts(name, "CtxDestroy") || starts(name, "DevicePrimaryCtxRe")) && !strstr(name, "Retain")) flush(0, 0);
    int kind = meaning(name);
    if (kind == NOTHING) return;
    if (call->site == API_ENTER) {
        uint64_t free_before = kind == END_CAPTURE ? 0 : free_memory(kind);
        event = (struct event){begin_call(), .what = free_before};
        return;
    }
    int result = call->result ? *call->result : 0;
    if (kind == POLL) {
        log_poll(event.start, result != NOT_READY);
        return;
    }
    if (result != 0 && kind != END_CAPTURE) return;  // a capture ends even if that fails
    event.end = now();
    event.kind = kind;
    if (the_log->sees & TIMES) {
        event.call = call->correlation;
        if (kind == KERNEL) event.what = name_id(call->symbol);
        if (kind == GRAPH) event.what = call->parameters[0];
    }
    log_call(event, kind == BEGIN_CAPTURE ? 0 : free_memory(kind));
}

static void log_record(const void *record) {
    const struct kernel_record *kernel = record;
    const struct copy_record *copy = record;
    if (kernel->kind == KERNEL_RECORD) {
        log_event((struct event){kernel->start, kernel->end, name_id(kernel->name), kernel->correlation, kernel->device, RAN});
    } else if (copy->kind == MEMCPY_RECORD || copy->kind == MEMSET_RECORD) {
        int direction = copy->kind == MEMCPY_RECORD ? copy->direction : 0, kind = MOVED;
        if (direction == DEVICE_TO_HOST || direction == ARRAY_TO_HOST) kind = TO_HOST;
        if (direction == HOST_TO_DEVICE || direction == HOST_TO_ARRAY) kind = TO_DEVICE;
        log_event((struct event){copy->start, copy->end, copy->bytes, copy->correlation, copy->device, kind});
    }
}

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
    (void)context, (void)stream, (void)size;
    for (void *record = NULL; next_record(buffer, valid, &record) == 0;) log_record(record);
    free(buffer);
}

// watch_device asks for a record of each kernel and copy, those inside graphs too.
static void watch_device(void *cupti) {
    int (*set_callbacks)(void *give, void *take) = dlsym(cupti, "cuptiActivityRegisterCallbacks");
    int (*enable)(int kind) = dlsym(cupti, "cuptiActivityEnable");
    next_record = dlsym(cupti, "cuptiActivityGetNextRecord");
    flush_all = dlsym(cupti, "cuptiActivityFlushAll");
    int status = set_callbacks && enable && next_record && flush_all ? set_callbacks(give_buffer, take_buffer) : -1;
    const int kinds[] = {KERNEL_RECORD, MEMCPY_RECORD, MEMSET_RECORD};
    for (int i = 0; i < 3 && status == 0; i++) status = enable(kinds[i]);
    if (status != 0) {
        give_up("CUPTI refused to record the GPU's work, with error %d", status);
        return;
    }
    the_log->sees |= COPIES | TIMES;
    atexit(flush_at_exit);

    sigset_t all, before;  // the engine's signals are not for our thread
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t flusher;
    pthread_create(&flusher, NULL, flush_often, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

// subscribe returns CUPTI's status.
static int subscribe(void *cupti) {
    int (*subscribe)(void **subscriber, void *callback, void *user) = dlsym(cupti, "cuptiSubscribe");
    int (*enable)(uint32_t on, void *subscriber, int domain) = dlsym(cupti, "cuptiEnableDomain");
    int (*unsubscribe)(void *subscriber) = dlsym(cupti, "cuptiUnsubscribe");
    void *subscriber;
    int status = subscribe && enable ? subscribe(&subscriber, on_call, NULL) : -1;
    if (status != 0) return status;
    status = enable(1, subscriber, DRIVER_API);
    if (status != 0 && unsubscribe) unsubscribe(subscriber);
    return status;
}

// first_to_accept tries each of a list of libraries, separated by colons.
static void *first_to_accept(const char *list, int flags) {
    void *accepted = NULL;
    char *names = strdup(list), *rest = names;
    for (char *name; !accepted && (name = strsep(&rest, ":"));) {
        void *cupti = *name ? dlopen(name, RTLD_NOW | flags) : NULL;
        if (!cupti) continue;
        int status = subscribe(cupti);
        if (status == 0) accepted = cupti;
        else give_up("CUPTI refused with error %d: stop any other profiler, or name a libcupti that suits the driver in CAPBENCH_CUPTI", status);
    }
    free(names);
    return accepted;
}

int InitializeInjection(void) {
    const char *candidates = getenv("CAPBENCH_WITNESS_CUPTI");
    if (!candidates || !open_log()) return 1;
    give_up("libcupti was not found: install the CUDA toolkit, or name the library in CAPBENCH_CUPTI");
    // An engine that brought its own CUPTI, as PyTorch does, should not get a second one.
    void *cupti = first_to_accept(candidates, RTLD_NOLOAD);
    if (!cupti) cupti = first_to_accept(candidates, 0);
    if (!cupti) return 1;
    the_log->problem[0] = 0;
    the_log->sees = LAUNCHES | WAITS;
    if (only_graphs) return 1;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    memory_info = driver ? dlsym(driver, "cuMemGetInfo_v2") : NULL;
    if (memory_info) the_log->sees |= MEMORY;
    watch_device(cupti);
    return 1;
}
