#include "gate/ledger.h"

enum {
    /* So few are taken to be spread over the run, whatever its length, as evaluations may be. */
    FEW_STEPS = 5,
};

#define DATA_SLACK 1.1 /* an evaluation's count may follow its data */
#define LENGTH_SLACK 1.25

/* In how many steps, outside the usual one, a run of `other` steps would have it. */
static double steps_expected(const struct burden *burden, guint steps, guint other)
{
    double first = burden->outside.first_step, last = burden->outside.last_step;
    double period = burden->outside.steps > 1 ? (last - first) / (burden->outside.steps - 1)
                                              : MAX(first - 1, steps + 1 - first);
    gboolean goes_on = last + 2 * period > steps + 1;
    double end = goes_on ? other + 1 : MIN(last, other + 1);
    return first > end || burden->outside.steps == 0 ? 0 : 1 + (end - first) / MAX(period, 1);
}

/* The most that a run of `other` steps may have, if it has it in `seen` steps outside the usual
 * one. One step more may be only where that run ended. */
static struct amount allowed(const struct burden *burden, guint steps, guint other, guint seen)
{
    guint own = burden->outside.steps, least = own, most = own + (own > 1);
    if (steps != other && own > 0) {
        double expected = steps_expected(burden, steps, other);
        least = (guint)MIN(expected, own);
        most = MAX((guint)MIN(expected * LENGTH_SLACK + 1, other + 1), MIN(own, FEW_STEPS));
    }
    double each = (double)(guint64)(burden->outside.most * DATA_SLACK);
    /* What is in most steps may be in all of them in another run. */
    return (struct amount){burden->usual.most + (2 * own > steps + 1 ? burden->outside.most : 0),
                           burden->usual.most * (other + 1) + each * CLAMP(seen, least, most)};
}

static gboolean is_unreached(const struct burden *burden, guint steps, guint other)
{
    return burden->outside.first_step > other + 1 && burden->outside.first_step <= steps;
}

static struct amount needed(const struct burden *burden, guint steps, guint other)
{
    double outside = is_unreached(burden, steps, other) ? 0 : burden->outside.total;
    return (struct amount){burden->usual.usual, burden->usual.usual * steps + outside};
}

/* What `high`, in a run of `steps`, has that `low` does not explain. */
static struct amount excess(const struct burden *high, guint steps, const struct burden *low,
                            guint low_steps)
{
    struct amount need = needed(high, steps, low_steps);
    struct amount cover = allowed(low, low_steps, steps, high->outside.steps);
    if (low->usual.usual > 0 && spread_compare(low->usual, high->usual, (struct tolerance){0}) > 0)
        cover.usual = low->usual.usual;
    double usual = MAX(need.usual - cover.usual, 0);
    return (struct amount){usual, MAX(need.total - cover.total, usual * steps)};
}

static double growth(const struct figures *from, const struct figures *to, enum counter count)
{
    double was = from->value[count].usual;
    return was > 0 && spread_compare(from->value[count], to->value[count], (struct tolerance){0})
               ? to->value[count].usual / was
               : 1;
}

/* A wait for each batch is no worse when a step or an evaluation is cut into more batches. What
 * only the first steps do is set-up, which grows with the model. */
static struct burden for_new_job(struct runs runs, guint rank, struct burden burden)
{
    const struct figures *was = snapshot_rank(runs.before, rank),
                         *is = snapshot_rank(runs.now, rank);
    double passes = growth(was, is, COUNTER_BACKWARD_PASSES);
    double batches = MAX(passes, passes / MAX(growth(was, is, COUNTER_INPUT_SIZE), 1e-9));
    if (burden.outside.last_step <= LEAST_WARM_UP_STEPS)
        batches *= growth(was, is, COUNTER_PARAMETER_TENSORS);
    if (batches > 1)
        burden.outside.most = (burden.outside.most + 1) * batches;
    if (passes > 1 && burden.usual.usual >= was->value[COUNTER_BACKWARD_PASSES].usual)
        burden.usual = (struct spread){burden.usual.least * passes, burden.usual.usual * passes,
                                       burden.usual.most * passes};
    return burden;
}

struct ledger {
    struct runs runs;
    guint rank;
    GArray *old, *new;
};

static struct account *account_at(GArray *accounts, guint index)
{
    return &g_array_index(accounts, struct account, index);
}

static gboolean is_some(struct amount amount)
{
    return amount.usual > 0 || amount.total > 0;
}

enum fit {
    FIT_EQUAL,
    FIT_NO_LARGER,
    FIT_ANY,
};

static double size_of(const struct gate_site *site)
{
    return site->burden.usual.most + site->burden.outside.most;
}

static gboolean pair_up(const struct ledger *ledger, struct account *old, struct account *new,
                        enum fit fit)
{
    const struct burden *was = &old->site->burden, *is = &new->site->burden;
    struct burden scaled = for_new_job(ledger->runs, ledger->rank, *was);
    guint old_steps = ledger->runs.before->steps, steps = ledger->runs.now->steps;
    struct amount rise = excess(is, steps, &scaled, old_steps);
    gboolean has_fallen = is_some(excess(was, old_steps, is, steps));
    if ((fit == FIT_EQUAL && (is_some(rise) || has_fallen)) ||
        (fit == FIT_NO_LARGER && has_fallen && size_of(new->site) > size_of(old->site)))
        return FALSE;
    /* What one line no longer does, a line that was split from it may. */
    old->left = (struct amount){MAX(old->left.usual - new->left.usual, 0),
                                MAX(old->left.total - new->left.total, 0)};
    old->left = has_fallen ? old->left : (struct amount){0};
    old->has_fallen = has_fallen && !is_some(rise);
    old->partner = new;
    new->partner = old;
    new->left = rise;
    new->is_known = old->site->is_cause || !new->site->is_cause || old->site->is_wait;
    return TRUE;
}

