#include "interpose/libc/single_thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>

#include "base/compiler.h"
#include "python/python_runtime.h"
#include "track/host/sampler.h"
#include "write/recorder.h"
#include "write/writer.h"

void __tsan_init(void) __attribute__((weak));

static int (*next_unshare)(int), (*next_setns)(int, int);

/* Ahead of time, because the loader may not be called after vfork. */
__attribute__((constructor)) static void find_next_functions(void)
{
    if (next_setns)
        return;
    int saved_errno = errno;
    next_unshare = dlsym(RTLD_NEXT, "unshare");
    next_setns = dlsym(RTLD_NEXT, "setns");
    errno = saved_errno;
}

static void step_aside(void)
{
    sampler_step_aside();
    writer_step_aside();
}

static void retire(void)
{
    sampler_retire();
    writer_retire();
}

static void end_threads_by(void (*end)(void))
{
    if (recorder_owns_process() && recorder_enter_even_if_off()) {
        end();
        recorder_leave();
    }
}

/* The kernel refuses some namespaces to a process with a second thread. */
EXPORT int unshare(int flags)
{
    find_next_functions();
    end_threads_by(step_aside);
    return next_unshare(flags);
}

EXPORT int setns(int descriptor, int type) /* NOLINT(readability-inconsistent-*) */
{
    find_next_functions();
    end_threads_by(step_aside);
    return next_setns(descriptor, type);
}

/* From 3.12, Python warns of a fork in a process with a second thread. */
void single_thread_before_fork(void)
{
    if (python_runtime() || python_runtime_is_unknown())
        end_threads_by(step_aside);
}

/* After the main thread's pthread_exit, a process ends with its last thread, which runs the exit
 * handlers. That must be one of the job's. */
static void on_main_thread_exit(void *data)
{
    (void)data;
    end_threads_by(retire);
}

void single_thread_watch_main(void)
{
    static pthread_key_t key;
    static bool has_key;
    has_key = has_key || pthread_key_create(&key, on_main_thread_exit) == 0;
    if (has_key)
        pthread_setspecific(key, &key);
}

void single_thread_reset_after_fork(void)
{
    single_thread_watch_main();
    /* ThreadSanitizer ends a forked child that starts a thread, if its parent had several. */
    if (__tsan_init)
        retire();
}
