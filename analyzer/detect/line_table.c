#include "detect/function_table.h"

#include "base/sample.h"

/* One rank's figures for a function. */
struct tally {
    const struct frame *location; /* first, as in a row */
    struct counters this_step;
    struct sample samples[COUNTER_COUNT];
    GList *lines; /* struct line. A list, so that ties do not hang on addresses. */
};

struct line {
    const struct origin *origin;
    struct counters total;
};

static guint hash_function(const void *key)
{
    const struct frame *frame = *(const struct frame *const *)key;
    return g_direct_hash(frame->function) * 31 + g_direct_hash(frame->file);
}

static gboolean same_function(const void *left, const void *right)
{
    const struct frame *a = *(const struct frame *const *)left;
    const struct frame *b = *(const struct frame *const *)right;
    return a->function == b->function && a->file == b->file;
}

GHashTable *function_table_new(void)
{
    return g_hash_table_new_full(hash_function, same_function, g_free, NULL);
}

static void *entry_for(GHashTable *table, const struct frame *location, gsize size)
{
    const struct frame **entry = g_hash_table_lookup(table, &location);
    if (!entry) {
        entry = g_malloc0(size);
        *entry = location;
        g_hash_table_add(table, entry);
    }
    return entry;
}

static void close_step(void *key, void *value, void *unused)
{
    struct tally *tally = key;
    (void)value, (void)unused;
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        sample_add(&tally->samples[counter], tally->this_step.value[counter],
                   tally->this_step.value[counter] > 0);
    tally->this_step = (struct counters){0};
}

static void keep_worst(GHashTable *table, struct tally *tally, guint steps)
{
    struct function_row *row = entry_for(table, tally->location, sizeof *row);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        struct sample *sample = &tally->samples[counter];
        sample_add(sample, 0, steps - sample->size);
        guint64 usual = sample_median(sample), most = 0;
        sample_clear(sample);
        if (usual <= row->per_step.value[counter])
            continue;
        row->per_step.value[counter] = usual;
        for (const GList *item = tally->lines; item; item = item->next) {
            const struct line *line = item->data;
            if (line->total.value[counter] > most) {
                most = line->total.value[counter];
                row->busiest[counter] = line->origin;
            }
        }
    }
    g_list_free(tally->lines);
}

void function_table_add_rank(GHashTable *table, const struct rank *rank)
{
    const Timeline *timeline = rank->timeline;
    g_autoptr(GHashTable) tallies = function_table_new();
    g_autoptr(GHashTable) index = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    guint steps = 0;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (!steady_holds(&rank->steady, event->step) ||
            !timeline_step(timeline, event->step)->is_examined)
            continue;
        const struct frame *location = event->origin->location;
        if (event->stack && !event->origin->is_exempt && !event_is_host_allocation(event)) {
            struct tally *tally = entry_for(tallies, location, sizeof *tally);
            struct line *line = g_hash_table_lookup(index, location);
            if (!line) {
                line = g_memdup2(&(struct line){.origin = event->origin}, sizeof *line);
                g_hash_table_insert(index, (void *)location, line);
                tally->lines = g_list_prepend(tally->lines, line);
            }
            counters_add(&tally->this_step, event);
            counters_add(&line->total, event);
        }
        if (i + 1 == timeline->events->len ||
            timeline_event(timeline, i + 1)->step != event->step) {
            g_hash_table_foreach(tallies, close_step, NULL);
            steps++;
        }
    }
    GHashTableIter each;
    void *tally;
    for (g_hash_table_iter_init(&each, tallies); g_hash_table_iter_next(&each, &tally, NULL);)
        keep_worst(table, tally, steps);
}