static void pair_identical(const struct ledger *ledger, enum fit fit)
{
    for (guint i = 0, first = 0; i < ledger->new->len; i++) {
        struct account *new = account_at(ledger->new, i);
        for (guint j = first; !new->partner &&j < ledger->old->len; j++) {
            struct account *old = account_at(ledger->old, j);
            int order = sites_compare(old->site, new->site);
            if (order > 0)
                break;
            if (order < 0)
                first = j + 1;
            else if (!old->partner && old->site->is_wait == new->site->is_wait)
                pair_up(ledger, old, new, fit);
        }
    }
}

static void pair_related(const struct ledger *ledger, relation *is_related, enum fit fit)
{
    for (guint i = 0; i < ledger->new->len; i++) {
        struct account *new = account_at(ledger->new, i);
        for (guint j = 0; !new->partner &&j < ledger->old->len; j++) {
            struct account *old = account_at(ledger->old, j);
            if (!old->partner && old->site->is_wait == new->site->is_wait &&is_related(
                                                           ledger->runs, old->site, new->site))
                pair_up(ledger, old, new, fit);
        }
    }
}

static void cover(struct account *old, struct account *new)
{
    double usual = MIN(old->left.usual, new->left.usual);
    double total = MIN(old->left.total, new->left.total);
    old->left = (struct amount){old->left.usual - usual, old->left.total - total};
    new->left = (struct amount){new->left.usual - usual, new->left.total - total};
}

/* Lines that were joined or split, and waits that changed places in one stall. */
static void cover_by_same_cause(const struct ledger *ledger, struct account *new)
{
    for (guint i = 0; is_some(new->left) && i < ledger->old->len; i++) {
        struct account *old = account_at(ledger->old, i);
        if (!is_some(old->left) || old->site->is_wait != new->site->is_wait)
            continue;
        gboolean is_same =
            is_edited(ledger->runs, old->site, new->site) ||
            (is_moved(ledger->runs, old->site, new->site) &&
             (old->partner || new->partner || size_of(new->site) <= size_of(old->site)));
        if (!is_same && !shares_stall(ledger->runs, old->site, new->site))
            continue;
        cover(old, new);
        new->is_known |= is_same;
        old->has_fallen &= old->left.usual > 0 || old->left.total > size_of(old->site);
    }
}

/* It must be less than the fixed ones together: in the run, and in any one step. */
static void cover_as_remainder(const struct ledger *ledger, struct account *new)
{
    g_autoptr(GPtrArray) fixed = g_ptr_array_new();
    double total = 0, size = 0;
    for (guint i = 0; i < ledger->old->len; i++) {
        struct account *old = account_at(ledger->old, i);
        if (!old->has_fallen || !may_remain_of(ledger->runs, old->site, new->site))
            continue;
        g_ptr_array_add(fixed, old);
        total += MIN(old->left.total, burden_total(&old->site->burden, ledger->runs.now->steps));
        size += size_of(old->site);
        if (old->site->is_wait && !new->site->is_wait)
            new->left = (struct amount){0};
    }
    if (fixed->len == 0 ||
        (is_some(new->left) && (new->left.total >= total || size_of(new->site) > size)))
        return;
    new->is_known = TRUE;
    new->remains_of = ((struct account *)fixed->pdata[0])->site;
    for (guint i = 0; i < fixed->len; i++)
        cover(fixed->pdata[i], new);
}

static void open_accounts(const struct ledger *ledger)
{
    guint old_steps = ledger->runs.before->steps, steps = ledger->runs.now->steps;
    for (guint i = 0; i < ledger->old->len; i++) {
        struct account *old = account_at(ledger->old, i);
        const struct burden *burden = &old->site->burden;
        old->left = allowed(burden, old_steps, steps, G_MAXUINT);
        old->has_fallen = burden->outside.steps == 0
                              ? burden->usual.most > 0 || old->site->is_cause
                              : allowed(burden, old_steps, steps, 0).total > 1;
    }
    for (guint i = 0; i < ledger->new->len; i++) {
        struct account *new = account_at(ledger->new, i);
        new->left = needed(&new->site->burden, steps, old_steps);
        new->is_unreached = is_unreached(&new->site->burden, steps, old_steps);
    }
}

void ledger_settle(struct runs runs, guint rank, GArray *old, GArray *new)
{
    const struct ledger ledger = {runs, rank, old, new};
    open_accounts(&ledger);
    pair_identical(&ledger, FIT_EQUAL);
    pair_identical(&ledger, FIT_ANY);
    pair_related(&ledger, is_edited, FIT_EQUAL);
    pair_related(&ledger, is_moved, FIT_EQUAL);
    pair_related(&ledger, is_edited, FIT_ANY);
    pair_related(&ledger, is_moved, FIT_NO_LARGER);
    for (guint i = 0; i < new->len; i++)
        cover_by_same_cause(&ledger, account_at(new, i));
    for (guint i = 0; i < new->len; i++) {
        struct account *each = account_at(new, i);
        if (is_some(each->left) || (!each->is_known && each->site->is_cause))
            cover_as_remainder(&ledger, each);
    }
}
