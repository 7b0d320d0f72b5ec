/* Replays the caching allocator over one device's history, to find the size of each block and
 * the blocks that were live before the history began.
 *
 * An entry has the requested size, but PyTorch counts whole blocks: it rounds the size up, and
 * adds the remainder of the free range if that is not worth splitting off.
 *
 * The sizes are only estimates if the allocator's settings changed during the history, if a pool
 * has no_split, or if skip_actions left segments out. With no_split the peak can be far too low. */
#pragma once

#include "import/memory/history.h"

typedef struct replay {
    struct device_history *device;
    GPtrArray *blocks;      /* struct block */
    guint64 first_reserved; /* as the history begins */
    guint size_mismatches;  /* blocks whose real size is not the predicted one */
    gboolean is_broken;     /* its entries contradicted each other, and were dropped */
} Replay;

/* Sets `block` in the device's entries. */
Replay *replay_new(struct device_history *device, const struct allocator_settings *settings);
void replay_free(Replay *replay);
