#include "import/memory/replay.h"

#include "base/containers.h"

enum {
    SMALLEST_BLOCK = 512,
    /* The largest block in the small pool. It is also the largest remainder that the large pool
     * does not split off. */
    SMALL_BYTES = 1 << 20,
};

struct replayer {
    Replay *replay;
    const struct allocator_settings *settings;
    GTree *blocks;   /* by address: those whose addresses are in use */
    GTree *segments; /* from the address of each that is not expandable to its size */
    /* The action at which a block stops counting as allocated, and the one at which its addresses
     * are free. A history that was recorded with skip_actions may have only one kind of free for
     * both. */
    enum action deallocating_action, vacating_action;
};

static struct entry *entry_at(const Replay *replay, guint index)
{
    return &g_array_index(replay->device->entries, struct entry, index);
}

static void *key_of(guint64 address)
{
    return GSIZE_TO_POINTER(address);
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(GPOINTER_TO_SIZE(left), GPOINTER_TO_SIZE(right));
}

static GTreeNode *node_at_or_before(GTree *tree, guint64 address)
{
    GTreeNode *after = g_tree_upper_bound(tree, key_of(address));
    return after ? g_tree_node_previous(after) : g_tree_node_last(tree);
}

static struct block *block_in(GTreeNode *node)
{
    return node ? g_tree_node_value(node) : NULL;
}

static guint floor_log2(guint64 number)
{
    return g_bit_storage(number) - 1;
}

/* As the allocator's round_size(): up to a multiple of 512 bytes, or with roundup_power2_divisions
 * up to the next of that many equal divisions between two powers of two. */
static guint64 rounded(const struct allocator_settings *settings, guint64 size)
{
    if (size <= SMALLEST_BLOCK)
        return SMALLEST_BLOCK;
    guint power = floor_log2(size), first_power = floor_log2(SMALL_BYTES);
    guint range = power > first_power ? power - first_power : 0;
    guint64 divisions = settings->divisions[MIN(range, ROUNDING_RANGES - 1)];
    guint64 unit = SMALLEST_BLOCK;
    if (divisions > 1 && size > SMALLEST_BLOCK * divisions)
        unit = (guint64)1 << (power - floor_log2(divisions));
    return (size + unit - 1) / unit * unit;
}

static guint64 least_size(const struct replayer *replayer, const struct block *block)
{
    return block->is_final ? block->size : rounded(replayer->settings, block->requested);
}

static struct block *add_block(Replay *replay, struct block block)
{
    g_ptr_array_add(replay->blocks, g_memdup2(&block, sizeof block));
    return replay->blocks->pdata[replay->blocks->len - 1];
}

static gboolean has_action(const Replay *replay, enum action action)
{
    for (guint i = 0; i < replay->device->entries->len; i++)
        if (entry_at(replay, i)->action == action)
            return TRUE;
    return FALSE;
}

/* Finds the entry's block. `held` has the blocks whose addresses are in use. A free that has no
 * allocation before it belongs to a block from before the history. */
static void match_entry(const struct replayer *replayer, GTree *held, struct entry *entry)
{
    gboolean allocates = entry->action == ACTION_ALLOC;
    struct block *block = allocates ? NULL : g_tree_lookup(held, key_of(entry->address));
    if (!block) {
        block = add_block(
            replayer->replay,
            (struct block){entry->address, entry->size, .frames = allocates ? entry->frames : 0,
                           .is_allocated =
                               allocates || entry->action == replayer->deallocating_action,
                           .is_earlier = !allocates});
        g_tree_insert(held, key_of(entry->address), block);
    }
    if (allocates || entry->action == replayer->deallocating_action)
        entry->block = block;
    if (entry->action == replayer->vacating_action)
        g_tree_remove(held, key_of(entry->address));
}

static void match_blocks(const struct replayer *replayer)
{
    Replay *replay = replayer->replay;
    g_autoptr(GTree) held = g_tree_new(compare_addresses);
    for (guint i = 0; i < replay->device->entries->len; i++) {
        entry_at(replay, i)->block = NULL;
        if (action_is_on_block(entry_at(replay, i)->action))
            match_entry(replayer, held, entry_at(replay, i));
    }
    for (guint i = 0; i < replay->device->blocks->len; i++) {
        struct block final = g_array_index(replay->device->blocks, struct block, i);
        struct block *block = g_tree_lookup(held, key_of(final.address));
        if (!block) {
            add_block(replay, final)->is_earlier = TRUE;
        } else if (block->requested == final.requested) {
            block->size = final.size;
            block->is_final = TRUE;
            if (final.frames)
                block->frames = final.frames;
        }
    }
}

