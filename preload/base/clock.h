#pragma once

#include <stdint.h>
#include <time.h>

enum {
    SECOND_NS = 1000000000
};

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}
