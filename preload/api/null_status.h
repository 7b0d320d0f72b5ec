/* What the null device tells the recorder, which finds it by name at run time. */
#pragma once

#include <stdatomic.h>

#define NULL_STATUS_SYMBOL "stalltrace_null_status"

struct null_status {
    /* The null driver is always loaded, so being asked for anything stands in for loading. */
    atomic_bool driver_used;
    /* The first call that was refused; the string lives as long as the process. */
    const char *_Atomic unimplemented;
};
