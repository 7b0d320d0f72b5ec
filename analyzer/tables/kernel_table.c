#include "tables/kernel_table.h"

#include <string.h>

#include "base/containers.h"

static guint hash_row(const void *key)
{
    const struct kernel_row *row = key;
    return g_str_hash(row->name) * 31 + g_direct_hash(row->origin->location);
}

static gboolean is_same_row(const void *left, const void *right)
{
    const struct kernel_row *a = left, *b = right;
    return g_str_equal(a->name, b->name) && a->origin->location == b->origin->location &&
           a->origin->category == b->origin->category;
}

GHashTable *kernel_table_new(void)
{
    return g_hash_table_new_full(hash_row, is_same_row, g_free, NULL);
}

static struct kernel_row *row_for(GHashTable *table, const char *name, const struct origin *origin)
{
    struct kernel_row key = {name, origin, 0};
    struct kernel_row *row = g_hash_table_lookup(table, &key);
    if (!row) {
        row = g_memdup2(&key, sizeof key);
        g_hash_table_add(table, row);
    }
    return row;
}

static const char *kernel_of(const struct event *event)
{
    const struct stack *caller = event->stack ? event->stack->caller : NULL;
    return caller && frame_is_from(caller->frame, LIBRARY_KERNEL) ? caller->frame->function : NULL;
}

void kernel_table_add_rank(GHashTable *table, const struct rank *rank)
{
    const Timeline *timeline = rank->timeline;
    g_autoptr(GHashTable) own = kernel_table_new();
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->record.kind == EVENT_LAUNCH && kernel_of(event) && !event->origin->is_exempt &&
            steady_holds(&rank->steady, event->step) &&
            timeline_step(timeline, event->step)->is_examined)
            row_for(own, kernel_of(event), event->origin)->per_step++;
    }
    g_autoptr(GList) rows = g_hash_table_get_keys(own);
    for (const GList *item = rows; item; item = item->next) {
        const struct kernel_row *launches = item->data;
        struct kernel_row *row = row_for(table, launches->name, launches->origin);
        row->per_step = MAX(row->per_step, launches->per_step / rank->steady.examined);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct kernel_row *a = left, *b = right;
    const struct frame *at_a = a->origin->location, *at_b = b->origin->location;
    const int orders[] = {COMPARE(b->per_step, a->per_step), strcmp(a->name, b->name),
                          strcmp(at_a->file, at_b->file), COMPARE(at_a->line, at_b->line),
                          COMPARE(a->origin->category, b->origin->category)};
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}

GList *kernel_table_list(GHashTable *table)
{
    return g_list_sort(g_hash_table_get_keys(table), compare_rows);
}
