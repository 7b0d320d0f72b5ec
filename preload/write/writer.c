#include "write/writer.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/config.h"
#include "base/kernel_threads.h"
#include "write/descriptors.h"
#include "write/recorder.h"
#include "write/trace_file.h"
#include "write/wait_budget.h"

enum {
    IDLE_PERIOD_NS = SECOND_NS / 2,
    POLL_NS = 500000,
};

enum state {
    STOPPED,
    RUNNING,
    STOPPING, /* a thread is finishing the pending requests, and will then stop */
};

static void (*write_queued)(void);
static _Atomic enum state state;
static atomic_bool is_retired, has_private_descriptors;
static atomic_bool is_writing;         /* so it may be blocked in the file system */
static _Atomic pid_t thread_id;        /* 0 unless the thread runs */
static _Atomic pid_t latest_thread_id; /* kept until the kernel has removed the thread */
static atomic_int bound_core;          /* or -1 */

/* Requests are numbered. Those up to `completed` are in the file. */
static _Atomic uint32_t requested, completed;
/* What `completed` was when a drain, or a stop, last took too long. A file system that hangs gets
 * one such wait, not one for each fork or each attempt at exec. */
static _Atomic int64_t drain_timed_out_at, stop_timed_out_at;

static bool is_complete(uint32_t request)
{
    return (int32_t)(completed - request) >= 0;
}

static bool change_state(enum state from, enum state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

/* No request is lost: one that arrives now either sees STOPPED and starts a thread, or is noticed
 * here. */
static bool try_to_stop(uint32_t request)
{
    trace_file_close();
    if (!change_state(STOPPING, STOPPED))
        return false;
    return requested == request || !change_state(STOPPED, STOPPING);
}

static void serve(void)
{
    for (;;) {
        uint32_t request = requested;
        is_writing = true;
        write_queued();
        completed = request;
        is_writing = false;
        futex_wake(&completed);
        if (state == RUNNING)
            futex_wait(&requested, request, IDLE_PERIOD_NS);
        else if (try_to_stop(request))
            return;
    }
}

static void *run_thread(void *data)
{
    recorder_is_entered = true; /* its allocations are not the job's */
    pid_t own_id = (pid_t)recorder_thread_id();
    bound_core = -1;
    thread_id = latest_thread_id = own_id;
    prctl(PR_SET_NAME, "stalltrace");
    has_private_descriptors = descriptors_make_private();
    serve();
    atomic_compare_exchange_strong(&thread_id, &own_id, 0);
    return data;
}

static void serve_without_thread(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    is_retired = true;
    has_private_descriptors = false;
    state = STOPPING;
    serve();
    pthread_setcancelstate(cancel_state, NULL);
}

static uint32_t wake_thread(void)
{
    uint32_t request = ++requested;
    futex_wake(&requested);
    return request;
}

static uint32_t request_write(void)
{
    uint32_t request = wake_thread();
    if (change_state(STOPPED, RUNNING) && (is_retired || !kernel_thread_start(run_thread)))
        serve_without_thread();
    return request;
}

void writer_init(void (*write_queue)(void))
{
    if (has_private_descriptors)
        trace_file_forget_descriptor();
    else
        trace_file_close();
    write_queued = write_queue;
    state = STOPPED;
    is_retired = has_private_descriptors = is_writing = false;
    thread_id = latest_thread_id = 0;
    requested = completed = 0;
    drain_timed_out_at = stop_timed_out_at = -1;
    wait_budget_reset();
}

bool writer_has_thread(void)
{
    return state == RUNNING && !is_retired;
}

void writer_start(void)
{
    if (state != RUNNING && !is_retired)
        request_write();
}

/* The caller is about to sleep, so its core is free and has the records in its cache. Waking
 * another core would take longer than the write. */
static void bind_to_own_core(void)
{
    int core = sched_getcpu();
    pid_t thread = thread_id;
    if (core < 0 || core == bound_core || !thread)
        return;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    sched_setaffinity(thread, sizeof cores, &cores);
    bound_core = core;
}

/* When the job does not wait, the writer must not compete for its core. */
static void unbind(void)
{
    cpu_set_t cores;
    pid_t thread = thread_id;
    if (bound_core >= 0 && thread && sched_getaffinity(0, sizeof cores, &cores) == 0)
        sched_setaffinity(thread, sizeof cores, &cores);
    bound_core = -1;
}

static bool wait_for(uint32_t request, uint64_t deadline_ns)
{
    for (;;) {
        uint32_t seen = completed;
        if (is_complete(request))
            return true;
        uint64_t now_ns = elapsed_ns();
        if (now_ns >= deadline_ns)
            return false;
        futex_wait(&completed, seen, deadline_ns - now_ns);
    }
}

/* A writer that has not begun is waiting for a core, and not for the file system. */
static void wait_for_writer_to_begin(uint32_t request)
{
    uint64_t start_ns = elapsed_ns(), now_ns = start_ns;
    uint64_t deadline_ns = start_ns + wait_budget_for_cpu_ns(start_ns);
    for (; !is_writing && !is_complete(request) && now_ns < deadline_ns; now_ns = elapsed_ns())
        wait_for(request, now_ns + POLL_NS);
    wait_budget_spend_on_cpu(start_ns, now_ns);
}

void writer_flush(void)
{
    uint64_t start_ns = elapsed_ns();
    uint64_t limit_ns = wait_budget_for_write_ns(start_ns);
    if (limit_ns == 0) {
        unbind();
        request_write();
        return;
    }
    bind_to_own_core();
    uint32_t request = request_write();
    bool is_written = wait_for(request, start_ns + limit_ns);
    if (!is_written && !is_writing) {
        wait_for_writer_to_begin(request);
        start_ns = elapsed_ns();
        is_written = wait_for(request, start_ns + (is_writing ? limit_ns : 0));
    }
    wait_budget_spend_on_write(start_ns, elapsed_ns(), !is_written);
}

bool writer_drain(void)
{
    uint32_t request = request_write();
    uint64_t limit_ns = drain_timed_out_at == completed ? 0 : (uint64_t)WRITER_DRAIN_S * SECOND_NS;
    if (wait_for(request, elapsed_ns() + limit_ns))
        return true;
    drain_timed_out_at = completed;
    return false;
}

void writer_await_first_write(void)
{
    if (state == RUNNING && completed == 0)
        wait_for(1, elapsed_ns() + SECOND_NS);
}

void writer_stop(void)
{
    if (change_state(RUNNING, STOPPING))
        wake_thread();
}

static bool thread_is_gone(void)
{
    if (state != STOPPED || (latest_thread_id && kernel_thread_exists(latest_thread_id)))
        return false;
    latest_thread_id = 0;
    return true;
}

static bool stop_within(uint64_t limit_ns)
{
    uint64_t deadline_ns = elapsed_ns() + limit_ns;
    writer_stop();
    while (!thread_is_gone() && elapsed_ns() < deadline_ns)
        futex_wait(&completed, completed, POLL_NS / 10);
    return thread_is_gone();
}

void writer_step_aside(void)
{
    if (is_retired || thread_is_gone() || stop_timed_out_at == completed ||
        kernel_thread_count() > 2)
        return;
    if (!stop_within(SECOND_NS) && !is_retired) {
        change_state(STOPPING, RUNNING);
        stop_timed_out_at = completed;
    }
}

void writer_retire(void)
{
    is_retired = true;
    /* As the last thread, it would run the exit handlers with none of the job's descriptors. */
    while (!stop_within(SECOND_NS))
        continue;
}
