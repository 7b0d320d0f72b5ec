/* The libcupti that the job has loaded. Nothing here is called without --gpu-times.
 *
 * Callers are inside the recorder and hold none of its locks. Only one thread at a time may call,
 * except where noted. Never call from a buffer callback, where CUPTI forbids a flush.
 *
 * cuptiFinalize would race with the job's threads, so CUPTI stays attached from the first round on.
 * It takes device memory, and its host allocations count as the job's. */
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

/* Any thread. The work that it queues between these calls is reported with the tag, as an external
 * correlation id. That tells the work that our wrappers saw from the rest. */
void cupti_tag(uint32_t tag);
void cupti_untag(void);
