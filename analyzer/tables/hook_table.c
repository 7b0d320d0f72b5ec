#include "tables/hook_table.h"

#include "base/costs.h"
#include "tables/counters.h"

enum {
    ALL_HOOKS = 0
};

const char *hook_kind_name(enum hook_kind kind)
{
    static const char *const names[HOOK_KIND_COUNT] = {
        [0] = "other",
        [HOOK_TENSOR] = "tensor",
        [HOOK_NODE_PRE] = "node-pre",
        [HOOK_NODE_POST] = "node-post",
        [HOOK_POST_ACCUMULATE] = "post-accumulate",
        [HOOK_MODULE_PRE] = "module-pre",
        [HOOK_MODULE] = "module",
        [HOOK_DDP] = "ddp",
    };
    return names[kind];
}

/* One hook's figures, or the sum of all hooks'. */
struct tally {
    Series invocations, host_allocs, host_ns, syncs, collectives;
    guint64 each_ns; /* an invocation's time in the latest pass that was not traced */
};

static void tally_clear(struct tally *tally)
{
    series_clear(&tally->invocations);
    series_clear(&tally->host_allocs);
    series_clear(&tally->host_ns);
    series_clear(&tally->syncs);
    series_clear(&tally->collectives);
}

/* Tracing slows a hook down, so a traced pass is given the time of the latest one that was not. */
static void add_summary(struct tally *tally, const struct summary *summary)
{
    const struct hook_tally_record *record = &summary->record.hook_tally;
    series_add(&tally->invocations, summary->step, record->invocations);
    series_add(&tally->host_allocs, summary->step, record->host_allocs);
    if (record->invocations > 0 && record->traced == 0 && record->untraceable == 0)
        tally->each_ns = record->duration_ns / record->invocations;
    series_add(&tally->host_ns, summary->step, tally->each_ns * record->invocations);
}

/* `hook` may be ALL_HOOKS. Syncs and collectives are not filled in. */
static struct tally tally_of(const struct rank *rank, guint hook)
{
    struct tally tally = {0};
    for (guint i = 0; i < rank->timeline->summaries->len; i++) {
        const struct summary *summary = timeline_summary(rank->timeline, i);
        if (summary->record.type == RECORD_HOOK_TALLY &&
            (hook == ALL_HOOKS || summary->record.hook_tally.hook == hook))
            add_summary(&tally, summary);
    }
    return tally;
}

/* A new array, with a tally for each hook. */
static struct tally *tally_each_hook(const Timeline *timeline)
{
    struct tally *tallies = g_new0(struct tally, timeline->hooks->len);
    for (guint i = 0; i < timeline->summaries->len; i++) {
        const struct summary *summary = timeline_summary(timeline, i);
        if (summary->record.type == RECORD_HOOK_TALLY)
            add_summary(&tallies[summary->record.hook_tally.hook], summary);
    }
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (!event->hook || event->origin->is_exempt)
            continue;
        struct tally *tally = &tallies[event->record.hook];
        struct counters counters = {0};
        counters_add(&counters, event);
        series_add(&tally->syncs, event->step, counters.value[COUNTER_SYNCS]);
        series_add(&tally->collectives, event->step, counters.value[COUNTER_COLLECTIVES]);
    }
    return tallies;
}

double hook_host_ns(const struct rank *rank, guint hook)
{
    struct tally tally = tally_of(rank, hook);
    double host_ns = steady_per_step(&rank->steady, &tally.host_ns);
    tally_clear(&tally);
    return host_ns;
}

static void keep_slowest(GArray *rows, const struct hook_row *row)
{
    for (guint i = 0; i < rows->len; i++) {
        struct hook_row *known = &g_array_index(rows, struct hook_row, i);
        if (known->hook.function == row->hook.function && known->hook.kind == row->hook.kind) {
            if (row->host_ns > known->host_ns)
                *known = *row;
            return;
        }
    }
    g_array_append_vals(rows, row, 1);
}

static int compare_rows(const void *left, const void *right)
{
    const struct hook_row *a = left;
    const struct hook_row *b = right;
    return larger_first(a->host_ns, b->host_ns);
}

static void add_passes(struct hook_table *table, const struct rank *rank)
{
    g_auto(Series) passes = {0};
    g_auto(Series) phases = {0};
    for (guint i = 0; i < rank->timeline->passes->len; i++) {
        const struct pass *pass = &g_array_index(rank->timeline->passes, struct pass, i);
        series_add(&passes, pass->step, 1);
        series_add(&phases, pass->step, pass->phases);
    }
    double rank_passes = steady_per_step(&rank->steady, &passes);
    double rank_phases = steady_per_step(&rank->steady, &phases);
    table->passes = MAX(table->passes, rank_passes);
    table->phases = MAX(table->phases, rank_phases);
}

void hook_totals(const struct rank *rank, struct spread *invocations, struct spread *host_allocs)
{
    struct tally all = tally_of(rank, ALL_HOOKS);
    *invocations = steady_spread(&rank->steady, &all.invocations);
    *host_allocs = steady_spread(&rank->steady, &all.host_allocs);
    tally_clear(&all);
}

void hook_table_add_rank(struct hook_table *table, const struct rank *rank)
{
    const struct steady *steady = &rank->steady;
    g_autofree struct tally *tallies = tally_each_hook(rank->timeline);
    for (guint hook = 0; hook < rank->timeline->hooks->len; hook++) {
        struct tally *tally = &tallies[hook];
        struct hook_row row = {.hook = *timeline_hook(rank->timeline, hook),
                               .invocations = steady_per_step(steady, &tally->invocations),
                               .host_allocs = steady_per_step(steady, &tally->host_allocs),
                               .host_ns = steady_per_step(steady, &tally->host_ns),
                               .syncs = steady_per_step(steady, &tally->syncs),
                               .collectives = steady_per_step(steady, &tally->collectives)};
        if (row.invocations > 0)
            keep_slowest(table->rows, &row);
        tally_clear(tally);
    }
    g_array_sort(table->rows, compare_rows);
    add_passes(table, rank);
}

struct hook_table hook_table_new(void)
{
    return (struct hook_table){.rows = g_array_new(FALSE, FALSE, sizeof(struct hook_row))};
}

void hook_table_clear(struct hook_table *table)
{
    g_array_unref(table->rows);
}
