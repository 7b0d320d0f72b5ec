/* The libcupti that the job has loaded. Nothing here is called without --gpu-times.
 *
 * Callers are inside the recorder, hold none of its locks, and take turns, except where noted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CUPTI_IS_TAKEN "another profiler uses CUPTI"
#define CUPTI_HAS_NO_MEMORY "there is no memory for CUPTI's records"

/* One moment on CUPTI's clock and on the trace's. */
struct clock_pair {
    uint64_t cupti_ns, trace_ns;
};

/* These return NULL, or why they failed. After a failure nothing of ours is enabled, unless another
 * tool has CUPTI, and nothing may be called again but cupti_untag. */

/* Sends records to track/gpu_times/cupti_records.h from now on. */
const char *cupti_start(struct clock_pair *now);

/* Collects every record, finished or not, without waiting for the GPU. */
const char *cupti_stop(struct clock_pair *now);

/* Any thread. What it queues between the two is reported with the tag. */
void cupti_tag(uint32_t tag);
void cupti_untag(void);
