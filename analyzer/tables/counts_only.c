#include "tables/counts_only.h"

#include "base/containers.h"
#include "model/tail.h"
#include "rank/notices.h"

enum {
    MOST_BLOCKS = 1024,
    /* A rise must last this many steps, so that a checkpoint or a skipped update is not one. */
    RISE_STEPS = 100,
    /* In a wide block, at least one step in this many must be above all earlier ones. */
    RARE_DIVISOR = 20,
};

const char *const step_count_names[STEP_COUNTS] = {
    [STEP_SYNCS] = "unpolled_syncs",        [STEP_H2D_COPIES] = "h2d_copies",
    [STEP_D2H_COPIES] = "d2h_copies",       [STEP_LAUNCHES] = "launches",
    [STEP_TENSOR_ALLOCS] = "tensor_allocs", [STEP_COLLECTIVES] = "collectives",
};

static void add_totals(struct counters *totals, const struct rank *rank)
{
    const GArray *memberships = rank->process->memberships;
    for (guint i = 0; i < TAIL_ROWS; i++) {
        struct event event;
        if (tail_event(rank->trace, &rank->trace->totals->rows[i], (const void *)memberships->data,
                       memberships->len, &event))
            counters_add(totals, &event);
    }
}

static void add_unfinished_rank(struct unfinished_ranks *unfinished, const struct rank *rank)
{
    struct counters totals = {0};
    add_totals(&totals, rank);
    for (guint i = 0; i < rank->timeline->events->len; i++)
        counters_add(&totals, timeline_event(rank->timeline, i));
    guint64 collectives = totals.value[COUNTER_COLLECTIVES];
    if (unfinished->ranks++ == 0 || collectives < unfinished->fewest) {
        unfinished->rank_with_fewest = rank->process->rank;
        unfinished->fewest = collectives;
    }
    unfinished->most = MAX(unfinished->most, collectives);
}

static int compare_counts(const void *left, const void *right)
{
    guint64 a = *(const guint64 *)left, b = *(const guint64 *)right;
    return COMPARE(a, b);
}

/* Measures the blocking calls before the limit. "Usual" is the upper quartile of the busiest run of
 * RISE_STEPS steps, so that neither noise nor a busy phase that was already seen counts as a rise.
 * Waits are counted as the tail counts them, without their stacks. */
static void measure_before(struct counts_only *own, const struct rank *rank)
{
    const Timeline *timeline = rank->timeline;
    g_autofree guint64 *series = g_new0(guint64, timeline->steps->len + 1);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (wait_sort_is_steady(trace_wait_sort(&event->record, timeline->sees_all_waits)))
            series[event->step] += event->count;
    }
    for (guint first = rank->steady.warm_up, size; first < timeline->steps->len; first += size) {
        size = timeline->steps->len - first;
        size = size < 2 * RISE_STEPS ? size : RISE_STEPS;
        qsort(series + first, size, sizeof *series, compare_counts);
        own->usual_before = MAX(own->usual_before, series[first + size * 3 / 4]);
        own->most_before = MAX(own->most_before, series[first + size - 1]);
    }
}

/* The fewest of the block's steps that must have had more blocking calls than `level`. */
static double steps_above(const struct block_record *block, guint64 level)
{
    struct count_range syncs = block->counts[STEP_SYNCS];
    if (syncs.most <= level)
        return 0;
    if (syncs.least > level)
        return (double)block->steps;
    double excess = (double)syncs.sum - (double)level * (double)block->steps;
    return MAX(excess / (double)(syncs.most - level), 1);
}

/* Sets the steps between which the rise began. It shows from block `first` on, but a few of its
 * steps may be in the block before. */
static void date_rise(struct counts_only *own, guint first)
{
    const struct block_record *blocks = (const void *)own->blocks->data;
    gboolean is_sharp = blocks[first].counts[STEP_SYNCS].least > own->usual_before;
    gboolean began_before = first > 0 && steps_above(&blocks[first - 1], own->usual_before) > 0;
    own->rise_step = own->from_step + blocks[began_before ? first - 1 : first].first_step;
    own->latest_rise_step =
        own->from_step + blocks[first].first_step + (is_sharp ? 0 : blocks[first].steps - 1);
}

/* A rise is a stretch of blocks in which half of the steps have more blocking calls than usual. A
 * wide block may hold only the start of one, so a block is also a rise if many of its steps have
 * more than any step before the limit. */
