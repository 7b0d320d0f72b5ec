/* What is known when a thread waits for the GPU: whether it trains, and whether work was queued
 * since its last wait. Any thread, inside the recorder. Streams are as streams_identify gives them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "format/trace_format.h"

/* The calling thread runs a backward pass or ends a step. */
void waits_thread_trains(void);

/* A kernel, copy, memset or collective was queued. `stream` is 0 if it is not known. */
void waits_work_queued(uintptr_t stream);

/* The calling thread recorded a CUDA event, which does not count as work. */
void waits_event_recorded(void);

/* False for a thread that only watches the GPU, as NCCL's watchdog does. */
bool waits_thread_uses_gpu(void);

/* For a sync, free or query loop that is about to be recorded: adds the flags that trace_waits.h
 * reads. */
void waits_describe(struct event_record *event);

/* The same for a copy to or from the host, which is queued work unless it waits. */
void waits_describe_copy(struct event_record *copy, uintptr_t stream);
