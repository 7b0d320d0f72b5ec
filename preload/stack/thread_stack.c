#include "stack/thread_stack.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/compiler.h"

/* The kernel maps nothing this close to the main stack, whatever the limit was at the start. */
#define SMALLEST_GAP ((uintptr_t)120 << 20)
#define UNLIMITED_GAP ((uintptr_t)1 << 36)

static THREAD_LOCAL struct address_range own_stack;
static THREAD_LOCAL uintptr_t room_to_grow; /* 0 except on the main thread */

static uintptr_t stack_limit(uintptr_t at_most)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    return limit.rlim_cur < at_most ? limit.rlim_cur : at_most;
}

/* The room is fixed at the start: raising the limit later does not move what is mapped below the
 * stack. */
__attribute__((constructor)) static void note_room_to_grow(void)
{
    uintptr_t limit = stack_limit(UNLIMITED_GAP);
    room_to_grow = limit > SMALLEST_GAP ? limit : SMALLEST_GAP;
}

/* libc would read /proc for this. The kernel puts the program's name at the very top of the
 * stack. */
static struct address_range main_stack(void)
{
    uintptr_t name = getauxval(AT_EXECFN);
    return (struct address_range){name + 2 * (uintptr_t)getpagesize() - stack_limit(room_to_grow),
                                  name};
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
    if (room_to_grow && !range_holds(own_stack, here))
        own_stack = main_stack(); /* again, since the job may have raised its limit */
    else if (!own_stack.end)
        own_stack = pthread_stack();
    return range_holds(own_stack, here) ? own_stack : (struct address_range){0};
}