static void find_rise(struct counts_only *own)
{
    struct block_record stretch = {0};
    double above = 0;
    guint first = 0;
    for (guint i = 0; i < own->blocks->len && !own->rise_step; i++) {
        const struct block_record *block = &g_array_index(own->blocks, struct block_record, i);
        double above_all_before = steps_above(block, own->most_before);
        if (stretch.steps == 0)
            first = i;
        block_merge(&stretch, block);
        above += steps_above(block, own->usual_before);
        if (above_all_before >= MAX(RISE_STEPS, (double)block->steps / RARE_DIVISOR)) {
            stretch = *block;
            first = i;
        } else if (2 * above < (double)stretch.steps) {
            stretch.steps = 0;
            above = 0;
        }
        if (stretch.steps >= RISE_STEPS) {
            date_rise(own, first);
            own->mean_in_rise = (double)stretch.counts[STEP_SYNCS].sum / (double)stretch.steps;
        }
    }
}

static void keep_few_blocks(struct counts_only *own)
{
    struct block_record *blocks = (void *)own->blocks->data;
    guint each = (own->blocks->len + MOST_BLOCKS - 1) / MOST_BLOCKS, kept = 0;
    for (guint i = 0; i < own->blocks->len; i++) {
        own->most_after = MAX(own->most_after, blocks[i].counts[STEP_SYNCS].most);
        if (i % each == 0)
            blocks[kept++] = blocks[i];
        else
            block_merge(&blocks[kept - 1], &blocks[i]);
    }
    g_array_set_size(own->blocks, kept);
}

static gboolean replaces_shown_rank(const struct counts_only *own, const struct counts_only *known)
{
    if (own->rise_step || known->rise_step)
        return own->rise_step && (!known->rise_step || own->rise_step < known->rise_step);
    if ((own->steps > 0) != (known->steps > 0))
        return own->steps > 0;
    return known->processes == 0 || own->from_step < known->from_step;
}

void counts_only_add_rank(struct counts_only *all, const struct rank *rank, struct counts *counts)
{
    if (!rank->trace->totals)
        return;
    add_totals(&counts->totals, rank);
    if (rank->trace->ending != TRACE_FINISHED && !rank->process->is_helper)
        add_unfinished_rank(&all->unfinished, rank);
    struct counts_only own = {.rank = rank->process->rank,
                              .from_step = rank->timeline->steps->len + 1,
                              .steps = tail_steps(rank->trace),
                              .blocks = tail_blocks(rank->trace)};
    measure_before(&own, rank);
    if (rank->steady.count > 0)
        find_rise(&own);
    keep_few_blocks(&own);
    if (rank->steady.count == 0)
        own.most_before = own.most_after; /* there is nothing to compare with */
    guint processes = all->processes + 1;
    own.unfinished = all->unfinished;
    if (replaces_shown_rank(&own, all)) {
        counts_only_clear(all);
        *all = own;
    } else {
        counts_only_clear(&own);
    }
    all->processes = processes;
}

static void note_rise(const struct counts_only *all, GPtrArray *notices)
{
    g_autofree char *when =
        all->rise_step == all->latest_rise_step
            ? g_strdup_printf("at step %" G_GUINT64_FORMAT, all->rise_step)
            : g_strdup_printf("between steps %" G_GUINT64_FORMAT " and %" G_GUINT64_FORMAT,
                              all->rise_step, all->latest_rise_step);
    notices_add(notices, NOTICE_LATE_SYNCS, all->usual_before, all->mean_in_rise, when);
}

void counts_only_add_notices(const struct counts_only *all, GPtrArray *notices)
{
    if (all->processes == 0)
        return;
    g_autofree char *whose =
        all->rank < 0 ? g_strdup("The trace") : g_strdup_printf("The trace of rank %d", all->rank);
    g_autofree char *busiest =
        all->most_after <= all->most_before
            ? g_strdup("")
            : g_strdup_printf(" A later step has %" G_GUINT64_FORMAT " blocking calls, and no "
                              "earlier steady one more than %" G_GUINT64_FORMAT ".",
                              all->most_after, all->most_before);
    notices_add(notices, NOTICE_COUNTS_ONLY, whose, all->from_step, all->rise_step ? "" : busiest);
    if (all->rise_step)
        note_rise(all, notices);
    if (all->unfinished.fewest < all->unfinished.most)
        notices_add(notices, NOTICE_FEWEST_COLLECTIVES, all->unfinished.ranks,
                    all->unfinished.rank_with_fewest, all->unfinished.fewest, all->unfinished.most);
}

void counts_only_clear(struct counts_only *all)
{
    g_clear_pointer(&all->blocks, g_array_unref);
}
