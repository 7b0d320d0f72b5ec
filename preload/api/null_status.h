/* What the null device and the recorder share. The recorder finds it by name at run time. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "format/trace_format.h"

#define NULL_STATUS_SYMBOL "stalltrace_null_status"

/* Strings live as long as the process. Add fields at the end, since `scripts/bench/overhead
 * --against` runs an earlier recorder on this null device. */
struct null_status {
    /* The null driver is always loaded, so this says instead whether the job called it. */
    atomic_bool driver_used;
    const char *_Atomic unimplemented; /* the first call that was refused */
    const char *_Atomic gpu;           /* NULL until the device is used */
    _Atomic enum null_values values;
    const char *_Atomic why_zeros; /* if other values were asked for */

    /* Why the memory that this thread last copied to the host was not computed, or NULL. */
    const char *(*cause_of_last_read)(void);

    /* The recorder fills these in. hide_work starts or stops hiding the calling thread's work from
     * it, and returns the previous setting. discount_host_allocs subtracts from the thread's count
     * of allocations. */
    bool (*hide_work)(bool hidden);
    void (*discount_host_allocs)(unsigned count);

    atomic_bool values_were_started; /* whether or not the hook then loaded */

    /* The recorder's. That much of the work that is being hidden was a wait for other ranks. */
    void (*note_wait_for_ranks)(uint64_t ns);
};
