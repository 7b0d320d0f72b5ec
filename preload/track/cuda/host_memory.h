/* Reads the job's host memory without ever faulting.
 *
 * Memory that CUDA pinned is read directly. Anything else is read with process_vm_readv, which
 * returns an error for a device pointer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum readability {
    READABLE,
    UNREADABLE,
    READABILITY_UNKNOWN, /* a sandbox refuses the system call */
};

enum readability host_memory_probe(const void *address);

struct content_hash {
    uint64_t value; /* 0 if the memory could not be read */
    bool all_zeros;
};

/* The first reads up to 2 KB. The second reads up to 4 MB, of at least TRACE_LARGE_COPY bytes.
 * Hashes compare only within a process. */
struct content_hash host_memory_sample_hash(const void *data, size_t size);
struct content_hash host_memory_dense_hash(const void *data, size_t size);
