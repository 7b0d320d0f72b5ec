#include "tables/collective_table.h"

#include "base/costs.h"
#include "model/collectives.h"

enum figure {
    CALLS,
    BYTES,
    NEAR_BYTES,
    FAR_BYTES,
    FIGURE_COUNT
};

/* One rank's figures for a row, step by step. */
struct tally {
    struct collective_row row; /* its key in the index */
    Series series[FIGURE_COUNT];
};

static guint hash_row(const void *key)
{
    const struct collective_row *row = key;
    return (g_direct_hash(row->origin->location) * 31 + g_direct_hash(row->origin->user)) * 31 +
           row->operation + row->group_size;
}

static gboolean same_row(const void *left, const void *right)
{
    const struct collective_row *a = left;
    const struct collective_row *b = right;
    return a->origin->location == b->origin->location && a->origin->user == b->origin->user &&
           a->operation == b->operation && a->group_size == b->group_size && a->hosts == b->hosts;
}

static void tally_free(void *data)
{
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        series_clear(&((struct tally *)data)->series[figure]);
    g_free(data);
}

static void add_event(GHashTable *index, GPtrArray *tallies, const struct event *event)
{
    const struct group *group = event->membership ? event->membership->group : NULL;
    struct collective_row key = {event->origin, collective_operation_of(event),
                                 .group_size = group ? group->size : 0,
                                 .hosts = group ? group->hosts : 0};
    struct tally *tally = g_hash_table_lookup(index, &key);
    if (!tally) {
        tally = g_new0(struct tally, 1);
        tally->row = key;
        g_ptr_array_add(tallies, tally);
        g_hash_table_insert(index, &tally->row, tally);
    }
    tally->row.lacks_size |= (event->record.flags & EVENT_SIZE_UNKNOWN) != 0;
    struct traffic traffic = collective_traffic(event);
    const guint64 amounts[FIGURE_COUNT] = {[CALLS] = 1,
                                           [BYTES] = event->record.amount,
                                           [NEAR_BYTES] = traffic.near,
                                           [FAR_BYTES] = traffic.far};
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        series_add(&tally->series[figure], event->step, amounts[figure]);
}

static int compare_rows(const void *left, const void *right)
{
    const struct collective_row *a = left;
    const struct collective_row *b = right;
    const double costs[][2] = {
        {a->far_bytes, b->far_bytes}, {a->bytes, b->bytes}, {a->calls, b->calls}};
    return costlier_first(costs, G_N_ELEMENTS(costs));
}

static void add_rows(GArray *rows, const struct rank *rank)
{
    g_autoptr(GPtrArray) tallies = g_ptr_array_new_with_free_func(tally_free);
    g_autoptr(GHashTable) index = g_hash_table_new(hash_row, same_row);
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (event_is_collective(event) && steady_covers(&rank->steady, event->step))
            add_event(index, tallies, event);
    }
    for (guint i = 0; i < tallies->len; i++) {
        struct tally *tally = tallies->pdata[i];
        tally->row.calls = steady_per_step(&rank->steady, &tally->series[CALLS]);
        tally->row.bytes = steady_per_step(&rank->steady, &tally->series[BYTES]);
        tally->row.near_bytes = steady_per_step(&rank->steady, &tally->series[NEAR_BYTES]);
        tally->row.far_bytes = steady_per_step(&rank->steady, &tally->series[FAR_BYTES]);
    }
    /* A row that an earlier rank has is replaced if this rank moves more. The rest are new. */
    for (guint i = 0; i < rows->len; i++) {
        struct collective_row *known = &g_array_index(rows, struct collective_row, i);
        const struct tally *own = g_hash_table_lookup(index, known);
        if (own && compare_rows(&own->row, known) < 0)
            *known = own->row;
        g_hash_table_remove(index, known);
    }
    for (guint i = 0; i < tallies->len; i++) {
        const struct tally *own = tallies->pdata[i];
        if (g_hash_table_contains(index, &own->row))
            g_array_append_val(rows, own->row);
    }
}

static struct last_collective last_of(const struct rank *rank)
{
    struct last_collective last = {.ended_well = rank->process->ended_well};
    const struct event *found = NULL;
    for (guint i = rank->timeline->events->len; i-- > 0;) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (event->record.kind != EVENT_COLLECTIVE)
            continue;
        if (!found)
            found = event;
        if (event->membership == found->membership)
            last.number++;
    }
    if (found) {
        last.origin = found->origin;
        last.operation = collective_operation_of(found);
        last.bytes = found->record.amount;
        last.group_size = found->membership ? found->membership->group->size : 0;
        last.step = found->step;
    }
    return last;
}

static void add_last(GArray *all, const struct rank *rank)
{
    struct last_collective last = last_of(rank);
    for (guint i = 0; i < all->len && !last.ranks; i++) {
        const struct last_collective *known = &g_array_index(all, struct last_collective, i);
        if (known->origin == last.origin && known->number == last.number &&
            known->bytes == last.bytes && known->group_size == last.group_size &&
            known->ended_well == last.ended_well)
            last.ranks = known->ranks;
    }
    if (!last.ranks) {
        last.ranks = g_array_new(FALSE, FALSE, sizeof(int));
        g_array_append_val(all, last);
    }
    g_array_append_val(last.ranks, rank->process->rank);
}

void collective_table_add_rank(struct collective_table *table, const struct rank *rank)
{
    add_rows(table->rows, rank);
    /* After --max-size a trace keeps only counts. Its last recorded collective is not where it
     * stopped, and would point to the wrong line. */
    if (!rank->process->is_helper && !rank->trace->totals)
        add_last(table->last, rank);
}

void collective_table_settle(struct collective_table *table)
{
    gboolean has_failure = FALSE, has_collective = FALSE;
    for (guint i = 0; i < table->last->len; i++) {
        const struct last_collective *last = &g_array_index(table->last, struct last_collective, i);
        has_failure = has_failure || !last->ended_well;
        has_collective = has_collective || last->origin;
    }
    if (!has_failure || !has_collective)
        g_array_set_size(table->last, 0);
    g_array_sort(table->rows, compare_rows);
}

static void last_clear(void *last)
{
    g_array_unref(((struct last_collective *)last)->ranks);
}

struct collective_table collective_table_new(void)
{
    struct collective_table table = {g_array_new(FALSE, FALSE, sizeof(struct collective_row)),
                                     g_array_new(FALSE, FALSE, sizeof(struct last_collective))};
    g_array_set_clear_func(table.last, last_clear);
    return table;
}

void collective_table_clear(struct collective_table *table)
{
    g_array_unref(table->rows);
    g_array_unref(table->last);
}
