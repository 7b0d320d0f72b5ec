#include "python/python_iteration.h"

#include "python/python_code.h"
#include "python/python_frames.h"

enum {
    MASK_BITS = 64
};

uint64_t python_asking_frames(void)
{
    const struct python_runtime *python = python_runtime();
    struct python_call calls[MASK_BITS];
    size_t count = python_calls_read(python, calls, MASK_BITS);
    uint64_t asking = 0;
    for (size_t i = 1; i < count; i++)
        if (python_code_flags(python->layout, calls[i - 1].code) & CODE_IS_RESUMABLE ||
            python_code_name_ends_with(python->layout, calls[i - 1].code, "__next__"))
            asking |= (uint64_t)1 << i;
    return asking;
}
