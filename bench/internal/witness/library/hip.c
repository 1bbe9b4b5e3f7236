// Logs a process's HIP calls, and the GPU's work. ROCm's HSA runtime loads this library, because HSA_TOOLS_LIB names
// it, and calls OnLoad while HIP starts. It then takes the place of roctracer, so it sees calls however they were bound.
#include "calls.h"

// hip_api_trace_data_t. The largest arguments are those of hipChooseDeviceR0600, whose size is fixed by its name.
struct call {
    uint64_t correlation;
    uint32_t phase;
    uint64_t arguments[1496 / 8];
    uint64_t unused[3];
    void (*on_enter)(uint32_t id, struct call *call);
    void (*on_exit)(uint32_t id, struct call *call);
};

// activity_record_t.
struct record {
    uint32_t domain, command, operation;
    uint64_t correlation;
    int64_t start, end;  // by CLOCK_MONOTONIC
    int device;
    uint64_t queue;
    union {
        uint64_t bytes;
        const char *name;
    };
};

enum { DEVICE_DOMAIN = 2, API_DOMAIN = 3, DISPATCH = 0, COPY = 1 };
enum { READ_BUFFER = 0x11F3, WRITE_BUFFER = 0x11F4, READ_RECTANGLE = 0x1201, WRITE_RECTANGLE = 0x1202 };
enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2 };
enum { WANTED = 0, UNWANTED = -1 };

static const char *(*api_name)(uint32_t id);
static __thread struct event event;
static __thread int depth;  // some functions call others

// A copy as its call describes it. The runtime's record takes pinned memory for the device's, or lacks the size.
struct copy {
    int kind;
    uint64_t bytes;  // 0 if the call does not say
};

enum { LATEST = 1 << 16 };
static struct copy copies[LATEST];  // by correlation

static const char *short_name(uint32_t id) {
    const char *name = api_name(id);
    return name && starts(name, "hip") ? name + strlen("hip") : "";
}

// copy_of reads the calls that begin with a destination, a source and a size.
static struct copy copy_of(const char *name, const struct call *call) {
    uint64_t bytes = call->arguments[2];
    if (starts(name, "MemcpyDtoH") || starts(name, "MemcpyFromSymbol")) return (struct copy){TO_HOST, bytes};
    if (starts(name, "MemcpyHtoD") || starts(name, "MemcpyToSymbol")) return (struct copy){TO_DEVICE, bytes};
    if (strcmp(name, "Memcpy") && strcmp(name, "MemcpyAsync") && strcmp(name, "MemcpyWithStream")) return (struct copy){MOVED, 0};
    uint32_t kind = call->arguments[3];
    return (struct copy){kind == DEVICE_TO_HOST ? TO_HOST : kind == HOST_TO_DEVICE ? TO_DEVICE : MOVED, bytes};
}

static void call_began(uint32_t id, struct call *call) {
    depth++;
    int kind = meaning(short_name(id));
    copies[call->correlation % LATEST] = copy_of(short_name(id), call);
    event = (struct event){begin_call(), .call = call->correlation, .kind = kind};
    if (kind == GRAPH || kind == KERNEL) event.what = call->arguments[0];
}

static void call_ended(uint32_t id, struct call *call) {
    (void)id, (void)call;
    depth--;
    event.end = now();
    if (event.kind != POLL) {
        log_call(event, 0);
        return;
    }
    // HIP does not show a call's result. Asking twice in a row means that the first answer was "not yet".
    static __thread int64_t logged;
    if (!thread.polling_since) {
        log_poll(event.start, 0);
    } else if (logged != thread.polling_since) {
        logged = thread.polling_since;
        log_poll(event.start, 1);
        thread.polling_since = logged;
    }
}

static void log_record(const struct record *record) {
    static __thread int64_t offset;
    if (!offset) offset = now() - read_clock(CLOCK_MONOTONIC);
    struct copy asked = copies[record->correlation % LATEST];
    uint64_t bytes = asked.bytes ? asked.bytes : record->bytes;
    struct event work = {record->start + offset, record->end + offset, bytes, record->correlation, record->device, asked.kind};
    if (record->operation == DISPATCH) {
        work.kind = RAN;
        work.what = name_id(record->name);
    } else if (record->command == READ_BUFFER || record->command == READ_RECTANGLE) {
        work.kind = TO_HOST;
    } else if (record->command == WRITE_BUFFER || record->command == WRITE_RECTANGLE) {
        work.kind = TO_DEVICE;
    }
    if (record->correlation) log_event(work);
}

static int on_activity(int domain, uint32_t id, void *data) {
    static uint32_t calls;
    if (domain == DEVICE_DOMAIN) {
        if (id != DISPATCH && id != COPY) return UNWANTED;
        if (data) log_record(data);
        return WANTED;
    }
    if (domain != API_DOMAIN || !data || depth > 0 || meaning(short_name(id)) == NOTHING) return UNWANTED;
    struct call *call = data;
    call->correlation = __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
    call->on_enter = call_began;
    call->on_exit = call_ended;
    return WANTED;
}

_Bool OnLoad(void *table, uint64_t version, uint64_t failures, const char *const *failed) {
    (void)table, (void)version, (void)failures, (void)failed;
    void *hip = loaded_library("libamdhip64");
    if (!hip || !open_log()) return 1;
    void (*set_callback)(void *) = dlsym(hip, "hipRegisterTracerCallback");
    api_name = dlsym(hip, "hipApiName");
    if (!set_callback || !api_name || !dlsym(hip, "hipChooseDeviceR0600")) {
        give_up("this HIP runtime has no tracer callback that the witness knows: use ROCm 6 or later");
        return 1;
    }
    the_log->sees = LAUNCHES | WAITS | COPIES | TIMES;
    set_callback(on_activity);
    return 1;
}

void OnUnload(void) {}
