/* Marks that travel with the data. */
#include <stdio.h>

#include "nulldev/core/device.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/nccl/nccl.h"

enum {
    WITHHOLD_FROM = 128 * 1024 /* null_fill gives pages back from this size */
};

/* How many bytes at one end of a marked buffer have no mark, by binary search. */
static size_t unmarked_bytes(const char *data, size_t size, bool at_end)
{
    size_t unmarked = 0;
    for (size_t marked = size; marked - unmarked > 1;) {
        size_t length = unmarked + (marked - unmarked) / 2;
        if (null_cause_of(at_end ? data + size - length : data, length))
            marked = length;
        else
            unmarked = length;
    }
    return unmarked;
}

static struct uncomputed describe(size_t start, size_t end, const char *cause)
{
    bool is_large = end - start >= WITHHOLD_FROM;
    struct uncomputed part = {
        start, end, .is_withheld = is_large && stalltrace_null_status.values == VALUES_SMALL};
    snprintf(part.cause, sizeof part.cause, "%s", cause);
    return part;
}

struct uncomputed nccl_find_uncomputed(const struct call *call, const char *data, size_t size)
{
    if (!null_tracks_values() && null_bytes_from(data) > 0)
        return describe(0, size, "another rank, whose values are zeros");
    const char *cause = call->scalar ? null_cause_of(call->scalar, 1) : NULL;
    if (cause)
        return describe(0, size, cause);
    cause = null_cause_of(data, size);
    if (!cause)
        return (struct uncomputed){0};
    return describe(unmarked_bytes(data, size, false), size - unmarked_bytes(data, size, true),
                    cause);
}

void nccl_mark_uncomputed(char *data, const struct uncomputed *part)
{
    size_t size = part->end - part->start;
    if (size == 0 || null_bytes_from(data) == 0)
        return;
    if (part->is_withheld)
        null_fill(data + part->start, 0, size);
    null_mark(data + part->start, size, null_cause("%.*s", (int)sizeof part->cause, part->cause));
}
