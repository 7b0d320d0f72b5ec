#include "gate/matching.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH_ACCOUNT(name, accounts)                  \
    for (struct account *name = (void *)(accounts)->data; \
         name && name < (struct account *)(accounts)->data + (accounts)->len; name++)
// NOLINTEND(bugprone-macro-parentheses)

static double growth(const struct figures *from, const struct figures *to, enum counter count)
{
    struct spread was = from->value[count], is = to->value[count];
    gboolean differs =
        was.usual > 0 && is.usual > 0 && spread_compare(was, is, (struct tolerance){0});
    return differs ? is.usual / was.usual : 1;
}

/* A wait for each batch is no worse when a step or an evaluation is cut into more batches. What
 * only the first steps do is set-up, which grows with the model. */
static struct frequency for_new_job(const struct ledger *ledger, struct frequency frequency)
{
    const struct figures *was = digest_rank(ledger->before, ledger->rank);
    const struct figures *is = digest_rank(ledger->now, ledger->rank);
    double passes = growth(was, is, COUNTER_BACKWARD_PASSES);
    double batches = MAX(passes, passes / growth(was, is, COUNTER_INPUT_SIZE));
    if (frequency.outside.last_step <= LEAST_WARM_UP_STEPS)
        batches *= growth(was, is, COUNTER_PARAMETER_TENSORS);
    if (batches > 1)
        frequency.outside.most = (frequency.outside.most + 1) * batches;
    if (passes > 1 && frequency.usual.usual >= was->value[COUNTER_BACKWARD_PASSES].usual)
        frequency.usual =
            (struct spread){frequency.usual.least * passes, frequency.usual.usual * passes,
                            frequency.usual.most * passes};
    return frequency;
}

/* Version 1 knows only steady steps, and counts every wait: so `now` is taken alike. */
static struct frequency as_baseline_counts(const struct ledger *ledger, const struct gate_site *now,
                                           gboolean of_stalls)
{
    const struct finding *own = now->finding;
    if (!ledger->before->is_version_1 || !own || !own->has_steps || own->is_outside_loop)
        return now->frequency;
    double most = of_stalls ? frequency_size(&now->frequency) : G_MAXDOUBLE;
    struct spread count = {MIN(own->count.least, most), MIN(own->count.usual, most),
                           MIN(own->count.most, most)};
    struct frequency frequency = frequency_from_steps(count, own->steps_fired, own->steady_steps);
    frequency.outside.first_step = own->first_step;
    return frequency;
}

enum fit {
    FIT_EQUAL,
    FIT_NO_LARGER, /* in any one step, if it is less in all */
    FIT_ANY,
};

static void pair_up(const struct ledger *ledger, struct account *old, struct account *now,
                    enum fit fit)
{
    const struct frequency *was = &old->site->frequency, scaled = for_new_job(ledger, *was);
    const struct frequency is = as_baseline_counts(ledger, now->site, TRUE);
    const struct frequency all = as_baseline_counts(ledger, now->site, FALSE);
    guint old_steps = ledger->before->steps, steps = ledger->now->steps;
    struct amount rise = frequency_excess(&is, steps, &scaled, old_steps);
    gboolean is_less = frequency_excess(was, old_steps, &is, steps).total > 0;
    gboolean has_fallen = frequency_excess(was, old_steps, &all, steps).total > 0;
    if ((fit == FIT_EQUAL && (rise.total > 0 || has_fallen)) ||
        (fit == FIT_NO_LARGER && has_fallen && frequency_size(&is) > frequency_size(was)))
        return;
    /* What this line no longer does, a line that was split from it may. */
    amount_settle(&old->left, &now->left);
    old->left = is_less ? old->left : (struct amount){0};
    old->has_fallen = has_fallen && rise.total == 0;
    double lost = old->site->counts_stalls ? 0 : old->site->stalls - now->site->stalls;
    if (lost * steps >= 1)
        old->stalls = (struct amount){(double)(guint64)MIN(lost + 0.5, 1e18), lost * steps + 2};
    old->partner = now;
    now->partner = old;
    now->left = rise;
    now->is_known = TRUE;
}

