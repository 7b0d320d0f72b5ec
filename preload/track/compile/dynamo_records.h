/* Copies what Dynamo noted about one compile into the trace.
 *
 * Call these from Dynamo's function _compile, with the GIL. They only read: no Python code runs,
 * nothing is imported, and no exception is left set. If the records are not as expected, that is
 * noted as a gap. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "format/trace_compile.h"

/* Dynamo's state as a compile begins. */
struct dynamo_start {
    void *code;                 /* of the function. NULL if Dynamo is not understood. */
    const void *latest_metrics; /* only to compare with */
    void *unsupported;          /* a copy of its counts of what it could not trace, or NULL */
    ssize_t breaks;
    bool is_of_first_optimizer;
};

/* Outside the recorder: it allocates objects, and the collector may then free the job's tensors. */
struct dynamo_start dynamo_records_begin(void);

/* Inside the recorder. `record` has its times and stack. */
void dynamo_records_write(const struct dynamo_start *start, struct compile_record record);

/* Of the compile that has just ended. */
struct compile_id dynamo_records_latest_id(void);

void dynamo_records_release(struct dynamo_start *start);
