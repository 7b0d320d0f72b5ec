/* On any thread but the one that trains, each of these only tests one variable and jumps on. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "api/blocking_calls.h"
#include "base/clock.h"
#include "base/config.h"
#include "python/python_runtime.h"
#include "track/cuda/polls.h"
#include "track/host/blocks.h"

enum {
    ARGUMENTS = 6,
    SHORTEST_SLEEP_NS = 500 * 1000,
};

typedef long call_fn(long, long, long, long, long, long);

/* A call that has returned. */
struct call {
    long arguments[ARGUMENTS];
    long result;
    struct block block;
};

static void set(struct call *call, enum span_cause cause, bool is_asked_for)
{
    call->block.cause = cause;
    call->block.is_asked_for = is_asked_for;
}

/* A very short sleep only yields the core, so any more time is the scheduler's. One that follows a
 * query of a busy GPU comes or not by the GPU's speed. */
static void set_sleep(struct call *call, int64_t asked_ns)
{
    set(call, SPAN_SLEEP, asked_ns >= SHORTEST_SLEEP_NS && !polls_found_gpu_busy());
    call->block.most_ns = asked_ns < SHORTEST_SLEEP_NS ? SHORTEST_SLEEP_NS : 0;
}

/* The pointer is known to be good only if the call succeeded. */
static void sleep_until(struct call *call, const struct timespec *end, uint64_t start_ns)
{
    if ((int)call->result == 0)
        set_sleep(call,
                  (int64_t)((uint64_t)end->tv_sec * SECOND_NS + (uint64_t)end->tv_nsec - start_ns));
    else
        set(call, SPAN_SLEEP, false);
}

static void sleep_for(struct call *call)
{
    sleep_until(call, (const void *)call->arguments[0], 0);
}

/* From 3.11, Python sleeps until a deadline on the monotonic clock. */
static void sleep_on_clock(struct call *call)
{
    bool has_deadline = (int)call->arguments[1] & TIMER_ABSTIME;
    sleep_until(call, (const void *)call->arguments[2],
                has_deadline ? config.start_monotonic_ns + call->block.start_ns : 0);
}

static void sleep_microseconds(struct call *call)
{
    set_sleep(call, (int64_t)(unsigned)call->arguments[0] * 1000);
}

static void sleep_seconds(struct call *call)
{
    set_sleep(call, (int64_t)(unsigned)call->arguments[0] * (int64_t)SECOND_NS);
}

/* Python 3.10 sleeps by selecting among no descriptors. The kernel has overwritten the timeout. */
static void selection(struct call *call)
{
    bool is_sleep = (int)call->arguments[0] == 0;
    set(call, is_sleep ? SPAN_SLEEP : SPAN_SOCKET,
        is_sleep && elapsed_ns() - call->block.start_ns >= SHORTEST_SLEEP_NS);
}

static void socket_wait(struct call *call)
{
    set(call, SPAN_SOCKET, false);
}

static void reply(struct call *call)
{
    set(call, SPAN_SOCKET, call->result > 0 && !((int)call->arguments[3] & MSG_DONTWAIT));
}

static void file_wait(struct call *call)
{
    set(call, SPAN_FILE, false);
}

static void transfer(struct call *call)
{
    set(call, SPAN_FILE, false);
    call->block.descriptor = (int)call->arguments[0];
}

static void disk_flush(struct call *call)
{
    set(call, SPAN_FILE, true);
}

static void child_end(struct call *call)
{
    set(call, SPAN_CHILD, !((int)call->arguments[2] & WNOHANG));
}

static void command(struct call *call)
{
    set(call, SPAN_CHILD, true);
}

static void lock_wait(struct call *call)
{
    set(call, SPAN_LOCK, false);
}

/* Python's own locks are semaphores, and it has a condition variable only for the GIL. */
static void condition(struct call *call)
{
    const struct python_runtime *python = python_runtime();
    bool is_gil = python && range_holds(python->interpreter, (uintptr_t)call->block.caller);
    set(call, is_gil ? SPAN_GIL : SPAN_LOCK, false);
    call->block.is_native_wait = !is_gil;
}

static long lacking(long a, long b, long c, long d, long e, long f)
{
    (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
    errno = ENOSYS;
    return -1;
}

/* Before glibc 2.36, a search with RTLD_NEXT gives a name's oldest version. */
static call_fn *find_next(const char *name, bool has_old_version)
{
    int saved_errno = errno;
    call_fn *next = dlsym(RTLD_NEXT, name);
    if (has_old_version && next == dlvsym(RTLD_NEXT, name, OLD_CONDITION_VERSION))
        next = dlvsym(RTLD_NEXT, name, CONDITION_VERSION);
    errno = saved_errno;
    return next ? next : lacking;
}

static __attribute__((noinline)) long time_call(call_fn *next, struct call *call,
                                                void (*describe)(struct call *))
{
    const long *each = call->arguments;
    call->block.start_ns = blocks_begin();
    call->result = next(each[0], each[1], each[2], each[3], each[4], each[5]);
    if (call->block.start_ns) {
        describe(call);
        blocks_end(&call->block);
    }
    return call->result;
}

// clang-format off
#define DEFINE_BODY(name, describe, has_old_version) \
    (long a, long b, long c, long d, long e, long f) \
    { \
        call_fn *next = atomic_load_explicit(&next_##name, memory_order_relaxed); \
        if (!next) \
            next_##name = next = find_next(#name, has_old_version); \
        if (host_role == ROLE_NONE) \
            return next(a, b, c, d, e, f); \
        struct call call = {{a, b, c, d, e, f}, \
                            .block = {#name, __builtin_return_address(0), .descriptor = -1}}; \
        return time_call(next, &call, describe); \
    }
#define DEFINE_CALL(name, describe) \
    static call_fn *_Atomic next_##name; \
    EXPORT call_fn timed_##name __asm__(#name); \
    long timed_##name DEFINE_BODY(name, describe, false)
/* Only callers of this version come here. */
#define DEFINE_CONDITION_CALL(name, describe) \
    static call_fn *_Atomic next_##name; \
    EXPORT call_fn wrap_##name; \
    __asm__(".symver wrap_" #name ", " #name "@" CONDITION_VERSION); \
    long wrap_##name DEFINE_BODY(name, describe, true)
// clang-format on

BLOCKING_CALLS(DEFINE_CALL)
CONDITION_CALLS(DEFINE_CONDITION_CALL)

/* Ahead of time, because the loader may not be called after vfork or in a signal's handler. Only
 * another library's constructor can come sooner. */
__attribute__((constructor)) static void find_next_functions(void)
{
#define FIND_CALL(name, describe) next_##name = find_next(#name, false);
#define FIND_CONDITION_CALL(name, describe) next_##name = find_next(#name, true);
    BLOCKING_CALLS(FIND_CALL)
    CONDITION_CALLS(FIND_CONDITION_CALL)
}
