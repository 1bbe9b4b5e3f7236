// Logs what a process asks of tt-metal. Under LD_PRELOAD it stands in for methods of the fast-dispatch command queue,
// through which all work for the device passes. Their names are those of tt-metal 0.75 to 0.81.
#include "log.h"

#define DISTRIBUTED "_ZN2tt8tt_metal11distributed"
#define QUEUE DISTRIBUTED "18FDMeshCommandQueue"
#define TRACE_ID "RKN4ttsl10StrongTypeIjNS1_14MeshTraceIdTagEEE"
#define SUB_DEVICES "St4spanIKN4ttsl10StrongTypeIhNS0_14SubDeviceIdTagEEELm18446744073709551615EE"
#define SHARD "RKNS1_10MeshBufferERKNS1_14MeshCoordinateE"
#define PINNED "St10shared_ptrINS0_12experimental12PinnedMemoryEE"
#define REGION "RKSt8optionalINS0_12BufferRegionEE"

// Each method, with what cannot be counted if tt-metal lacks it.
#define METHODS(X)                                                                                  \
    X(replay, LAUNCHES, QUEUE "13enqueue_traceE" TRACE_ID "b")                                      \
    X(program, LAUNCHES, QUEUE "21enqueue_mesh_workloadERNS1_12MeshWorkloadEb")                     \
    X(begin_trace, LAUNCHES, QUEUE "12record_beginE" TRACE_ID "RKSt10shared_ptrINS1_19MeshTraceDescriptorEE") \
    X(end_trace, LAUNCHES, QUEUE "10record_endEv")                                                  \
    X(finish, WAITS, QUEUE "13finish_nolockE" SUB_DEVICES)                                          \
    X(await_event, WAITS, DISTRIBUTED "16EventSynchronizeERKNS1_9MeshEventE")                       \
    X(write_shard, COPIES, QUEUE "21write_shard_to_deviceE" SHARD "PKv" REGION SUB_DEVICES PINNED "PKNS0_12CoreRangeSetE") \
    X(read_shard, COPIES, QUEUE "22read_shard_from_deviceE" SHARD "Pv" PINNED REGION                \
      "RSt13unordered_mapIPNS0_7IDeviceEjSt4hashISL_ESt8equal_toISL_ESaISt4pairIKSL_jEEE" SUB_DEVICES)

// None takes a floating-point number or more than ten words, so passing on ten words passes on any call.
#define PARAMETERS void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i, void *j
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j

#define DECLARE(name, needed_for, symbol) \
    void *name(PARAMETERS) __asm__(symbol); \
    static void *(*real_##name)(PARAMETERS);
METHODS(DECLARE)

// std::optional<BufferRegion>.
struct region {
    uint64_t offset, size;
    _Bool is_set;
};

static uint64_t (*buffer_size)(const void *buffer);
static int64_t tracing_since;  // a program that is enqueued meanwhile is only recorded
static int logging;

// start runs at the first call, since the compilers that tt-metal starts inherit LD_PRELOAD and should leave no log.
static void start(void) {
    void *metal = loaded_library("libtt_metal");  // Python loads it where RTLD_NEXT does not look
    if (!metal) metal = RTLD_NEXT;
    int sees = LAUNCHES | WAITS | COPIES;
#define FIND(name, needed_for, symbol) \
    real_##name = dlsym(metal, symbol); \
    if (!real_##name) sees &= ~needed_for;
    METHODS(FIND)
    buffer_size = dlsym(metal, "_ZNK2tt8tt_metal11distributed10MeshBuffer4sizeEv");
    if (!buffer_size) sees &= ~COPIES;
    logging = open_log();
    if (!logging) return;
    the_log->sees = sees;
    if (sees != (LAUNCHES | WAITS | COPIES)) give_up("this tt-metal lacks some of the methods that the witness knows from versions 0.75 to 0.81");
}

static int64_t begin(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return logging ? begin_call() : 0;
}

static void note(int kind, int64_t since, uint64_t what) {
    if (logging) log_event((struct event){since, now(), what, .kind = kind});
}

static void note_copy(int kind, const void *buffer, const struct region *region) {
    int64_t time = begin();
    if (buffer_size) note(kind, time, region->is_set ? region->size : buffer_size(buffer));
}

void *replay(PARAMETERS) {
    note(GRAPH, begin(), *(uint32_t *)b);
    return real_replay(ARGUMENTS);
}

void *program(PARAMETERS) {
    int64_t time = begin();
    if (!tracing_since) note(KERNEL, time, (uintptr_t)b);  // the program cache keeps each workload at one address
    return real_program(ARGUMENTS);
}

void *begin_trace(PARAMETERS) {
    tracing_since = begin();
    return real_begin_trace(ARGUMENTS);
}

void *end_trace(PARAMETERS) {
    begin();
    void *result = real_end_trace(ARGUMENTS);
    note(CAPTURE, tracing_since, 0);
    tracing_since = 0;
    return result;
}

void *finish(PARAMETERS) {
    int64_t time = begin();
    void *result = real_finish(ARGUMENTS);
    note(WAIT, time, 0);
    return result;
}

void *await_event(PARAMETERS) {
    int64_t time = begin();
    void *result = real_await_event(ARGUMENTS);
    note(WAIT, time, 0);
    return result;
}

void *write_shard(PARAMETERS) {
    note_copy(TO_DEVICE, b, e);
    return real_write_shard(ARGUMENTS);
}

void *read_shard(PARAMETERS) {
    note_copy(TO_HOST, b, f);
    return real_read_shard(ARGUMENTS);
}
