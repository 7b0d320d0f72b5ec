#include "scope/polls.h"

#include "core/compiler.h"

enum {
    KEPT_POLLS = 8
};

static THREAD_LOCAL struct {
    uintptr_t handles[KEPT_POLLS];
    uint64_t count;
    bool found_busy;
} polls;

void polls_note(uintptr_t handle, bool is_done)
{
    if (!polls_asked_about(handle))
        polls.handles[polls.count++ % KEPT_POLLS] = handle;
    polls.found_busy |= !is_done;
}

void polls_forget(void)
{
    polls.count = 0;
    polls.found_busy = false;
}

bool polls_asked_about(uintptr_t handle)
{
    for (uint64_t i = 0; i < polls.count && i < KEPT_POLLS; i++)
        if (polls.handles[i] == handle)
            return true;
    return false;
}

bool polls_found_gpu_busy(void)
{
    return polls.found_busy;
}
