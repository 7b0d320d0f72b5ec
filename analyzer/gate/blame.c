/* Finds the lines behind a figure. */
#include <string.h>

#include "gate/judges.h"

enum {
    CAUSES_SHOWN = 3
};

/* A function whose part rose, and its line that rose most. */
struct cause {
    const struct gate_line *line;
    double amount;
};

/* In a snapshot that may be NULL. A line is known by its text, wherever it has moved. */
static double value_at(const Snapshot *snapshot, const struct place *place, enum counter count,
                       gboolean of_function)
{
    double here = 0, anywhere = 0;
    for (guint i = 0; snapshot && i < snapshot->lines->len; i++) {
        const struct gate_line *each = &g_array_index(snapshot->lines, struct gate_line, i);
        gboolean is_line = each->place.code && each->place.code == place->code;
        anywhere += is_line ? each->value[count] : 0;
        if (each->place.function == place->function && (of_function || is_line))
            here += each->value[count];
    }
    return of_function || here > 0 ? here : anywhere;
}

/* Of the function whose lines begin at `*index`, which it moves past them. An edited line looks new
 * and so does a renamed function, but not both at once: the lesser rise is the true one. */
static struct cause rise_of_function(const Snapshot *more, const Snapshot *less, enum counter count,
                                     guint *index)
{
    const struct gate_line *lines = (const void *)more->lines->data, *first = &lines[*index];
    struct cause cause = {first, 0};
    double most = 0, sum = 0;
    for (; *index < more->lines->len && lines[*index].place.function == first->place.function &&
           lines[*index].place.file == first->place.file;
         ++*index) {
        const struct gate_line *line = &lines[*index];
        double rise = line->value[count] > 0
                          ? line->value[count] - value_at(less, &line->place, count, FALSE)
                          : 0;
        cause = (struct cause){rise > most ? line : cause.line, cause.amount + MAX(rise, 0)};
        most = MAX(most, rise);
        sum += line->value[count];
    }
    if (cause.amount > 0)
        cause.amount = MIN(cause.amount, sum - value_at(less, &first->place, count, TRUE));
    return cause;
}

static int largest_first(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;
    return (a->amount < b->amount) - (a->amount > b->amount);
}

void change_lay_blame(struct change *change, const Snapshot *before, const Snapshot *now,
                      enum counter count, int direction)
{
    const Snapshot *more = direction > 0 ? now : before, *less = direction > 0 ? before : now;
    const char *sign = !before ? "" : direction > 0 ? "+" : "-";
    g_autoptr(GArray) causes = g_array_new(FALSE, FALSE, sizeof(struct cause));
    count = count == COUNTER_STEADY_PEAK_BYTES ? COUNTER_PEAK_BYTES
            : count == COUNTER_HOST_ALLOCS     ? COUNTER_HOOK_ALLOCS
                                               : count;
    /* A baseline rounds the parts that are means. */
    double least = (change->after_value - change->before_value) * direction / 20;
    for (guint index = 0; direction && index < more->lines->len;) {
        struct cause cause = rise_of_function(more, less, count, &index);
        if (cause.amount > MAX(least, 0))
            g_array_append_val(causes, cause);
    }
    g_array_sort(causes, largest_first);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(causes->len, CAUSES_SHOWN); i++) {
        const struct cause *cause = &g_array_index(causes, struct cause, i);
        const struct place *place = &cause->line->place;
        g_string_append_printf(
            text, "%s%s%s in %s (%s)", i ? ", " : "", sign,
            gate_spread_text(count_table[count].unit, spread_exact(cause->amount)), place->function,
            place->file);
        change->place = i == 0 ? *place : change->place;
    }
    if (causes->len > CAUSES_SHOWN)
        g_string_append_printf(text, " and %u more", causes->len - CAUSES_SHOWN);
    change->causes = causes->len ? g_intern_string(text->str) : NULL;
}

const struct gate_calls *calls_named(const Snapshot *snapshot, const char *name)
{
    for (guint i = 0; i < snapshot->calls->len; i++) {
        const struct gate_calls *calls = &g_array_index(snapshot->calls, struct gate_calls, i);
        if (g_ascii_strcasecmp(calls->name, name) == 0)
            return calls;
    }
    return NULL;
}

void change_find_function(struct change *change, const Snapshot *snapshot, const char *name)
{
    const char *colon = strrchr(name, ':');
    g_autofree char *method = g_strconcat(".", colon ? colon + 1 : name, NULL);
    const GArray *lists[] = {snapshot->sites, snapshot->lines};
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        guint size = g_array_get_element_size((GArray *)lists[list]);
        for (guint i = 0; i < lists[list]->len && !change->place.file; i++) {
            const struct place *place = (const void *)(lists[list]->data + (gsize)i * size);
            if (strcmp(place->function, method + 1) == 0 ||
                g_str_has_suffix(place->function, method))
                change->place = *place;
        }
    }
}
