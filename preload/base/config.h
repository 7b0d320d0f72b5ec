/* The recorder's settings, read from the environment once, before any other thread exists. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "api/null_status.h"
#include "format/launch.h"
#include "format/trace_format.h"

struct config {
    char trace_directory[PATH_MAX]; /* absolute */
    char working_directory[PATH_MAX];
    char step_at[MAX_NAME_LENGTH + 1];
    char counted[TRACE_MAX_COUNTED][MAX_NAME_LENGTH + 1];
    size_t counted_count;
    bool counted_were_dropped; /* there were too many names, or one was too long */
    const char *recorder_path;
    uint64_t max_size; /* of the trace, in bytes */
    bool examine_all;
    bool wants_gpu_times;
    bool has_injected_tool; /* such as Nsight, which the driver loads and which then owns CUPTI */
    bool wants_null_device;
    struct null_status *null_device; /* NULL unless it is loaded */
    uint64_t start_unix_ns;
    uint64_t start_monotonic_ns;
};

extern struct config config;

void config_load(void);

/* Formats the path of a file that is shipped beside the recorder. */
void config_sibling_path(char out[PATH_MAX], const char *name);

/* These two read the environment anew, since scripts set such variables themselves. */
void config_describe_launch(struct process_record *process);
void config_host_id(char *out, size_t size);

/* Sets a variable for this process and its children. */
void config_export(const char *name, const char *value);

uint64_t elapsed_ns(void);
