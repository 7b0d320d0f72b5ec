/* What is known of a DataLoader. As in trace_format.h, every number here is on disk. */
#pragma once

#include "format/trace_format.h"

/* The start of the range that an iterator opens for each batch. Its class follows. */
#define LOADER_RANGE_PREFIX "enumerate(DataLoader)#"
#define LOADER_CLASS_WITH_WORKERS "MultiProcessing" /* a part of that name */

enum loader_flag {
    LOADER_HAS_WORKERS = 1 << 0,
    LOADER_PERSISTENT = 1 << 1,
    /* The span is the start of the workers, and not a batch. */
    LOADER_STARTS = 1 << 2,
    /* The span is the first batch that training asks of these workers. It is written however short
     * it is, so starts can be counted, even one from before the first backward pass. */
    LOADER_NEW_WORKERS = 1 << 3,
    LOADER_FIRST_BATCH = 1 << 4, /* and no batch was asked of them before training */
    LOADER_RESTARTED = 1 << 5,   /* the same DataLoader had other workers before */
};

/* It describes the SPAN_LOADER span that follows it. Its string is the dataset's class, or "". */
struct loader_record {
    uint32_t flags;
    uint32_t workers; /* these two are 0 if they are not known */
    uint32_t cpus;    /* that the process may use */
    uint32_t
        quick_batches; /* the iterator's since its previous span, which were too short for one */
};

static_assert(sizeof(struct loader_record) == 16, "on-disk layout");
