/* Works out the blocks of one device's history, and what was there before it.
 *
 * An entry holds the size that was requested, but PyTorch counts whole blocks: the size is rounded
 * up, and takes the rest of its free range too, where that rest is not worth splitting off. */
#pragma once

#include "import/memory/history.h"

typedef struct replay {
    struct device_history *device;
    GPtrArray *blocks;      /* struct block */
    guint64 first_reserved; /* as the history begins */
    guint surprises;        /* blocks that turned out to have another size than the rules give */
    gboolean is_broken;     /* its entries contradicted each other, and were dropped */
} Replay;

/* Sets `block` in the device's entries. */
Replay *replay_new(struct device_history *device, const struct allocator_settings *settings);
void replay_free(Replay *replay);
