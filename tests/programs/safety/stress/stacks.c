/* Scenarios that call CUDA with little stack left. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "stress.h"

/* It has guard pages below it, so an overflow faults. */
static stack_t small_stack(void)
{
    char *pages = mmap(NULL, 84 * KB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 64 * KB, 20 * KB, PROT_READ | PROT_WRITE);
    return (stack_t){.ss_sp = pages + 64 * KB, .ss_size = 20 * KB};
}

static void sync_in_handler(int number)
{
    sync_once();
}

SCENARIO(own_stacks)
{
    ucontext_t fiber, caller;
    getcontext(&fiber);
    fiber.uc_stack = small_stack();
    fiber.uc_link = &caller;
    makecontext(&fiber, sync_once, 0);
    swapcontext(&caller, &fiber);

    stack_t alternate = small_stack();
    struct sigaction action = {.sa_handler = sync_in_handler, .sa_flags = SA_ONSTACK};
    sigaltstack(&alternate, NULL);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
}

static void *sync_on_thread(void *data)
{
    sync_once();
    return data;
}

/* The raised limit reaches over the other threads' stacks, which were placed by the old one. */
SCENARIO(raised_stack_limit)
{
    struct rlimit limit;
    pthread_attr_t attributes;
    getrlimit(RLIMIT_STACK, &limit);
    setrlimit(RLIMIT_STACK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 20 * KB);
    require(pthread_create(threads, &attributes, sync_on_thread, NULL) == 0, "a thread starts");
    join_threads(1);
    own_stacks();
}

static void recurse_to(uintptr_t lowest) /* NOLINT(misc-no-recursion) */
{
    static long depth;
    if ((uintptr_t)__builtin_frame_address(0) > lowest) {
        if (depth++ % 10000 == 0)
            sync_once();
        recurse_to(lowest);
    } else {
        sync_once();
    }
    __asm__ volatile(""); /* no tail call */
}

/* Recurses to within 12 KB of the main thread's limit. */
SCENARIO(recursion)
{
    pthread_attr_t attributes;
    struct rlimit limit;
    void *lowest;
    size_t size;
    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = 4 * KB * KB;
    setrlimit(RLIMIT_STACK, &limit);
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &lowest, &size);
    recurse_to((uintptr_t)lowest + 12 * KB);
}
