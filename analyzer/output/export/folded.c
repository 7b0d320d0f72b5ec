/* A line for each stack: its frames from the root, with ; between them, a space and its weight. */
#include <string.h>

#include "base/text.h"
#include "output/export/export.h"

#define NO_STACK "[no stack recorded]"

struct folded {
    struct counter_set counters;
    GHashTable *weights; /* by stack */
};

Folded *folded_new(const struct counter_set *counters)
{
    Folded folded = {*counters, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&folded, sizeof folded);
}

void folded_free(Folded *folded)
{
    g_hash_table_unref(folded->weights);
    g_free(folded);
}

static guint64 weight_of(const Folded *folded, const struct event *event)
{
    struct counters counters = {0};
    guint64 weight = 0;
    counters_add(&counters, event);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (folded->counters.has[counter])
            weight += counters.value[counter];
    return weight;
}

static void add_weight(Folded *folded, const struct stack *stack, guint64 weight)
{
    if (weight == 0)
        return;
    guint64 *sum = g_hash_table_lookup(folded->weights, stack);
    if (!sum) {
        sum = g_new0(guint64, 1);
        g_hash_table_insert(folded->weights, (void *)stack, sum);
    }
    *sum += weight;
}

void folded_add_rank(Folded *folded, const struct rank *rank, struct step_range steps)
{
    /* Tallies count every host allocation but have no stacks. Samples have stacks, so only what
     * they leave of the tallies goes under NO_STACK. */
    guint64 tallied = 0, sampled = 0;
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        guint64 weight = step_range_holds(steps, rank, event->step) ? weight_of(folded, event) : 0;
        if (event->record.kind == EVENT_HOST_ALLOC)
            tallied += weight;
        else
            add_weight(folded, event->stack, weight);
        if (event->record.kind == EVENT_HOST_SAMPLE)
            sampled += weight;
    }
    add_weight(folded, NULL, tallied - MIN(sampled, tallied));
}

/* The format has no escapes, so a semicolon is spelled \x3b. So is the space before a last word
 * that is a number, as \x20, since the number would be read as the weight. */
static void append_frame(GString *line, const struct frame *frame)
{
    g_autofree char *label =
        frame->kind == FRAME_PYTHON
            ? g_strdup_printf("%s (%s:%u)", frame->function, frame->file, frame->line)
            : g_strdup(frame->function[0] ? frame->function : "?");
    g_autofree char *printable = text_printable(label);
    const char *space = strrchr(printable, ' ');
    gboolean ends_in_number = space && !space[1 + strspn(space + 1, G_CSET_DIGITS ".")];
    for (const char *at = printable; *at;) {
        gunichar character = g_utf8_get_char(at);
        gboolean is_spelled = character == ';' || (ends_in_number && at == space);
        for (const char *next = g_utf8_next_char(at); at < next; at++)
            if (is_spelled)
                g_string_append_printf(line, "\\x%02x", (guchar)*at);
            else
                g_string_append_c(line, *at);
    }
}

static char *stack_text(const struct stack *stack)
{
    GString *line = g_string_new(stack ? "" : NO_STACK);
    g_autoptr(GPtrArray) frames = stack_frames(stack);
    for (guint i = 0; i < frames->len; i++) {
        g_string_append(line, i ? ";" : "");
        append_frame(line, frames->pdata[i]);
    }
    return g_string_free(line, FALSE);
}

struct line {
    char *stack;
    guint64 weight;
};

static int compare_lines(const void *left, const void *right)
{
    return strcmp(((const struct line *)left)->stack, ((const struct line *)right)->stack);
}

guint folded_write(const Folded *folded, FILE *file)
{
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct line));
    GHashTableIter each;
    void *stack, *weight;
    for (g_hash_table_iter_init(&each, folded->weights);
         g_hash_table_iter_next(&each, &stack, &weight);)
        g_array_append_vals(lines, &(struct line){stack_text(stack), *(guint64 *)weight}, 1);
    g_array_sort(lines, compare_lines);
    guint written = 0;
    for (guint i = 0; i < lines->len; i++) {
        struct line *line = &g_array_index(lines, struct line, i);
        /* Stacks that differ only in the lines of native frames read the same. */
        if (i + 1 < lines->len && compare_lines(line, line + 1) == 0) {
            line[1].weight += line->weight;
        } else {
            fprintf(file, "%s %" G_GUINT64_FORMAT "\n", line->stack, line->weight);
            written++;
        }
        g_free(line->stack);
    }
    return written;
}
