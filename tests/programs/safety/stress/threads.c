/* Scenarios with many threads, or with threads that end in unusual ways. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "stress.h"

SCENARIO(many_threads)
{
    start_threads(MAX_THREADS, use_everything);
    join_threads(MAX_THREADS);
}

/* No NCCL is loaded, so only the recorder defines this call, and it fails. */
static void *reduce(void *data)
{
    int (*all_reduce)(void *, void *, size_t, int, int, void *, void *) =
        dlsym(RTLD_DEFAULT, "ncclAllReduce");
    REPEAT (all_reduce ? 200 : 0) {
        all_reduce(data, data, 1, 0, 0, &syncs, NULL);
        work_once(data);
        usleep(4000); /* long enough for the recorder's own thread to write */
    }
    return data;
}

SCENARIO(collectives)
{
    start_threads(4, reduce);
    join_threads(4);
}

static long peak_kb(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void *allocate_often(void *data)
{
    REPEAT (99)
        allocate();
    return work_once(data);
}

/* Steps of 100 threads, one after the other. */
SCENARIO(churn)
{
    long early_kb = 0;
    for (int step = 0; step < 15; step++) {
        REPEAT (100) {
            start_threads(1, allocate_often);
            join_threads(1);
        }
        stalltrace_step();
        early_kb = step == 4 ? peak_kb() : early_kb;
    }
    require(peak_kb() - early_kb < 1024, "memory stays flat");
}

/* None of these calls is a cancellation point, even though the recorder starts up inside them. */
static void *work_with_cancel_pending(void *data)
{
    static char pageable[128 * KB];
    void *device;
    pthread_cancel(pthread_self());
    work_deep_down(data);
    cudaMalloc(&device, sizeof pageable);
    cudaMemcpy(device, pageable, sizeof pageable, cudaMemcpyHostToDevice);
    stalltrace_step();
    is_over = true;
    pthread_testcancel();
    return data;
}

SCENARIO(cancel)
{
    void *result;
    start_threads(1, work_with_cancel_pending);
    pthread_join(threads[0], &result);
    require(is_over && result == PTHREAD_CANCELED, "the thread is cancelled where it asks to be");
    sync_once();
}

/* unshare(CLONE_THREAD) fails if there is a second thread, as making a user namespace does, and
 * needs no privilege. */
SCENARIO(namespaces)
{
    REPEAT (20) {
        sync_once();
        stalltrace_step();
        printf("%d", unshare(CLONE_THREAD));
        sync_once();
        stalltrace_step();
        printf("%s\n", setns(-1, 0) ? strerror(errno) : "");
        struct stat tasks;
        require(stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3, "one thread is left");
    }
}

static void *outlive_main(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    REPEAT (3) {
        sync_once();
        stalltrace_step();
    }
    print_syncs();
    puts("only an exit flushes this");
    return NULL;
}

SCENARIO(main_thread_exits)
{
    static pthread_t main_thread;
    main_thread = pthread_self();
    sync_once();
    stalltrace_step();
    require(pthread_create(threads, NULL, outlive_main, &main_thread) == 0, "a thread starts");
    pthread_exit(NULL);
}
