/* What a memory snapshot says of PyTorch's caching allocator: for each device, the entries of its
 * history, and its segments and blocks at the end. */
#pragma once

#include "import/memory/pickle.h"

#define SNAPSHOT_WHAT "a PyTorch memory snapshot"

enum action {
    ACTION_ALLOC,
    ACTION_FREE_REQUESTED, /* the block no longer counts as allocated */
    ACTION_FREE_COMPLETED, /* its addresses can be used again */
    ACTION_SEGMENT_ALLOC,
    ACTION_SEGMENT_FREE,
    ACTION_SEGMENT_MAP, /* these two are for expandable segments */
    ACTION_SEGMENT_UNMAP,
    ACTION_OOM,
    ACTION_COUNT
};

static inline gboolean action_is_on_block(enum action action)
{
    return action == ACTION_ALLOC || action == ACTION_FREE_REQUESTED ||
           action == ACTION_FREE_COMPLETED;
}

/* These two say whether the allocator's reserved memory grows or shrinks by the entry's size. */
static inline gboolean action_reserves(enum action action)
{
    return action == ACTION_SEGMENT_ALLOC || action == ACTION_SEGMENT_MAP;
}

static inline gboolean action_unreserves(enum action action)
{
    return action == ACTION_SEGMENT_FREE || action == ACTION_SEGMENT_UNMAP;
}

struct entry {
    guint64 address; /* out of memory: the bytes that the device had free */
    guint64 size;    /* as it was requested */
    guint64 time_us;
    pickle_value frames;
    enum action action;
    struct block *block; /* set by the replay, if the entry changes the allocated bytes */
};

struct block {
    guint64 address, requested;
    guint64 size;  /* as max_memory_allocated() counts it */
    guint64 slack; /* it may be larger by this much */
    pickle_value frames;
    gboolean is_allocated; /* when it is first seen */
    gboolean is_earlier;   /* it was allocated before the history begins */
    gboolean is_final;     /* it is live at the end, so the snapshot gives its size */
};

struct segment {
    guint64 address, size;
    gboolean is_expandable;
};

struct device_history {
    guint index;
    GArray *entries;  /* struct entry */
    GArray *segments; /* struct segment */
    GArray *blocks;   /* struct block: those in use */
};

enum {
    ROUNDING_RANGES = 16 /* for roundup_power2_divisions: below 2 MB, then each power of two */
};

struct allocator_settings {
    guint64 max_split_size;
    gboolean is_expandable;
    guint64 divisions[ROUNDING_RANGES];
};

typedef struct history {
    GPtrArray *devices;     /* struct device_history; NULL for one that was not used */
    GArray *optimizer_ends; /* guint64: times, in order */
    struct allocator_settings settings;
} History;

/* The history refers to frames in the pickle, which must outlive it. `name` is for messages. */
History *history_read(const Pickle *pickle, const char *name, GError **error);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)
