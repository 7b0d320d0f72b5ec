#include "gate/causes.h"

#include <string.h>

/* NULL is not known, and so does not disagree. */
static gboolean agree(const char *one, const char *other)
{
    return !one || !other || one == other;
}

static gboolean in_same_function(const struct gate_site *old, const struct gate_site *new)
{
    return old->place.file == new->place.file && old->place.function == new->place.function;
}

/* The training loop's own code, as against the model, the backward pass or the update. */
static gboolean is_in_loop(const struct gate_site *site)
{
    static const char *const categories[] = {"UNKNOWN", "DATA", "METRICS", NULL};
    return !site->category || g_strv_contains(categories, site->category);
}

static gboolean has_function(const Snapshot *snapshot, const char *function)
{
    for (guint i = 0; i < snapshot->lines->len; i++)
        if (g_array_index(snapshot->lines, struct gate_line, i).place.function == function)
            return TRUE;
    for (guint i = 0; i < snapshot->sites->len; i++)
        if (g_array_index(snapshot->sites, struct gate_site, i).place.function == function)
            return TRUE;
    return FALSE;
}

static gboolean is_called_by(const struct gate_site *site, const char *function)
{
    for (size_t i = 0; i < CALLERS_KEPT; i++)
        if (site->callers[i] == function)
            return TRUE;
    return FALSE;
}

/* Two functions that are nested in a third are not a class. */
static gboolean in_same_class(const char *one, const char *other)
{
    const char *dot = strrchr(one, '.');
    return dot && dot > one && dot[-1] != '>' && strncmp(one, other, (size_t)(dot + 1 - one)) == 0;
}

/* The new site is in the old one's function or class, in its caller, in a new helper of it, or in
 * the function that took its place. */
static gboolean is_near(struct runs runs, const struct gate_site *old, const struct gate_site *new)
{
    const char *was = old->place.function, *is = new->place.function;
    if (was == is || in_same_class(was, is) || is_called_by(old, is))
        return TRUE;
    gboolean is_helper = is_called_by(new, was);
    gboolean is_sibling =
        agree(old->callers[0], new->callers[0]) && agree(old->position.stage, new->position.stage);
    return (is_helper || (is_sibling && !has_function(runs.now, was))) &&
           !has_function(runs.before, is);
}

gboolean is_edited(struct runs runs, const struct gate_site *old, const struct gate_site *new)
{
    (void)runs;
    return old->rule == new->rule &&in_same_function(old, new) &&
           (old->place.code == new->place.code || agree(old->position.stage, new->position.stage));
}

/* A line that moves keeps its text, or else the GPU work that it waits behind. */
gboolean is_moved(struct runs runs, const struct gate_site *old, const struct gate_site *new)
{
    if (old->rule != new->rule || !agree(old->position.stage, new->position.stage) ||
        !(agree(old->category, new->category) || (is_in_loop(old) && is_in_loop(new))))
        return FALSE;
    if (old->place.code == new->place.code)
        return TRUE;
    if (old->position.after && new->position.after)
        return old->position.after == new->position.after;
    return old->operation == new->operation &&is_near(runs, old, new);
}

gboolean shares_stall(struct runs runs, const struct gate_site *old, const struct gate_site *new)
{
    if (!old->is_wait || !new->is_wait)
        return FALSE;
    /* The old one was the first of two, and is gone; or it is now the second. */
    const GArray *lists[] = {runs.before->sites, runs.now->sites};
    const struct gate_site *firsts[] = {old, new}, *seconds[] = {new, old};
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        for (guint i = 0; i < lists[list]->len; i++) {
            const struct gate_site *each = &g_array_index(lists[list], struct gate_site, i);
            if (each->follows && each->follows == firsts[list]->place.code &&
                (each->place.code == seconds[list]->place.code ||
                 (is_edited(runs, each, seconds[list]) &&
                  each->operation == seconds[list]->operation)))
                return TRUE;
        }
    }
    return FALSE;
}

/* A blocking copy that is made non-blocking may still use pageable memory, or need one sync. */
static gboolean is_lesser_form(const struct gate_site *old, const struct gate_site *new)
{
    gboolean was_read = g_str_equal(old->rule, sync_d2h_copy.rule) ||
                        g_str_equal(old->rule, pageable_async_copy.rule);
    if (g_str_equal(new->rule, pageable_async_copy.rule) && !new->is_wait)
        return g_str_equal(old->rule, sync_h2d_copy.rule);
    return was_read && (g_str_equal(new->rule, sync_d2h_copy.rule) ||
                        g_str_equal(new->rule, pageable_async_copy.rule) ||
                        g_strcmp0(new->position.after, AFTER_DOWNLOAD) == 0);
}

/* A fix may take a wait out of the model and into the loop, but never the other way. One that reads
 * a total now and then does so wherever the loop logs. */
gboolean may_remain_of(struct runs runs, const struct gate_site *old, const struct gate_site *new)
{
    if (!(old->rule == new->rule && old->is_wait == new->is_wait) && !is_lesser_form(old, new))
        return FALSE;
    if (in_same_function(old, new))
        return TRUE;
    gboolean is_rarer = old->burden.usual.usual > 0 && new->burden.usual.most == 0;
    return (is_in_loop(new) || agree(old->category, new->category)) &&
           ((is_rarer && is_in_loop(new)) || is_near(runs, old, new));
}
