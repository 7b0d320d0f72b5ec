/* Follows a cause from one run to the next. */
#include <string.h>

#include "gate/matching.h"
#include "rules/rules.h"

/* NULL is not known, and so does not disagree. */
static gboolean agree(const char *one, const char *other)
{
    return !one || !other || one == other;
}

static gboolean in_same_function(const struct gate_site *old, const struct gate_site *now)
{
    return old->place.file == now->place.file && old->place.function == now->place.function;
}

/* The training loop's own code, as against the model, the backward pass or the update. */
static gboolean is_in_loop(const struct gate_site *site)
{
    static const char *const categories[] = {"UNKNOWN", "DATA", "METRICS", NULL};
    return !site->category || g_strv_contains(categories, site->category);
}

static guint lines_in(const Digest *digest, const struct gate_site *site)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(digest->functions, site->place.function));
}

static gboolean is_called_by(const struct gate_site *site, const char *function)
{
    return site->callers[0] == function || site->callers[1] == function ||
           site->callers[2] == function;
}

/* The new site is in the old one's function or class, in its caller, in a new helper of it, or in a
 * new function that took its place. Functions that are nested in another are not a class. */
static gboolean is_near(const struct ledger *ledger, const struct gate_site *old,
                        const struct gate_site *now)
{
    const char *was = old->place.function, *is = now->place.function, *dot = strrchr(was, '.');
    if (was == is || is_called_by(old, is) ||
        (dot && dot > was && dot[-1] != '>' && strncmp(was, is, (size_t)(dot + 1 - was)) == 0))
        return TRUE;
    gboolean is_sibling = (!old->callers[0] || is_called_by(now, old->callers[0]) ||
                           (now->callers[0] && is_called_by(old, now->callers[0]))) &&
                          stages_agree(old->position, now->position);
    return (is_called_by(now, was) || (is_sibling && !lines_in(ledger->now, old))) &&
           !lines_in(ledger->before, now);
}

/* Its line was changed in place. */
gboolean is_edited(const struct ledger *ledger, const struct gate_site *old,
                   const struct gate_site *now)
{
    (void)ledger;
    return old->rule == now->rule && in_same_function(old, now) &&
           (old->place.code == now->place.code || stages_agree(old->position, now->position));
}

/* A line that moves, or whose function or file is renamed, keeps its text or the GPU work that it
 * waits behind. If both change, more must speak for it than one read in each step: a rhythm of its
 * own, or that its whole function was replaced. */
gboolean is_moved(const struct ledger *ledger, const struct gate_site *old,
                  const struct gate_site *now)
{
    if (old->rule != now->rule || !stages_agree(old->position, now->position) ||
        !(agree(old->category, now->category) || (is_in_loop(old) && is_in_loop(now))))
        return FALSE;
    if (old->place.code == now->place.code ||
        (old->position.after && old->position.after == now->position.after))
        return TRUE;
    const struct frequency *was = &old->frequency, *is = &now->frequency;
    gboolean has_rhythm = was->usual.usual != 1 && was->usual.usual == is->usual.usual &&
                          was->outside.most == is->outside.most;
    gboolean is_replaced = lines_in(ledger->before, old) > 1 && !lines_in(ledger->now, old);
    gboolean is_unplaced =
        (!old->position.after || !now->position.after) && old->operation == now->operation;
    return (has_rhythm || is_replaced || is_unplaced) &&
           (was->usual.most > 0) == (is->usual.most > 0) && is_near(ledger, old, now);
}

static gboolean comes_after(const struct ledger *ledger, const GArray *accounts,
                            const struct gate_site *first, const struct gate_site *second)
{
    const Digest *run = accounts == ledger->old ? ledger->before : ledger->now;
    gboolean leads = first->place.code && g_hash_table_contains(run->leaders, first->place.code);
    for (guint i = 0; leads && i < accounts->len; i++) {
        const struct gate_site *each = g_array_index(accounts, struct account, i).site;
        if (each->follows == first->place.code &&
            (each->place.code == second->place.code ||
             (each->operation == second->operation && is_edited(ledger, each, second))))
            return TRUE;
    }
    return FALSE;
}

/* Two waits in a row are one stall: the old one was the first and is gone, or is now the second. */
gboolean shares_stall(const struct ledger *ledger, const struct gate_site *old,
                      const struct gate_site *now)
{
    return old->is_wait && now->counts_stalls &&
           (comes_after(ledger, ledger->old, old, now) ||
            comes_after(ledger, ledger->fresh, now, old));
}

/* A blocking copy that is made non-blocking may still use pageable memory, or need one sync. */
static gboolean is_lesser_form(const struct gate_site *old, const struct gate_site *now)
{
    const struct rule *was = rule_named(old->rule), *is = rule_named(now->rule);
    if (is && is->left_by_fix_of && !now->is_wait)
        return g_str_equal(old->rule, is->left_by_fix_of);
    return old->is_wait && was && was->waits_to_read &&
           ((is && is->waits_to_read) || !g_strcmp0(now->position.after, AFTER_DOWNLOAD));
}

/* Whether a fix of the old one could leave it behind. A fix may take a wait out of the model and
 * into the loop, but not the other way. It may read a total or two now and then, anywhere in the
 * loop. */
gboolean may_remain_of(const struct ledger *ledger, const struct gate_site *old,
                       const struct gate_site *now)
{
    if (!(old->rule == now->rule && old->is_wait == now->is_wait) && !is_lesser_form(old, now))
        return FALSE;
    gboolean is_rarer = old->frequency.usual.usual > 0 && now->frequency.usual.most == 0;
    if (in_same_function(old, now) || is_rarer)
        return in_same_function(old, now) || (is_in_loop(now) && now->frequency.outside.most <= 2);
    return (is_in_loop(now) || agree(old->category, now->category)) && is_near(ledger, old, now);
}
