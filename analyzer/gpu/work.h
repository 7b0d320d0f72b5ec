/* The GPU's kernels, copies and memsets, each with the step that queued it and a category. */
#pragma once

#include "rank/rank.h"

struct gpu_work {
    const struct gpu_work_record *record;
    guint32 step; /* as in an event */
    guint8 category;
    bool is_communication;
    bool is_left_over; /* it seems to have been queued before the trace began */
};

/* An array of struct gpu_work, by device and then by start. It borrows `records`.
 * `step_ends` has each step's end, as a guint64, in order. */
GArray *gpu_work_of(const struct rank *rank, const GArray *records, const GArray *step_ends);

static inline struct gpu_work *gpu_work_at(const GArray *work, guint index)
{
    return &g_array_index(work, struct gpu_work, index);
}

static inline guint64 gpu_work_end_ns(const struct gpu_work_record *record)
{
    return record->start_ns + record->duration_ns;
}

/* When it was queued, or when it started if its call is not known. */
static inline guint64 gpu_work_queued_ns(const struct gpu_work_record *record)
{
    return record->queued_ns ? record->queued_ns : record->start_ns;
}
