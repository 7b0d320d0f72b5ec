/* The clock of the records: the library's own, or one that another tool registers. */
#include <time.h>

#include "internal.h"

CUpti_TimestampCallbackFunc other_clock;

static uint64_t other_clock_then, own_clock_then;
static uint64_t clock_offset = 1700000000000000000;

uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

double other_clock_rate(void)
{
    if (!other_clock)
        return 1;
    return (double)(other_clock() - other_clock_then) / (double)(now() - own_clock_then);
}

uint64_t reported_time(uint64_t time, double other_ticks_per_ns)
{
    if (!time)
        return 0;
    if (!other_clock)
        return time + clock_offset;
    return other_clock_then +
           (int64_t)((double)(int64_t)(time - own_clock_then) * other_ticks_per_ns);
}

void simulated_gpu_set_clock_forward(uint64_t ns)
{
    clock_offset += ns;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    *timestamp = other_clock ? other_clock() : now() + clock_offset;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    require(!enabled, "the clock is set before anything is enabled");
    other_clock = funcTimestamp;
    other_clock_then = other_clock();
    own_clock_then = now();
    return CUPTI_SUCCESS;
}
