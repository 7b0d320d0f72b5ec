/* state_dict() only lists a model's tensors, to save them, average them or measure them. It has
 * returned by the time that they are used, so only what else its line does shows which. */
#include <string.h>

#include "base/text.h"
#include "classify/loop/parts.h"

static const struct frame *line_of(const struct origin *origin)
{
    return origin->user ? origin->user : origin->location;
}

static gboolean computes(const struct event *event)
{
    const char *operation = event->origin->aten_operation;
    /* An average that is kept on the CPU launches nothing. */
    return text_has_word("item _local_scalar_dense mul mul_ lerp lerp_", operation) ||
           (event->record.kind == EVENT_LAUNCH && operation[0] &&
            !text_has_word("copy_ _to_copy to clone contiguous", operation));
}

GHashTable *find_saving_lines(const Timeline *timeline)
{
    GHashTable *lines = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->record.kind == EVENT_COPY_D2H)
            g_hash_table_add(lines, (void *)line_of(event->origin));
    }
    for (guint i = 0; i < timeline->events->len && g_hash_table_size(lines) > 0; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (g_hash_table_contains(lines, line_of(event->origin)) && computes(event))
            g_hash_table_remove(lines, line_of(event->origin));
    }
    return lines;
}

gboolean loop_saves_state(const struct loop *loop, const struct origin *origin)
{
    const char *text = origin->user ? origin->user->source : NULL;
    return text && strstr(text, ".state_dict()") &&
           g_hash_table_contains(loop->saving_lines, line_of(origin));
}

gboolean loop_only_lists_state(const struct loop *loop, const struct origin *origin,
                               const struct category_rule *rule)
{
    return rule->is_built_in && g_strcmp0(rule->pattern, "state_dict") == 0 &&
           !g_hash_table_contains(loop->saving_lines, line_of(origin));
}
