/* What a memory snapshot says of PyTorch's caching allocator: for each device, the entries of its
 * history, and its segments and blocks at the end. */
#pragma once

#include "import/memory/pickle.h"

#define SNAPSHOT_WHAT "a PyTorch memory snapshot"

enum action {
    ACTION_ALLOC,
    ACTION_FREE_REQUESTED, /* the block no longer counts as allocated */
    ACTION_FREE_COMPLETED, /* its place can be used again */
    ACTION_SEGMENT_ALLOC,
    ACTION_SEGMENT_FREE,
    ACTION_SEGMENT_MAP, /* these two are for expandable segments */
    ACTION_SEGMENT_UNMAP,
    ACTION_OOM,
    ACTION_COUNT
};

struct entry {
    guint64 address; /* out of memory: the bytes that the device had free */
    guint64 size;    /* as it was requested */
    guint64 time_us;
    pickle_value frames;
    enum action action;
    struct block *block; /* set by the replay: the one that it starts or stops counting */
};

struct block {
    guint64 address, requested;
    guint64 size;  /* as max_memory_allocated() counts it */
    guint64 slack; /* it may be larger by this much */
    pickle_value frames;
    gboolean is_allocated; /* when it is first seen */
    gboolean is_earlier;   /* than the history */
    gboolean is_final;     /* it is there at the end, so its size was given */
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
    ROUNDING_RANGES = 16 /* of sizes: below 2 MB, and then one for each power of two */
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

/* Its frames are values of the pickle. `name` is for messages. */
History *history_read(const Pickle *pickle, const char *name, GError **error);
void history_free(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_free)
