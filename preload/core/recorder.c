#include "core/recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/compiler.h"
#include "core/config.h"
#include "core/intern.h"
#include "core/tail.h"
#include "core/trace_file.h"
#include "core/warn.h"

enum state {
    OFF,
    WAITING, /* on, with no trace yet */
    WRITING,
};

enum {
    FLUSH_INTERVAL_NS = 1000000000,
    MAX_GAPS = 32,
};

static _Atomic enum state state = OFF;
atomic_bool recorder_is_in_tail;
static pid_t owner;
static _Atomic uint64_t last_flush_ns;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t defined[RECORD_GPU_NAME + 1]; /* by type; all frames count as native ones */
static struct {
    enum gap_kind kind;
    char detail[160];
} gaps[MAX_GAPS];
static size_t gap_count;

THREAD_LOCAL bool recorder_is_entered;
static THREAD_LOCAL int saved_errno;
static THREAD_LOCAL uint32_t thread_id;

void recorder_start(void)
{
    owner = getpid();
    state = WAITING;
}

bool recorder_enter(void)
{
    if (recorder_is_entered || atomic_load_explicit(&state, memory_order_acquire) == OFF)
        return false;
    recorder_is_entered = true;
    saved_errno = errno;
    return true;
}

void recorder_leave(void)
{
    errno = saved_errno;
    recorder_is_entered = false;
}

uint32_t recorder_thread_id(void)
{
    if (!thread_id)
        thread_id = (uint32_t)syscall(SYS_gettid);
    return thread_id;
}

bool recorder_has_trace(void)
{
    return state == WRITING;
}

bool recorder_owns_process(void)
{
    return getpid() == owner;
}

static void stop_unless(bool succeeded)
{
    if (succeeded)
        return;
    warn_user("cannot write a trace in %s: %s. Recording stops here; the job goes on.",
              config.trace_directory, trace_file_problem());
    state = OFF;
    trace_file_abandon();
}

static bool append_gap(size_t index)
{
    struct gap_record record = {gaps[index].kind};
    return trace_file_append(RECORD_GAP, &record, sizeof record,
                             (const char *[]){gaps[index].detail, NULL});
}

static bool begin_trace(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    for (char *slash; (slash = strchr(host, '/'));)
        *slash = '_';
    struct process_record process = {
        .start_unix_ns = config.start_unix_ns,
        .pid = (uint32_t)owner,
        .flags = PROCESS_SEES_HOST_WORK | PROCESS_SEES_ALL_WAITS |
                 (config.null_device ? PROCESS_NULL_DEVICE : 0),
    };
    config_describe_launch(&process);
    const char *strings[] = {host, config.working_directory, program_invocation_short_name,
                             config.step_at, NULL};
    bool written = trace_file_create(config.trace_directory, host) &&
                   trace_file_append(RECORD_PROCESS, &process, sizeof process, strings);
    for (size_t i = 0; written && i < config.counted_count; i++)
        written =
            trace_file_append(RECORD_COUNTED, NULL, 0, (const char *[]){config.counted[i], NULL});
    for (size_t i = 0; written && i < gap_count; i++)
        written = append_gap(i);
    return written && trace_file_flush();
}

/* Takes the lock, and says whether there is a trace to write to. */
static bool lock_trace(void)
{
    pthread_mutex_lock(&lock);
    if (state == WAITING) {
        state = WRITING;
        stop_unless(begin_trace());
    }
    if (state == WRITING && !recorder_only_counts() && tail_is_due()) {
        recorder_is_in_tail = true;
        stop_unless(tail_begin());
    }
    return state == WRITING;
}

static bool flush(void)
{
    return trace_file_flush() && (!recorder_only_counts() || tail_write_totals());
}

void recorder_write(enum record_type type, const void *fixed, size_t fixed_size)
{
    if (lock_trace())
        stop_unless(tail_add(type, fixed) &&
                    (recorder_only_counts() || trace_file_append(type, fixed, fixed_size, NULL)));
    pthread_mutex_unlock(&lock);
}

uint32_t recorder_lookup(uint64_t key)
{
    pthread_mutex_lock(&lock);
    uint32_t number = intern_find(key);
    pthread_mutex_unlock(&lock);
    return number;
}

uint32_t recorder_define(uint64_t key, enum record_type type, const void *fixed, size_t fixed_size,
                         const char *const *strings)
{
    bool is_frame = type == RECORD_PYTHON_FRAME || type == RECORD_CALL_FRAME;
    uint32_t number = 0;
    if (lock_trace() && (!recorder_only_counts() || tail_admits(type))) {
        number = ++defined[is_frame ? RECORD_NATIVE_FRAME : type];
        if (key)
            intern_add(key, number);
        stop_unless(trace_file_append(type, fixed, fixed_size, strings));
    }
    pthread_mutex_unlock(&lock);
    return number;
}

void recorder_note_gap(enum gap_kind kind, const char *detail)
{
    pthread_mutex_lock(&lock);
    bool is_new = gap_count < MAX_GAPS;
    for (size_t i = 0; is_new && i < gap_count; i++)
        is_new =
            gaps[i].kind != kind || strncmp(gaps[i].detail, detail, sizeof gaps[i].detail - 1) != 0;
    if (is_new) {
        gaps[gap_count].kind = kind;
        snprintf(gaps[gap_count].detail, sizeof gaps[gap_count].detail, "%s", detail);
        if (state == WRITING)
            stop_unless(append_gap(gap_count));
        gap_count++;
    }
    pthread_mutex_unlock(&lock);
}

void recorder_flush(void)
{
    if (lock_trace())
        stop_unless(flush());
    pthread_mutex_unlock(&lock);
    last_flush_ns = elapsed_ns();
}

void recorder_flush_if_stale(uint64_t now_ns)
{
    if (now_ns > last_flush_ns + FLUSH_INTERVAL_NS)
        recorder_flush();
}

/* The totals come first: a trace with an end is whole. */
static bool write_end(int exit_status)
{
    struct end_record end = {exit_status & 0xff};
    enum record_type type = recorder_only_counts() ? RECORD_TAIL_END : RECORD_END;
    return flush() && trace_file_append(type, &end, sizeof end, NULL) && flush();
}

void recorder_finish(int exit_status)
{
    pthread_mutex_lock(&lock);
    if (state == WRITING)
        stop_unless(write_end(exit_status));
    state = OFF;
    pthread_mutex_unlock(&lock);
}

void recorder_begin_exec(void)
{
    pthread_mutex_lock(&lock);
    if (state == WRITING)
        stop_unless(write_end(0));
}

void recorder_cancel_exec(void)
{
    if (state == WRITING)
        stop_unless(trace_file_take_back(sizeof(struct record_header)));
    pthread_mutex_unlock(&lock);
}

void recorder_reset_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    trace_file_abandon();
    tail_reset();
    recorder_is_in_tail = false;
    intern_reset_after_fork();
    memset(defined, 0, sizeof defined);
    thread_id = 0;
    if (state != OFF)
        recorder_start();
}