/* Finds the segments at the start of the history, by undoing its entries from the end. */
static void find_first_segments(const struct replayer *replayer)
{
    Replay *replay = replayer->replay;
    gint64 reserved = 0;
    for (guint i = 0; i < replay->device->segments->len; i++) {
        struct segment segment = g_array_index(replay->device->segments, struct segment, i);
        reserved = MIN(reserved + (gint64)segment.size, G_MAXINT64 / 2);
        if (!segment.is_expandable)
            g_tree_insert(replayer->segments, key_of(segment.address), key_of(segment.size));
    }
    for (guint i = replay->device->entries->len; i-- > 0;) {
        const struct entry *entry = entry_at(replay, i);
        if (entry->action == ACTION_SEGMENT_ALLOC)
            g_tree_remove(replayer->segments, key_of(entry->address));
        if (entry->action == ACTION_SEGMENT_FREE)
            g_tree_insert(replayer->segments, key_of(entry->address), key_of(entry->size));
        if (action_reserves(entry->action))
            reserved = MAX(reserved - (gint64)entry->size, 0);
        if (action_unreserves(entry->action))
            reserved = MIN(reserved + (gint64)entry->size, G_MAXINT64 / 2);
    }
    replay->first_reserved = (guint64)reserved;
}

/* The result's size is 0 if no fixed segment holds the address, as with expandable segments. */
static struct segment segment_around(const struct replayer *replayer, guint64 address)
{
    GTreeNode *node = node_at_or_before(replayer->segments, address);
    struct segment segment = {0};
    if (node) {
        segment.address = GPOINTER_TO_SIZE(g_tree_node_key(node));
        segment.size = GPOINTER_TO_SIZE(g_tree_node_value(node));
    }
    return address - segment.address < segment.size ? segment : (struct segment){0};
}

/* Marks the block's addresses as in use, or returns FALSE if they already are. There is one
 * exception. PyTorch copies the history before the segments, so another thread may allocate in
 * between. That block is in the segments but not in the history, so it seems to have been there
 * from the start. It is dropped when it is in the way. */
static gboolean occupy(const struct replayer *replayer, struct block *block)
{
    guint64 last = block->address + least_size(replayer, block) - 1;
    for (;;) {
        struct block *other = block_in(node_at_or_before(replayer->blocks, last));
        if (!other || other->address + least_size(replayer, other) <= block->address)
            break;
        if (!other->is_earlier || !other->is_final)
            return FALSE;
        other->is_allocated = FALSE;
        g_tree_remove(replayer->blocks, key_of(other->address));
    }
    g_tree_insert(replayer->blocks, key_of(block->address), block);
    return TRUE;
}

/* The largest remainder of a free range that stays attached to a block of that size. */
static guint64 max_unsplit_remainder(const struct replayer *replayer, guint64 size)
{
    if (size <= SMALL_BYTES || replayer->settings->is_expandable)
        return 0;
    return size < replayer->settings->max_split_size ? SMALL_BYTES : G_MAXUINT64;
}

/* What lies between a block's rounded size and the next block, or the end of its segment. */
static guint64 remainder_after(const struct replayer *replayer, const struct block *block,
                               guint64 size)
{
    struct segment segment = segment_around(replayer, block->address);
    const struct block *next =
        block_in(g_tree_upper_bound(replayer->blocks, key_of(block->address)));
    guint64 end = MIN(segment.address + segment.size, next ? next->address : G_MAXUINT64);
    return end - MIN(end, block->address + size);
}

/* The size of a block from before the history is uncertain. It may have ended at a neighbour that
 * was freed before the history began, and so include a remainder that cannot be seen. `slack` is
 * the most that this could be. */
static void find_size(const struct replayer *replayer, struct block *block)
{
    guint64 size = rounded(replayer->settings, block->requested);
    guint64 leftover = remainder_after(replayer, block, size),
            most = max_unsplit_remainder(replayer, size);
    if (leftover <= most)
        size += leftover;
    if (block->is_final) {
        if (!block->is_earlier && size != block->size)
            replayer->replay->size_mismatches++;
        return;
    }
    block->size = size;
    block->slack = block->is_earlier && leftover > most ? most : 0;
}