/* With no relation, it pairs those that are the same. Both lists are sorted, so that is quick. */
static void pair_all(const struct ledger *ledger, relation *is_related, enum fit fit)
{
    guint first = 0;
    FOR_EACH_ACCOUNT (now, ledger->fresh) {
        for (guint i = first; !now->partner && i < ledger->old->len; i++) {
            struct account *old = &g_array_index(ledger->old, struct account, i);
            int order = is_related ? 0 : sites_compare(old->site, now->site);
            if (order > 0)
                break;
            first += order < 0;
            if (order == 0 && !old->partner && old->site->is_wait == now->site->is_wait &&
                (!is_related || is_related(ledger, old->site, now->site)))
                pair_up(ledger, old, now, fit);
        }
    }
}

/* Lines that were joined or split, and waits that changed places in one stall. */
static void cover_by_same_cause(const struct ledger *ledger, struct account *now)
{
    FOR_EACH_ACCOUNT (old, ledger->old) {
        const struct gate_site *was = old->site, *is = now->site;
        if (now->left.total == 0 || old->left.total + old->stalls.total == 0 ||
            was->is_wait != is->is_wait)
            continue;
        gboolean fits = old->partner || now->partner ||
                        frequency_size(&is->frequency) <= frequency_size(&was->frequency);
        gboolean is_same = old->left.total > 0 &&
                           (is_edited(ledger, was, is) || (fits && is_moved(ledger, was, is)));
        if (!is_same && !shares_stall(ledger, was, is))
            continue;
        amount_settle(old->left.total > 0 ? &old->left : &old->stalls, &now->left);
        now->is_known |= is_same;
        old->has_fallen &= old->left.total > 2 * frequency_size(&was->frequency);
    }
}

/* It must be less than the fixed ones together: in the run, and in any one step. */
static void cover_as_remainder(const struct ledger *ledger, struct account *now)
{
    g_autoptr(GPtrArray) fixed = g_ptr_array_new();
    double total = 0, size = 0;
    FOR_EACH_ACCOUNT (old, ledger->old) {
        if (!old->has_fallen || !may_remain_of(ledger, old->site, now->site))
            continue;
        g_ptr_array_add(fixed, old);
        size += frequency_size(&old->site->frequency);
        total += MIN(old->left.total, frequency_total(&old->site->frequency, ledger->now->steps));
        total += old->site->is_wait && !now->site->is_wait; /* as many, if they no longer wait */
    }
    if (fixed->len == 0 || (now->left.total > 0 && (now->left.total >= total ||
                                                    frequency_size(&now->site->frequency) > size)))
        return;
    now->is_known = TRUE;
    now->remains_of = ((struct account *)fixed->pdata[0])->site;
    for (guint i = 0; i < fixed->len; i++)
        amount_settle(&((struct account *)fixed->pdata[i])->left, &now->left);
}

void ledger_settle(const struct ledger *ledger)
{
    guint old_steps = ledger->before->steps, steps = ledger->now->steps;
    FOR_EACH_ACCOUNT (old, ledger->old) {
        const struct gate_site *site = old->site;
        old->left = frequency_allowed(&site->frequency, old_steps, steps, G_MAXUINT);
        old->has_fallen = (site->is_cause && site->frequency.outside.steps == 0) ||
                          frequency_allowed(&site->frequency, old_steps, steps, 0).total > 1;
    }
    FOR_EACH_ACCOUNT (now, ledger->fresh) {
        const struct frequency frequency = as_baseline_counts(ledger, now->site, TRUE);
        now->left = frequency_excess(&frequency, steps, &(struct frequency){0}, old_steps);
    }
    pair_all(ledger, NULL, FIT_EQUAL);
    pair_all(ledger, NULL, FIT_ANY);
    pair_all(ledger, is_edited, FIT_EQUAL);
    pair_all(ledger, is_moved, FIT_EQUAL);
    pair_all(ledger, is_edited, FIT_ANY);
    pair_all(ledger, is_moved, FIT_NO_LARGER);
    FOR_EACH_ACCOUNT (now, ledger->fresh)
        if (now->left.total > 0)
            cover_by_same_cause(ledger, now);
    FOR_EACH_ACCOUNT (now, ledger->fresh)
        if (now->left.total > 0 || (!now->is_known && now->site->is_cause))
            cover_as_remainder(ledger, now);
}
