#include "tables/hook_table.h"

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

static const struct hook_tally_record *tally_of(const struct summary *summary, guint hook)
{
    const struct trace_summary *record = &summary->record;
    return record->type == RECORD_HOOK_TALLY &&
                   (hook == ALL_HOOKS || record->hook_tally.hook == hook)
               ? &record->hook_tally
               : NULL;
}

/* A traced pass is taken to last as long, for each invocation, as the latest one that was not. */
double hook_host_ns(const struct rank *rank, guint hook)
{
    g_autofree guint64 *series = steady_new_series(&rank->steady);
    guint64 each_ns = 0;
    for (guint i = 0; i < rank->timeline->summaries->len; i++) {
        const struct summary *summary = timeline_summary(rank->timeline, i);
        const struct hook_tally_record *tally = tally_of(summary, hook);
        if (!tally || tally->invocations == 0)
            continue;
        if (tally->traced == 0 && tally->untraceable == 0)
            each_ns = tally->duration_ns / tally->invocations;
        series[summary->step] += each_ns * tally->invocations;
    }
    return steady_per_step(&rank->steady, series);
}

struct tallies {
    guint64 *invocations, *host_allocs; /* series */
};

static struct tallies tallies_of(const struct rank *rank, guint hook)
{
    guint64 *invocations = steady_new_series(&rank->steady);
    guint64 *host_allocs = steady_new_series(&rank->steady);
    for (guint i = 0; i < rank->timeline->summaries->len; i++) {
        const struct summary *summary = timeline_summary(rank->timeline, i);
        const struct hook_tally_record *tally = tally_of(summary, hook);
        if (tally) {
            invocations[summary->step] += tally->invocations;
            host_allocs[summary->step] += tally->host_allocs;
        }
    }
    return (struct tallies){invocations, host_allocs};
}

static void tallies_clear(struct tallies *tallies)
{
    g_free(tallies->invocations);
    g_free(tallies->host_allocs);
}

static void add_tallies(struct hook_row *row, const struct rank *rank, guint hook)
{
    struct tallies own = tallies_of(rank, hook);
    row->invocations = steady_per_step(&rank->steady, own.invocations);
    row->host_allocs = steady_per_step(&rank->steady, own.host_allocs);
    tallies_clear(&own);
}

static void add_events(struct hook_row *row, const struct rank *rank, guint hook)
{
    g_autofree guint64 *syncs = steady_new_series(&rank->steady);
    g_autofree guint64 *collectives = steady_new_series(&rank->steady);
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (event->record.hook != hook || event->origin->is_exempt)
            continue;
        struct counters counters = {0};
        counters_add(&counters, event);
        syncs[event->step] += counters.value[COUNTER_SYNCS];
        collectives[event->step] += counters.value[COUNTER_COLLECTIVES];
    }
    row->syncs = steady_per_step(&rank->steady, syncs);
    row->collectives = steady_per_step(&rank->steady, collectives);
}

static void keep_slowest(GArray *rows, const struct hook_row *row)
{
    for (guint i = 0; i < rows->len; i++) {
        struct hook_row *known = &g_array_index(rows, struct hook_row, i);
        if (known->hook.function == row->hook.function && known->hook.kind == row->hook.kind) {
            *known = row->host_ns > known->host_ns ? *row : *known;
            return;
        }
    }
    g_array_append_vals(rows, row, 1);
}

static int compare_rows(const void *left, const void *right)
{
    const struct hook_row *a = left;
    const struct hook_row *b = right;
    return (a->host_ns < b->host_ns) - (a->host_ns > b->host_ns);
}

static void add_passes(struct hook_table *table, const struct rank *rank)
{
    g_autofree guint64 *passes = steady_new_series(&rank->steady);
    g_autofree guint64 *phases = steady_new_series(&rank->steady);
    for (guint i = 0; i < rank->timeline->passes->len; i++) {
        const struct pass *pass = &g_array_index(rank->timeline->passes, struct pass, i);
        passes[pass->step]++;
        phases[pass->step] += pass->phases;
    }
    double rank_passes = steady_per_step(&rank->steady, passes);
    double rank_phases = steady_per_step(&rank->steady, phases);
    table->passes = MAX(table->passes, rank_passes);
    table->phases = MAX(table->phases, rank_phases);
}

void hook_totals(const struct rank *rank, struct spread *invocations, struct spread *host_allocs)
{
    struct tallies all = tallies_of(rank, ALL_HOOKS);
    *invocations = steady_spread(&rank->steady, all.invocations);
    *host_allocs = steady_spread(&rank->steady, all.host_allocs);
    tallies_clear(&all);
}

void hook_table_add_rank(struct hook_table *table, const struct rank *rank)
{
    for (guint hook = 1; hook < rank->timeline->hooks->len; hook++) {
        struct hook_row row = {.hook = *timeline_hook(rank->timeline, hook)};
        add_tallies(&row, rank, hook);
        if (row.invocations == 0)
            continue;
        add_events(&row, rank, hook);
        row.host_ns = hook_host_ns(rank, hook);
        keep_slowest(table->rows, &row);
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