/* A new block is cut from the start of a free range, so it shows where the one before it ends. */
static void correct_previous_size(const struct replayer *replayer, const struct block *block)
{
    struct segment segment = segment_around(replayer, block->address);
    GTreeNode *own = g_tree_lookup_node(replayer->blocks, key_of(block->address));
    struct block *before = block_in(g_tree_node_previous(own));
    if (!before || before->is_final || segment.size == 0 || before->address < segment.address)
        return;
    guint64 size = block->address - before->address;
    if (size < before->size || size > before->size + before->slack)
        replayer->replay->size_mismatches++;
    if (size <= before->size + before->slack)
        before->size = size;
    before->slack = 0;
}

static gboolean place_earlier_blocks(const struct replayer *replayer)
{
    const GPtrArray *blocks = replayer->replay->blocks;
    for (guint i = blocks->len; i-- > 0;) { /* the final ones first */
        struct block *block = blocks->pdata[i];
        if (block->is_earlier && !occupy(replayer, block))
            return FALSE;
    }
    for (guint i = 0; i < blocks->len; i++)
        if (((struct block *)blocks->pdata[i])->is_earlier)
            find_size(replayer, blocks->pdata[i]);
    return TRUE;
}

static gboolean follow_entry(const struct replayer *replayer, const struct entry *entry)
{
    if (entry->action == ACTION_ALLOC) {
        if (!occupy(replayer, entry->block))
            return FALSE;
        correct_previous_size(replayer, entry->block);
        find_size(replayer, entry->block);
    } else if (entry->action == replayer->vacating_action) {
        g_tree_remove(replayer->blocks, key_of(entry->address));
    } else if (entry->action == ACTION_SEGMENT_ALLOC) {
        g_tree_insert(replayer->segments, key_of(entry->address), key_of(entry->size));
    } else if (entry->action == ACTION_SEGMENT_FREE) {
        g_tree_remove(replayer->segments, key_of(entry->address));
    }
    return TRUE;
}

static gboolean run(Replay *replay, const struct allocator_settings *settings)
{
    g_autoptr(GTree) blocks = g_tree_new(compare_addresses);
    g_autoptr(GTree) segments = g_tree_new(compare_addresses);
    gboolean has_requests = has_action(replay, ACTION_FREE_REQUESTED);
    gboolean has_completions = has_action(replay, ACTION_FREE_COMPLETED);
    const struct replayer replayer = {
        .replay = replay,
        .settings = settings,
        .blocks = blocks,
        .segments = segments,
        .deallocating_action = has_requests ? ACTION_FREE_REQUESTED : ACTION_FREE_COMPLETED,
        .vacating_action = has_completions ? ACTION_FREE_COMPLETED : ACTION_FREE_REQUESTED,
    };
    match_blocks(&replayer);
    find_first_segments(&replayer);
    gboolean is_sound = place_earlier_blocks(&replayer);
    for (guint i = 0; is_sound && i < replay->device->entries->len; i++)
        is_sound = follow_entry(&replayer, entry_at(replay, i));
    return is_sound;
}

static void keep_only_ooms(Replay *replay)
{
    guint kept = 0;
    for (guint i = 0; i < replay->device->entries->len; i++)
        if (entry_at(replay, i)->action == ACTION_OOM)
            *entry_at(replay, kept++) = *entry_at(replay, i);
    g_array_set_size(replay->device->entries, kept);
}

Replay *replay_new(struct device_history *device, const struct allocator_settings *settings)
{
    Replay *replay = g_new(Replay, 1);
    *replay = (Replay){device, .blocks = g_ptr_array_new_with_free_func(g_free)};
    /* With enabled="state", PyTorch keeps only the latest entry, which is not a history. */
    if (device->entries->len == 1)
        keep_only_ooms(replay);
    if (run(replay, settings))
        return replay;
    keep_only_ooms(replay);
    g_ptr_array_set_size(replay->blocks, 0);
    replay->size_mismatches = 0;
    replay->is_broken = TRUE;
    run(replay, settings);
    return replay;
}

void replay_free(Replay *replay)
{
    g_ptr_array_unref(replay->blocks);
    g_free(replay);
}
