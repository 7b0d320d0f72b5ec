/* Lends CUPTI its buffers, and keeps what matters of the records in them, in bounded memory.
 *
 * CUPTI calls back on any thread, and perhaps with a lock of its own. So the lock here is never
 * held while CUPTI is called. */
#pragma once

#include <cupti_activity.h>
#include <stdbool.h>
#include <stddef.h>

#include "format/trace_gpu.h"

/* torch.profiler uses CUSTOM0 and CUSTOM1. */
#define CUPTI_RECORDS_TAG_KIND CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2

enum {
    CUPTI_RECORDS_MAX_WORK = 1 << 19
};

struct cupti_work {
    /* On CUPTI's clock, and with its number for the thread. An unfinished one starts at 0. */
    struct gpu_work_record record;
    uint32_t correlation;
    uint32_t tag; /* of its call, or 0 */
};

struct cupti_results {
    struct cupti_work *work, *end; /* in the order of their calls */
    size_t dropped;
};

/* False if there is no memory. */
bool cupti_records_begin(__typeof__(cuptiActivityGetNextRecord) *next_record, bool may_refuse);

void cupti_records_give_buffer(uint8_t **buffer, size_t *size, size_t *max_records);
void cupti_records_take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                               size_t used);
void cupti_records_count_dropped(size_t count);

/* Whether half of the room is used. The rest is for what CUPTI still holds. */
bool cupti_records_are_half_full(void);

/* Joins work to its calls. Later records are ignored. It lasts until cupti_records_release. */
struct cupti_results cupti_records_end(void);
void cupti_records_release(void);
