#include "track/hooks/hooks.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/config.h"
#include "base/hash.h"
#include "python/python_api.h"
#include "stack/stack.h"
#include "track/cuda/null_device.h"
#include "track/events/progress.h"
#include "track/gpu_times/gpu_times.h"
#include "track/hooks/hook_tracer.h"
#include "track/hooks/scans.h"
#include "track/hooks/trace_plan.h"
#include "track/host/host_allocs.h"
#include "write/recorder.h"

enum {
    MAX_HOOKS = 256, /* the last entry is shared by all further hooks */
};

struct hook {
    uint64_t key;
    uint32_t number;

    /* In this backward pass. */
    _Atomic uint32_t invocations, traced, untraceable;
    _Atomic uint64_t duration_ns, host_allocs;

    struct trace_plan plan;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hook hooks[MAX_HOOKS];
static atomic_size_t hook_count;

static THREAD_LOCAL const uint32_t *discounted; /* as innermost_hook */

static struct hook *find(uint64_t key)
{
    size_t count = hook_count;
    for (size_t i = 0; i < count; i++)
        if (hooks[i].key == key)
            return &hooks[i];
    return count == MAX_HOOKS ? &hooks[MAX_HOOKS - 1] : NULL;
}

static struct hook *find_or_define(uint64_t key, const char *code, const char *name,
                                   enum hook_kind kind)
{
    struct hook *hook = find(key);
    if (hook)
        return hook;
    pthread_mutex_lock(&lock);
    if (!(hook = find(key))) {
        struct hook_record record = {.kind = kind};
        if (hook_count == MAX_HOOKS - 1)
            record = (struct hook_record){stack_of_name("(other hooks)"), 0};
        else
            record.function = code ? stack_of_python_frame((struct python_frame){code, -1, 0})
                                   : stack_of_name(name);
        if (code)
            py.retain((void *)code); /* its address is in the key, so it must not be reused */
        hook = &hooks[hook_count];
        *hook = (struct hook){.key = key};
        hook->number = recorder_define(0, RECORD_HOOK, &record, sizeof record, NULL);
        hook_count++;
    }
    pthread_mutex_unlock(&lock);
    return hook;
}

/* A clock that leaves out the time that the null device spends computing values on this thread. */
static uint64_t own_clock_ns(void)
{
    return elapsed_ns() - null_device_hidden_ns();
}

static void enter(struct hook_scope *scope, struct hook *hook)
{
    scope->hook = hook;
    scope->outer = innermost_hook;
    scope->host_allocs_before = host_allocs_thread.count;
    scope->start_ns = own_clock_ns();
    innermost_hook = &hook->number;
}

void hooks_enter_native(struct hook_scope *scope, const char *name, enum hook_kind kind)
{
    enter(scope, find_or_define(hash_word(kind, (uintptr_t)name), NULL, name, kind));
}

void hooks_enter_python(struct hook_scope *scope, struct python_hook found)
{
    uint64_t identity = found.code ? hash_word(0, (uintptr_t)found.code)
                                   : hash_bytes(0, found.type_name, strlen(found.type_name));
    struct hook *hook =
        find_or_define(hash_word(identity, found.kind), found.code, found.type_name, found.kind);
    if (found.code && trace_plan_wants(&hook->plan, progress_step(), progress.passes_begun)) {
        gpu_times_note_slowed();
        scope->is_traced = hook_tracer_begin(hook->number);
        if (!scope->is_traced)
            trace_plan_defer(&hook->plan);
    }
    enter(scope, hook);
}

void hooks_leave(struct hook_scope *scope)
{
    struct hook *hook = scope->hook;
    innermost_hook = scope->outer;
    if (discounted == &hook->number) {
        discounted = NULL;
        return;
    }
    hook->duration_ns += own_clock_ns() - scope->start_ns;
    hook->host_allocs += host_allocs_thread.count - scope->host_allocs_before;
    hook->invocations++;
    if (scope->is_traced) {
        struct hook_trace trace = hook_tracer_end();
        if (trace.is_whole)
            hook->traced++;
        else
            hook->untraceable++;
        trace_plan_traced(&hook->plan, trace.events);
    }
}

void hooks_discount_current(void)
{
    discounted = innermost_hook;
}

static void write_tally(struct hook *hook)
{
    struct hook_tally_record tally = {
        .hook = hook->number,
        .invocations = atomic_exchange(&hook->invocations, 0),
        .duration_ns = atomic_exchange(&hook->duration_ns, 0),
        .host_allocs = atomic_exchange(&hook->host_allocs, 0),
        .traced = atomic_exchange(&hook->traced, 0),
        .untraceable = atomic_exchange(&hook->untraceable, 0),
    };
    recorder_write(RECORD_HOOK_TALLY, &tally, sizeof tally);
}

void hooks_write_tallies(void)
{
    for (size_t i = 0; i < hook_count; i++)
        if (hooks[i].invocations > 0 && hooks[i].number)
            write_tally(&hooks[i]);
    scans_write();
    innermost_hook =
        NULL; /* greenlets may have left their hooks in another order than they entered */
}

void hooks_reset_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; i < hook_count; i++)
        hooks[i].number = 0; /* the child may have been forked inside this hook */
    hook_count = 0;
    scans_reset_after_fork();
}
