/* Finds the functions behind a figure. */
#include <string.h>

#include "gate/judges.h"

enum {
    CAUSES_SHOWN = 3
};

struct cause {
    const struct gate_function *function;
    double amount;
};

/* A function of the same name stands in if its file was renamed or moved. */
double function_value(const Snapshot *snapshot, const Snapshot *home, const struct place *place,
                      enum measure measure)
{
    const struct gate_function *moved = NULL;
    for (guint i = snapshot ? snapshot->functions->len : 0; i-- > 0;) {
        const struct gate_function *each =
            &g_array_index(snapshot->functions, struct gate_function, i);
        if (each->place.function != place->function)
            continue;
        if (each->place.file == place->file)
            return each->value[measure];
        if (!moved && !snapshot_has_file(home, each->place.file))
            moved = each;
    }
    return moved ? moved->value[measure] : 0;
}

static int largest_first(const void *left, const void *right)
{
    const struct cause *a = left;
    const struct cause *b = right;
    return (a->amount < b->amount) - (a->amount > b->amount);
}

void change_lay_blame(struct change *change, const Snapshot *before, const Snapshot *now,
                      enum measure measure, int direction)
{
    const Snapshot *more = direction > 0 ? now : before, *less = direction > 0 ? before : now;
    g_autoptr(GArray) causes = g_array_new(FALSE, FALSE, sizeof(struct cause));
    for (guint i = 0; i < more->functions->len; i++) {
        const struct gate_function *each = &g_array_index(more->functions, struct gate_function, i);
        if (each->value[measure] == 0)
            continue;
        double was = function_value(less, more, &each->place, measure);
        if (spread_compare(spread_exact(was), spread_exact(each->value[measure]),
                           measures[measure].tolerance) > 0)
            g_array_append_vals(causes, &(struct cause){each, each->value[measure] - was}, 1);
    }
    g_array_sort(causes, largest_first);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(causes->len, CAUSES_SHOWN); i++) {
        const struct cause *cause = &g_array_index(causes, struct cause, i);
        const struct place *place = &cause->function->place;
        const struct origin *busiest = cause->function->busiest[measure];
        g_string_append_printf(
            text, "%s%s%s in %s (%s)", i ? ", " : "",
            !before         ? ""
            : direction > 0 ? "+"
                            : "-",
            gate_spread_text(measures[measure].unit, spread_exact(cause->amount)), place->function,
            place->file);
        if (i == 0)
            change->place = busiest ? place_at(busiest->location, busiest) : *place;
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
    const GArray *lists[] = {snapshot->sites, snapshot->functions};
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
