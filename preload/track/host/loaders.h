/* What is known of each DataLoader's iterator, and its records. Call these inside the recorder.
 * `span` is from host_clock_leave, and so is all zeros on a thread that is not training. */
#pragma once

#include <stdbool.h>

#include "format/trace_host.h"
#include "format/trace_loader.h"

enum {
    LOADERS_KEPT = 64
};

/* The iterator has started its workers. `dataset` is copied. */
void loaders_add_start(const void *iterator, struct loader_record facts, const char *dataset,
                       struct host_span_record span);

/* `iterator` is NULL if it is not known. */
void loaders_add_batch(const void *iterator, bool has_workers, struct host_span_record span);

void loaders_reset_after_fork(void);
