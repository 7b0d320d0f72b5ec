#include "stack/thread_stack.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/compiler.h"

/* Stands in for "unlimited". The kernel then maps nothing else this close to the stack. */
#define LARGEST_STACK ((uintptr_t)1 << 36)

static THREAD_LOCAL struct address_range own_stack;

/* libc would read /proc for this. The program's name is the first thing on the stack. */
static struct address_range main_stack(void)
{
    struct rlimit limit;
    uintptr_t name = getauxval(AT_EXECFN);
    if (!name || getrlimit(RLIMIT_STACK, &limit) != 0)
        return (struct address_range){0};
    uintptr_t size = limit.rlim_cur < LARGEST_STACK ? limit.rlim_cur : LARGEST_STACK;
    return (struct address_range){name + 2 * (uintptr_t)getpagesize() - size, name};
}

static struct address_range pthread_stack(void)
{
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
    }
    return (struct address_range){(uintptr_t)lowest, (uintptr_t)lowest + size};
}

struct address_range thread_stack(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (!range_holds(own_stack, here)) {
        /* The job may have raised its limit since. */
        struct address_range first = main_stack();
        if (range_holds(first, here))
            own_stack = first;
        else if (!own_stack.end)
            own_stack = pthread_stack();
    }
    return range_holds(own_stack, here) ? own_stack : (struct address_range){0};
}
