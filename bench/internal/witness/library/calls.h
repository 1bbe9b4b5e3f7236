// What the functions of CUDA's driver and of HIP's runtime mean. They have the same names, after "cu" and "hip".
#include "log.h"

// Calls that are not logged as they stand.
enum { BEGIN_CAPTURE = 100, END_CAPTURE, POLL };

// meaning matches by prefix, because the _ptsz, _spt, Ex and _v2 forms are each a function of their own.
static int meaning(const char *name) {
    static const struct { const char *prefix; int kind; } calls[] = {
        {"LaunchKernel", KERNEL}, {"LaunchCooperativeKernel", KERNEL}, {"LaunchByPtr", KERNEL},
        {"ModuleLaunch", KERNEL}, {"ExtLaunch", KERNEL}, {"ExtModuleLaunch", KERNEL}, {"DrvLaunchKernel", KERNEL},
        {"GraphLaunch", GRAPH},
        {"StreamSynchronize", WAIT}, {"EventSynchronize", WAIT}, {"CtxSynchronize", WAIT}, {"DeviceSynchronize", WAIT},
        {"LaunchHostFunc", WAIT}, {"StreamAddCallback", WAIT},  // the device waits for the host
        {"StreamQuery", POLL}, {"EventQuery", POLL},
        {"Memset", TRANSFER}, {"MemcpyDtoD", TRANSFER}, {"MemcpyPeer", TRANSFER},
        {"StreamBeginCapture", BEGIN_CAPTURE}, {"StreamEndCapture", END_CAPTURE},
        {"GraphInstantiate", INSTANTIATE}, {"GraphExecUpdate", UPDATE},
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (starts(name, calls[i].prefix)) return calls[i].kind;
    }
    if (starts(name, "Memcpy")) return strstr(name, "Async") ? TRANSFER : WAIT;
    if (starts(name, "MemFree") || starts(name, "Free")) return strstr(name, "Async") ? NOTHING : WAIT;
    return NOTHING;
}

// One thread's calls.
static __thread struct {
    int capturing;  // a launch during capture only records a node
    int launched;
    struct event capture;
    int64_t polling_since;
} thread;

static uint64_t taken(uint64_t free_before, uint64_t free_after) { return free_before > free_after ? free_before - free_after : 0; }

// log_call logs a call that succeeded. For those that capture or instantiate, what is the device's free memory before
// the call, and free_after is that after it.
static void log_call(struct event call, uint64_t free_after) {
    thread.polling_since = 0;
    switch (call.kind) {
    case BEGIN_CAPTURE:
        if (thread.capturing++ == 0) thread.capture = call;
        return;
    case END_CAPTURE:
        if (thread.capturing == 0 || --thread.capturing > 0) return;
        log_event((struct event){thread.capture.start, call.end, taken(thread.capture.what, free_after), .kind = CAPTURE});
        return;
    case INSTANTIATE:
        call.what = taken(call.what, free_after);
        break;
    case GRAPH:
    case KERNEL:
        thread.launched = 1;
    }
    if (!thread.capturing) log_event(call);
}

// log_poll counts asking until the device is done as one wait. A thread that launches nothing is only a watchdog.
static void log_poll(int64_t start, int done) {
    if (!done && !thread.polling_since) thread.polling_since = start;
    if (done && thread.polling_since && thread.launched) log_call((struct event){thread.polling_since, now(), .kind = WAIT}, 0);
}
