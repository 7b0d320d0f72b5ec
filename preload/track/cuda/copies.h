/* Works out which way a copy goes, and records it. Any thread, inside the recorder. */
#pragma once

#include <driver_types.h>
#include <stdbool.h>
#include <stdint.h>

struct copy {
    const char *call;
    const void *dst; /* NULL for an end that can only be on the device */
    const void *src;
    size_t bytes;
    enum cudaMemcpyKind kind;
    bool strided; /* the source is not one block, so it is not hashed */
    bool async;
    uintptr_t stream;
    uint64_t capture; /* that the stream is part of, or 0 */
    uint64_t time_ns;
    uint64_t duration_ns;
};

/* For a copy that the runtime accepted. */
void copies_record(const struct copy *copy);
