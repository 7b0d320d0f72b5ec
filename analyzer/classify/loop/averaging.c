/* A hand-written average of the weights: after the optimizer's update, one function blends a tensor
 * for each parameter with another, and does nothing else to them. */
#include <string.h>

#include "base/containers.h"
#include "base/text.h"
#include "classify/loop/parts.h"

static const struct renaming averaging = {
    CATEGORY_EMA, .reason = "after each update, it blends a tensor for each parameter"};

enum effect {
    SCALES = 1 << 0,
    ADDS = 1 << 1,
    BLENDS = SCALES | ADDS,
    COPIES = 1 << 2,
    DOES_MORE = 1 << 3,
};

#define FOREACH "_foreach_"

static gboolean works_on_lists(const struct origin *origin)
{
    return g_str_has_prefix(origin->aten_operation, FOREACH);
}

static enum effect effect_of(const struct origin *origin)
{
    const char *name = origin->aten_operation + (works_on_lists(origin) ? strlen(FOREACH) : 0);
    g_autofree char *stem = g_strndup(name, strcspn(name, "_"));
    if (text_has_word("lerp", stem))
        return BLENDS;
    if (text_has_word("mul", stem))
        return SCALES;
    if (text_has_word("add sub", stem))
        return ADDS;
    return text_has_word("copy", stem) ? COPIES : DOES_MORE;
}

/* From an origin of the loop's own code to its launches, up to the next forward pass. */
static GHashTable *count_launches(const struct loop *loop, const struct stretch *stretch)
{
    GHashTable *launches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = stretch->first; i < stretch->end; i++) {
        const struct event *event = loop_event(loop, stretch, i);
        if (!event || event->record.kind != EVENT_LAUNCH)
            continue;
        if (event->origin->category == CATEGORY_FORWARD)
            break;
        if (event->origin->category == CATEGORY_UNKNOWN && event->origin->entry)
            ++*(guint *)table_get_or_add(launches, event->origin, sizeof(guint));
    }
    return launches;
}

static gboolean is_not_for_each_parameter(void *origin, void *launches, void *timeline)
{
    guint64 count = *(guint *)launches;
    return !works_on_lists(origin) &&
           (count < 2 || 2 * count < ((const Timeline *)timeline)->parameters);
}

/* Whether they are in one call of one function. A line may call several. */
static gboolean in_same_call(const struct origin *one, const struct origin *other)
{
    const struct stack *a = one->entry->caller, *b = other->entry->caller;
    return a == b || (a && b && a->caller == b->caller &&
                      g_str_equal(a->frame->function, b->frame->function));
}

static guint effects_of_call(const struct origin *origin, const GList *origins)
{
    guint all = 0;
    for (const GList *at = origins; at; at = at->next)
        if (in_same_call(origin, at->data))
            all |= effect_of(at->data);
    return all;
}

static void find_in_stretch(const struct loop *loop, const struct stretch *stretch)
{
    g_autoptr(GHashTable) launches = count_launches(loop, stretch);
    g_hash_table_foreach_remove(launches, is_not_for_each_parameter, (void *)loop->timeline);
    g_autoptr(GList) origins = g_hash_table_get_keys(launches);
    for (const GList *at = origins; at; at = at->next) {
        const struct origin *origin = at->data;
        if ((effects_of_call(origin, origins) & (BLENDS | DOES_MORE)) == BLENDS)
            loop_add_part(loop, origin->entry, &averaging);
    }
}

void find_averaging(const struct loop *loop)
{
    for (guint i = 0; i < loop->stretches->len; i++)
        if (loop_stretch(loop, i)->follows_update)
            find_in_stretch(loop, loop_stretch(loop, i));
}
