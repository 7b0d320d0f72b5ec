#include "tables/uncomputed.h"

#include "base/text.h"
#include "rank/notices.h"

enum {
    CAUSES_SHOWN = 4,
    LINES_SHOWN = 5,
    MAX_READS = 1000, /* keeps the search short */
};

GArray *uncomputed_reads_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct uncomputed_read));
}

/* Past the limit, the last row stands for all further ones. */
static struct uncomputed_read *row_for(GArray *reads, struct uncomputed_read wanted)
{
    for (guint i = 0; i < reads->len; i++) {
        struct uncomputed_read *read = &g_array_index(reads, struct uncomputed_read, i);
        if (i == MAX_READS ||
            (read->origin->location == wanted.origin->location && read->cause == wanted.cause))
            return read;
    }
    g_array_append_val(reads, wanted);
    return &g_array_index(reads, struct uncomputed_read, reads->len - 1);
}

void uncomputed_reads_add_rank(GArray *reads, const struct rank *rank)
{
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (!event_reads_uncomputed(event))
            continue;
        const char *cause = g_array_index(rank->trace->causes, const char *, event->record.cause);
        struct uncomputed_read *read = row_for(
            reads, (struct uncomputed_read){classifier_origin(rank->classifier, event->stack),
                                            g_intern_string(cause), .first_step = G_MAXUINT});
        read->first_step = MIN(read->first_step, event->step + 1);
        read->count++;
        read->count_in_steady_steps += steady_holds(&rank->steady, event->step) ? 1 : 0;
    }
}

static const struct uncomputed_read *row(const GArray *reads, guint index)
{
    return &g_array_index(reads, struct uncomputed_read, index);
}

/* Adds one notice for row `first` and the later rows that have the same cause. Returns how many
 * rows the notice names. */
static guint add_notice(const GArray *reads, guint first, GPtrArray *notices)
{
    const struct uncomputed_read *read = row(reads, first);
    const struct frame *at = read->origin->location, *user = read->origin->user;
    g_autofree char *from =
        user && user != at ? g_strdup_printf(" (from %s:%u)", user->file, user->line) : NULL;
    g_autoptr(GString) others = g_string_new(NULL);
    guint named = 1;
    for (guint i = first + 1; i < reads->len && named < LINES_SHOWN; i++)
        if (row(reads, i)->cause == read->cause)
            g_string_append_printf(others, "%s%s:%u", named++ == 1 ? " Also read at " : ", ",
                                   row(reads, i)->origin->location->file,
                                   row(reads, i)->origin->location->line);
    notices_add(notices, NOTICE_UNCOMPUTED_READ, at->file, at->line, at->function, from ? from : "",
                read->cause, others->str, named > 1 ? "." : "");
    return named;
}

void uncomputed_reads_add_notices(const GArray *reads, GPtrArray *notices)
{
    g_autoptr(GHashTable) causes = g_hash_table_new(NULL, NULL);
    guint left = reads->len;
    for (guint i = 0; i < reads->len && g_hash_table_size(causes) < CAUSES_SHOWN; i++)
        if (g_hash_table_add(causes, (void *)row(reads, i)->cause))
            left -= add_notice(reads, i, notices);
    if (left > 0)
        notices_add(notices, NOTICE_MORE_UNCOMPUTED_READS, left, text_plural(left));
}
