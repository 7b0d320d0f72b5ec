/* Whether a new site is an old one that was edited, moved or partly fixed. */
#include <string.h>

#include "gate/matching.h"
#include "rules/rules.h"

/* NULL stands for an unknown value, which agrees with any other. */
static gboolean agree(const char *one, const char *other)
{
    return !one || !other || one == other;
}

/* The training loop's own code, as against the model, the backward pass or the update. */
static gboolean is_in_loop(const struct gate_site *site)
{
    static const char *const categories[] = {"UNKNOWN", "DATA", "METRICS", NULL};
    return !site->category || g_strv_contains(categories, site->category);
}

/* How many lines of the site's function do any work in a run. 0 if the run lacks the function. */
static guint lines_in(const struct run_index *run, const struct gate_site *site)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(run->lines_by_function, site->place.function));
}

static gboolean is_called_by(const struct gate_site *site, const char *function)
{
    for (guint i = 0; i < CALLERS_KEPT; i++)
        if (site->callers[i] == function)
            return TRUE;
    return FALSE;
}

/* The names are qualified. Those of nested functions, as in "f.<locals>.g", have no class. */
static gboolean in_same_class(const char *function, const char *other)
{
    const char *dot = strrchr(function, '.');
    return dot && dot > function && dot[-1] != '>' &&
           strncmp(function, other, (size_t)(dot + 1 - function)) == 0;
}

/* Whether the new site is in the old one's function, class or caller, in a new helper of that
 * function, or in a new function that replaced it. */
static gboolean is_near(const Matching *matching, const struct gate_site *old,
                        const struct gate_site *now)
{
    const char *was = old->place.function, *is = now->place.function;
    if (was == is || is_called_by(old, is) || in_same_class(was, is))
        return TRUE;
    gboolean is_new_function = lines_in(&matching->before_index, now) == 0;
    gboolean shares_caller = !old->callers[0] || is_called_by(now, old->callers[0]) ||
                             (now->callers[0] && is_called_by(old, now->callers[0]));
    gboolean replaces_old = shares_caller && stages_agree(old->position, now->position) &&
                            lines_in(&matching->now_index, old) == 0;
    return is_new_function && (is_called_by(now, was) || replaces_old);
}

/* Inductor names a function without its class. */
static gboolean is_same_line_in_short(const struct place *qualified, const struct place *plain)
{
    const char *dot = strrchr(qualified->function, '.');
    return qualified->file == plain->file && qualified->code && qualified->code == plain->code &&
           dot && g_str_equal(dot + 1, plain->function);
}

/* Such a site is that cause wherever it is, and is never another. */
static gboolean has_subject(const struct gate_site *old, const struct gate_site *now)
{
    return old->subject || now->subject;
}

/* The site stayed in its function, and kept either its text or its stage of the step. */
gboolean is_edited(const Matching *matching, const struct gate_site *old,
                   const struct gate_site *now)
{
    (void)matching;
    if (old->rule != now->rule || old->kind != now->kind)
        return FALSE;
    if (has_subject(old, now))
        return old->subject == now->subject;
    if (is_same_line_in_short(&old->place, &now->place) ||
        is_same_line_in_short(&now->place, &old->place))
        return TRUE;
    return in_same_function(&old->place, &now->place) &&
           (old->place.code == now->place.code || stages_agree(old->position, now->position));
}

/* A site whose line is not known may be any other of its category. Code of the loop itself becomes
 * FORWARD when it is compiled. */
static gboolean may_stand_for(const struct gate_site *site, const struct gate_site *other)
{
    return site->is_inexact && (agree(site->category, other->category) ||
                                (g_str_equal(site->category, "FORWARD") && is_in_loop(other)));
}

/* The site's line moved, or its function or file was renamed. A refactoring changes names and text,
 * but seldom a line's place in the step's GPU work. So a moved line should keep its text, or the
 * GPU operation that it waits behind.
 *
 * If it keeps neither, it must be near the old site, and there must be another sign: both have the
 * same count and it is not the common one of once a step, the old function is gone, or the
 * operation is the same and the GPU work before it is not known. */
