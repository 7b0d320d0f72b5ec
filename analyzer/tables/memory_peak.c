#include "tables/memory_peak.h"

#include "base/containers.h"
#include "model/tail.h"

static guint hash_site(const void *key)
{
    const struct origin *origin = key;
    return g_direct_hash(origin->location) * 31 + g_direct_hash(origin->user);
}

gboolean memory_same_site(const void *left, const void *right)
{
    const struct origin *a = left;
    const struct origin *b = right;
    return a->location == b->location && a->user == b->user && a->operation == b->operation &&
           a->base_category == b->base_category;
}

static int compare_sites(const void *left, const void *right)
{
    const struct memory_site *a = left;
    const struct memory_site *b = right;
    return COMPARE(b->bytes, a->bytes);
}

GArray *memory_sites(const GPtrArray *blocks)
{
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(struct memory_site));
    g_autoptr(GHashTable) numbers = g_hash_table_new(hash_site, memory_same_site); /* from 1 */
    for (guint i = 0; i < blocks->len; i++) {
        const struct event *block = blocks->pdata[i];
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, block->origin));
        if (number == 0) {
            number =
                g_array_append_vals(sites, &(struct memory_site){.origin = block->origin}, 1)->len;
            g_hash_table_insert(numbers, (void *)block->origin, GUINT_TO_POINTER(number));
        }
        struct memory_site *site = &g_array_index(sites, struct memory_site, number - 1);
        if (site->blocks == 0 || site->last_step != block->step)
            site->steps++;
        site->last_step = block->step;
        site->blocks++;
        site->bytes += block->record.amount;
        site->largest_block = MAX(site->largest_block, block->record.amount);
    }
    g_array_sort(sites, compare_sites);
    return sites;
}

/* A snapshot's block has no stack if it is older than the history. */
static gboolean lacks_stacks(const Timeline *timeline, guint pool)
{
    for (guint i = 0; i < timeline->events->len; i++)
        if (memory_is_block(timeline_event(timeline, i), pool) &&
            !timeline_event(timeline, i)->stack)
            return TRUE;
    return FALSE;
}

static GPtrArray *blocks_with_stacks(const Timeline *timeline, guint pool, guint moment)
{
    GPtrArray *blocks = memory_live_blocks(timeline, pool, moment);
    guint kept = 0;
    for (guint i = 0; i < blocks->len; i++)
        if (((const struct event *)blocks->pdata[i])->stack)
            blocks->pdata[kept++] = blocks->pdata[i];
    g_ptr_array_set_size(blocks, (gint)kept);
    return blocks;
}

/* Of equally full moments it takes the first. If some blocks have no stack it takes the last, when
 * more of those have been replaced by blocks that have one. */
static GPtrArray *blocks_at_fullest_moment(struct memory_peak *peak, const Timeline *timeline)
{
    guint moment = 0;
    gboolean takes_last = lacks_stacks(timeline, peak->peak.pool);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (memory_is_block(event, peak->peak.pool) &&
            (event->record.live_bytes > peak->examined_bytes ||
             (takes_last && event->record.live_bytes == peak->examined_bytes))) {
            peak->examined_bytes = event->record.live_bytes;
            peak->examined_step = event->step;
            moment = i;
        }
    }
    if (takes_last && peak->examined_bytes == peak->peak.bytes)
        peak->peak.step = peak->examined_step;
    return peak->examined_bytes ? blocks_with_stacks(timeline, peak->peak.pool, moment)
                                : g_ptr_array_new();
}

static void add_recorded_steps(struct memory_peak *peak, const struct rank *rank)
{
    struct pool_peak fullest = memory_fullest_pool(rank->timeline);
    if (fullest.bytes <= peak->peak.bytes)
        return;
    memory_peak_clear(peak);
    *peak = (struct memory_peak){
        .peak = fullest, .rank = rank->process->rank, .steps = rank->timeline->steps->len};
    g_autoptr(GPtrArray) blocks = blocks_at_fullest_moment(peak, rank->timeline);
    peak->sites = memory_sites(blocks);
    peak->unattributed_bytes = peak->examined_bytes;
    for (guint i = 0; i < blocks->len; i++) {
        const struct event *block = blocks->pdata[i];
        peak->categories[block->origin->category] += block->record.amount;
        peak->unattributed_bytes -= MIN(block->record.amount, peak->unattributed_bytes);
    }
}

/* After --max-size a trace keeps its peak, but not what was live then. */
static void add_tail(struct memory_peak *memory, const struct rank *rank)
{
    const struct totals_record *totals = rank->trace->totals;
    const struct tail_peak *peak =
        totals->tensors.memory.peak_bytes ? &totals->tensors : &totals->direct;
    guint before = rank->timeline->steps->len;
    if (peak->memory.peak_bytes > memory->peak.bytes &&
        memory_fullest_pool(rank->timeline).bytes > 0) {
        memory->peak.bytes = 0; /* so that the breakdown is this rank's too */
        add_recorded_steps(memory, rank);
    }
    if (memory->rank != rank->process->rank)
        return;
    memory->steps = (guint)MIN(before + tail_steps(rank->trace), G_MAXUINT);
    memory->peak.cached_bytes = MAX(memory->peak.cached_bytes, peak->memory.cached_bytes);
    if (peak->memory.peak_bytes > memory->peak.bytes) {
        memory->peak.pool = peak->memory.pool % POOL_COUNT;
        memory->peak.bytes = peak->memory.peak_bytes;
        memory->peak.step = (guint)MIN(before + peak->step, G_MAXUINT);
    }
}

gboolean memory_peak_add_rank(struct memory_peak *peak, const struct rank *rank)
{
    guint64 earlier_bytes = peak->peak.bytes;
    add_recorded_steps(peak, rank);
    if (rank->trace->totals)
        add_tail(peak, rank);
    return peak->peak.bytes > earlier_bytes;
}

void memory_peak_clear(struct memory_peak *peak)
{
    g_clear_pointer(&peak->sites, g_array_unref);
}
