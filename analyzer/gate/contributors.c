/* Finds the lines behind a figure. */
#include <string.h>

#include "base/text.h"
#include "gate/judges.h"

enum {
    CAUSES_SHOWN = 3
};

void change_lay_blame(struct change *change, const Digest *before, const Digest *now,
                      enum counter count)
{
    double rise = change->after_value - change->before_value;
    const char *sign = rise > 0 ? "+" : "-";
    const GArray *old = before ? before->lines : NULL;
    gboolean is_outside_model = count == COUNTER_LOOPED_LAUNCHES;
    count = count == COUNTER_HOST_ALLOCS ? COUNTER_HOOK_ALLOCS : count_whole(count);
    g_autoptr(GArray) rises = before && rise < 0 ? line_table_rises(now->lines, old, count)
                                                 : line_table_rises(old, now->lines, count);
    for (guint i = 0, shown = 0; i < rises->len && shown < CAUSES_SHOWN; i++) {
        const struct line_counts *line = &g_array_index(rises, struct line_counts, i);
        double part = line->value[count] / ABS(rise);
        const struct place *place = &line->place;
        /* A peak that moves to another moment finds other tensors live there. */
        if ((before && (part < 0.02 || (count == COUNTER_PEAK_BYTES && part > 2))) ||
            (is_outside_model && place->origin && origin_is_in_model(place->origin)))
            continue;
        /* What the backward pass does follows from a line of the forward pass. */
        const struct origin *chosen = change->place.origin;
        if (!shown || (chosen && chosen->category == CATEGORY_BACKWARD && part > 0.1))
            change->place = *place;
        const char *amount = spread_text(count_table[count].unit, spread_exact(line->value[count]));
        const char *file = place->file[0] ? text_intern(" (%s)", place->file) : "";
        const char *cause =
            text_intern("%s%s in %s%s", before ? sign : "", amount, place->function, file);
        change->causes = shown++ ? text_intern("%s, %s", change->causes, cause) : cause;
    }
}

void change_find_function(struct change *change, const Digest *digest, const char *name)
{
    const char *colon = strrchr(name, ':');
    g_autofree char *method = g_strconcat(".", colon ? colon + 1 : name, NULL);
    const GArray *lists[] = {digest->sites, digest->lines};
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