gboolean is_moved(const Matching *matching, const struct gate_site *old,
                  const struct gate_site *now)
{
    if (has_subject(old, now) || old->kind != now->kind)
        return FALSE;
    /* What it computes identifies it better than its text. A site has only one partner, so one more
     * of its kind is still new. */
    if (now->kind)
        return old->rule == now->rule;
    if (old->rule == now->rule && (may_stand_for(old, now) || may_stand_for(now, old)))
        return TRUE;
    if (old->rule != now->rule || !stages_agree(old->position, now->position) ||
        !(agree(old->category, now->category) || (is_in_loop(old) && is_in_loop(now))))
        return FALSE;
    if (old->place.code == now->place.code ||
        (old->position.after && old->position.after == now->position.after))
        return TRUE;
    const struct frequency *was = &old->frequency, *is = &now->frequency;
    gboolean has_same_odd_count = was->usual.usual != 1 && was->usual.usual == is->usual.usual &&
                                  was->outside.most == is->outside.most;
    gboolean is_function_gone =
        lines_in(&matching->before_index, old) > 1 && lines_in(&matching->now_index, old) == 0;
    gboolean only_operation_is_known =
        (!old->position.after || !now->position.after) && old->operation == now->operation;
    return (has_same_odd_count || is_function_gone || only_operation_is_known) &&
           (was->usual.most > 0) == (is->usual.most > 0) && is_near(matching, old, now);
}

/* Whether, in one run, the line of `second` waits straight after `first`. `second` is a site of the
 * other run. */
static gboolean waits_straight_after(const Matching *matching, const struct run_index *run,
                                     const GArray *sites, const struct gate_site *first,
                                     const struct gate_site *second)
{
    if (!first->place.code || !g_hash_table_contains(run->followed_codes, first->place.code))
        return FALSE;
    for (guint i = 0; i < sites->len; i++) {
        const struct gate_site *each = g_array_index(sites, struct site_match, i).site;
        if (each->follows == first->place.code &&
            (each->place.code == second->place.code ||
             (each->operation == second->operation && is_edited(matching, each, second))))
            return TRUE;
    }
    return FALSE;
}

/* Of two waits in a row, only the first stalls. So the stall passes from the old site to the new
 * one if the old one came just before it and is gone, or if the new one now comes just before the
 * old. */
gboolean shares_stall(const Matching *matching, const struct gate_site *old,
                      const struct gate_site *now)
{
    return old->is_wait && now->counts_stalls &&
           (waits_straight_after(matching, &matching->before_index, matching->old_sites, old,
                                 now) ||
            waits_straight_after(matching, &matching->now_index, matching->new_sites, now, old));
}

/* Whether the new site's rule is what half a fix of the old one's leaves. A blocking copy that is
 * made non-blocking may still use pageable memory, or need one sync after it. */
static gboolean is_lesser_form(const struct gate_site *old, const struct gate_site *now)
{
    const struct rule *was = rule_named(old->rule), *is = rule_named(now->rule);
    if (is && is->left_by_fix_of && !now->is_wait)
        return g_str_equal(old->rule, is->left_by_fix_of);
    return old->is_wait && was && was->waits_to_read &&
           ((is && is->waits_to_read) || !g_strcmp0(now->position.after, AFTER_DOWNLOAD));
}

/* Whether a fix of the old site could have left the new one behind. A fix may move a wait from the
 * model into the training loop, but not the other way. It may also replace a read in every step
 * with one or two occasional reads of a total, anywhere in the loop. */
gboolean may_remain_of(const Matching *matching, const struct gate_site *old,
                       const struct gate_site *now)
{
    if (old->kind || now->kind)
        return FALSE;
    if (has_subject(old, now))
        return old->subject == now->subject && is_lesser_form(old, now);
    if (!(old->rule == now->rule && old->is_wait == now->is_wait) && !is_lesser_form(old, now))
        return FALSE;
    if (in_same_function(&old->place, &now->place))
        return TRUE;
    gboolean became_occasional = old->frequency.usual.usual > 0 && now->frequency.usual.most == 0;
    if (became_occasional)
        return is_in_loop(now) && now->frequency.outside.most <= 2;
    return (is_in_loop(now) || agree(old->category, now->category)) && is_near(matching, old, now);
}
