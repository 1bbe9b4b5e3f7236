// The log that every witness writes, and log.go reads: one mapped file for each process, since a process may be
// killed, or exit without running its handlers.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum kind {
    NOTHING,
    // Calls on the host.
    GRAPH,        // what: which graph
    KERNEL,       // what: which kernel
    WAIT,
    TRANSFER,     // a copy or a fill was queued
    CAPTURE,      // from its beginning to its end; what: the bytes of device memory that it took
    INSTANTIATE,  // what: the same
    UPDATE,
    BOUNDARY,     // what: how many results the engine has reported
    // Work on the device. Its call is the one that queued it, or 0 if it is logged as it is queued.
    RAN,          // what: the kernel's name
    TO_HOST,      // what: bytes
    TO_DEVICE,    // what: bytes
    MOVED,        // any other copy, or a fill
};

// What a witness can see in this process.
enum { LAUNCHES = 1, WAITS = 2, COPIES = 4, TIMES = 8, MEMORY = 16 };

struct event {
    int64_t start, end;  // nanoseconds since 1970
    uint64_t what;
    uint32_t call;
    uint16_t device, kind;
};

enum { MAX_EVENTS = 1 << 24, MAX_NAMES = 1 << 16 };

struct log {
    uint64_t count, sees;
    char problem[240];
    struct event events[MAX_EVENTS];  // the file is sparse
};

static struct log *the_log;
static pid_t owner;
static int names_file = -1, results_file = -1;
static int only_graphs;  // log their launches and captures, and nothing else

static inline int starts(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static inline int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline int64_t now(void) { return read_clock(CLOCK_REALTIME); }

static inline int match_library(struct dl_phdr_info *library, size_t size, void *name) {
    (void)size;
    if (!strstr(library->dlpi_name, *(const char **)name)) return 0;
    *(const char **)name = library->dlpi_name;
    return 1;
}

// loaded_library finds a library of the process's by part of its name, however it was loaded.
static inline void *loaded_library(const char *name) {
    return dl_iterate_phdr(match_library, &name) ? dlopen(name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

// open_log returns 0 if this process is not to be witnessed, or has a log already.
static inline int open_log(void) {
    const char *folder = getenv("CAPBENCH_WITNESS_DIR"), *results = getenv("CAPBENCH_RESULTS");
    if (!folder || owner == getpid()) return 0;
    char path[4096];
    // The names sort in the order that the processes began.
    int length = snprintf(path, sizeof path - 8, "%s/%020lld-%d", folder, (long long)now(), getpid());
    if (length >= (int)sizeof path - 8) return 0;
    strcpy(path + length, ".log");
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) return 0;
    void *mapped = MAP_FAILED;
    if (ftruncate(file, sizeof *the_log) == 0) mapped = mmap(NULL, sizeof *the_log, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapped == MAP_FAILED) return 0;
    strcpy(path + length, ".names");
    names_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (results) results_file = open(results, O_RDONLY | O_CLOEXEC);
    only_graphs = getenv("CAPBENCH_WITNESS_ONLY_GRAPHS") != NULL;
    the_log = mapped;
    owner = getpid();
    return 1;
}

#define give_up(...) snprintf(the_log->problem, sizeof the_log->problem, __VA_ARGS__)

static inline void log_event(struct event event) {
    if (only_graphs && event.kind != GRAPH && event.kind != CAPTURE) return;
    uint64_t at = __atomic_fetch_add(&the_log->count, 1, __ATOMIC_RELAXED);
    if (at < MAX_EVENTS) the_log->events[at] = event;
}

// begin_call returns the time, after logging any results that the engine has reported since the last call. Looking
// from here puts each boundary exactly between the calls of two requests, which no watcher outside could do.
static inline int64_t begin_call(void) {
    static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t lines;
    if (results_file < 0) return now();
    pthread_mutex_lock(&reading);
    uint64_t before = lines;
    char text[1024];
    for (ssize_t size; (size = read(results_file, text, sizeof text)) > 0;) {
        static char last = '\n';
        for (ssize_t i = 0; i < size; i++) {
            lines += text[i] == '\n' && last != '\n';  // a blank line is no result
            if (text[i] != '\r') last = text[i];
        }
    }
    int64_t time = now();
    if (lines > before) log_event((struct event){time, time, lines, .kind = BOUNDARY});
    pthread_mutex_unlock(&reading);
    return time;
}

// name_id returns a hash of the name. The first time, it writes both to the file of names.
static inline uint64_t name_id(const char *name) {
    static uint64_t seen[MAX_NAMES];
    if (!name) return 0;
    uint64_t id = 14695981039346656037ULL;  // FNV-1a
    for (const char *c = name; *c; c++) id = (id ^ (unsigned char)*c) * 1099511628211ULL;
    for (uint64_t probe = 0; probe < 64; probe++) {
        uint64_t found = 0;
        if (__atomic_compare_exchange_n(&seen[(id + probe) % MAX_NAMES], &found, id, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            dprintf(names_file, "%llx %.4000s\n", (unsigned long long)id, name);
            break;
        }
        if (found == id) break;
    }
    return id;
}
