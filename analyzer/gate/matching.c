#include "gate/matching.h"

#include "base/text.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH_MATCH(name, matches)                       \
    for (struct site_match *name = (void *)(matches)->data; \
         name && name < (struct site_match *)(matches)->data + (matches)->len; name++)
// NOLINTEND(bugprone-macro-parentheses)

/* The factor by which a count changed, or 1 if it did not clearly change. */
static double growth(const struct figures *from, const struct figures *to, enum counter count)
{
    struct spread was = from->value[count], is = to->value[count];
    gboolean differs =
        was.usual > 0 && is.usual > 0 && spread_compare(was, is, (struct tolerance){0});
    return differs ? is.usual / was.usual : 1;
}

/* How often an old site would fire in the new job. A wait for each batch may grow when a step or an
 * evaluation is cut into more batches. What only the first steps do is set-up, which may grow with
 * the model. Nothing else is scaled: a wait for each layer of a deeper model, or for each batch of
 * a larger validation set, is more stalls. */
static struct frequency scale_to_new_job(const Matching *matching, struct frequency frequency)
{
    const struct figures *was = digest_rank(matching->before, matching->rank);
    const struct figures *is = digest_rank(matching->now, matching->rank);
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

/* A new site's frequency, measured as the baseline measures its own. Version 1 covers only steady
 * steps, and counts every wait whether it stalls or not. With `only_stalls`, waits beyond the
 * site's stalls are left out even then. */
static struct frequency comparable_frequency(const Matching *matching, const struct gate_site *now,
                                             gboolean only_stalls)
{
    const struct finding *finding = now->finding;
    if (!matching->before->is_version_1 || !finding || !finding->has_steps ||
        finding->is_outside_loop)
        return now->frequency;
    double most = only_stalls ? frequency_most_in_a_step(&now->frequency) : G_MAXDOUBLE;
    struct spread count = {MIN(finding->count.least, most), MIN(finding->count.usual, most),
                           MIN(finding->count.most, most)};
    struct frequency frequency =
        frequency_from_steps(count, finding->steps_fired, finding->steady_steps);
    frequency.outside.first_step = finding->first_step;
    return frequency;
}

/* What a pair requires of the two sites' frequencies. */
enum fit {
    FIT_EQUAL,
    FIT_NO_LARGER, /* if the new site has less in the whole run, it has no more in any one step */
    FIT_ANY,
};

static void pair_if_fit(const Matching *matching, struct site_match *old, struct site_match *now,
                        enum fit fit)
{
    const struct frequency *was = &old->site->frequency, scaled = scale_to_new_job(matching, *was);
    const struct frequency is = comparable_frequency(matching, now->site, TRUE);
    const struct frequency all_waits = comparable_frequency(matching, now->site, FALSE);
    guint old_steps = matching->before->steps, steps = matching->now->steps;
    struct amount rise = frequency_excess(&is, steps, &scaled, old_steps);
    gboolean is_less = frequency_excess(was, old_steps, &is, steps).total > 0;
    gboolean has_fallen = frequency_excess(was, old_steps, &all_waits, steps).total > 0;
    if ((fit == FIT_EQUAL && (rise.total > 0 || has_fallen)) ||
        (fit == FIT_NO_LARGER && has_fallen &&
         frequency_most_in_a_step(&is) > frequency_most_in_a_step(was)))
        return;
    /* If the line does less than before, the rest may explain a line that was split from it. */
    amount_cancel(&old->unmatched, &now->unmatched);
    if (!is_less)
        old->unmatched = (struct amount){0};
    old->has_fallen = has_fallen && rise.total == 0;
    double lost = old->site->counts_stalls ? 0 : old->site->stalls - now->site->stalls;
    if (lost * steps >= 1)
        old->lost_stalls = (struct amount){.usual = (double)(guint64)MIN(lost + 0.5, 1e18),
                                           .total = lost * steps + 2};
    old->partner = now;
    now->partner = old;
    now->unmatched = rise;
    now->has_old_cause = TRUE;
}

static gboolean can_pair(const struct site_match *old, const struct site_match *now)
{
    return !old->partner && old->site->is_wait == now->site->is_wait;
}

/* Both lists are sorted, so one pass over them finds the equal sites. */
static void pair_identical(const Matching *matching, enum fit fit)
{
    guint first = 0;
    FOR_EACH_MATCH (now, matching->new_sites) {
        for (guint i = first; !now->partner && i < matching->old_sites->len; i++) {
            struct site_match *old = &g_array_index(matching->old_sites, struct site_match, i);
            int order = sites_compare(old->site, now->site);
            if (order > 0)
                break;
            if (order < 0)
                first++;
            else if (can_pair(old, now))
                pair_if_fit(matching, old, now, fit);
        }
    }
}

static void pair_related(const Matching *matching, relation *is_related, enum fit fit)
{
    FOR_EACH_MATCH (now, matching->new_sites) {
        FOR_EACH_MATCH (old, matching->old_sites) {
            if (now->partner)
                break;
            if (can_pair(old, now) && is_related(matching, old->site, now->site))
                pair_if_fit(matching, old, now, fit);
        }
    }
}

/* Explains more of a new site by what old ones have to spare. That covers lines that were joined or
 * split, and waits that changed places within one stall. */
static void explain_by_same_cause(const Matching *matching, struct site_match *now)
{
    FOR_EACH_MATCH (old, matching->old_sites) {
        const struct gate_site *was = old->site, *is = now->site;
        if (now->unmatched.total == 0 || old->unmatched.total + old->lost_stalls.total == 0 ||
            was->is_wait != is->is_wait)
            continue;
        gboolean fits =
            old->partner || now->partner ||
            frequency_most_in_a_step(&is->frequency) <= frequency_most_in_a_step(&was->frequency);
        gboolean is_same = old->unmatched.total > 0 &&
                           (is_edited(matching, was, is) || (fits && is_moved(matching, was, is)));
        if (!is_same && !shares_stall(matching, was, is))
            continue;
        amount_cancel(old->unmatched.total > 0 ? &old->unmatched : &old->lost_stalls,
                      &now->unmatched);
        if (is_same)
            now->has_old_cause = TRUE;
        /* The old site is no improvement if nearly all of it turned up elsewhere. */
        if (old->unmatched.total <= 2 * frequency_most_in_a_step(&was->frequency))
            old->has_fallen = FALSE;
    }
}

/* Explains a new site as what a fix of old ones left behind. It must be smaller than they were
 * together, both in the whole run and in any one step. */
static void explain_as_rest_of_fix(const Matching *matching, struct site_match *now)
{
    g_autoptr(GPtrArray) fixed = g_ptr_array_new();
    double total = 0, size = 0;
    FOR_EACH_MATCH (old, matching->old_sites) {
        if (!old->has_fallen || !may_remain_of(matching, old->site, now->site))
            continue;
        g_ptr_array_add(fixed, old);
        size += frequency_most_in_a_step(&old->site->frequency);
        total +=
            MIN(old->unmatched.total, frequency_total(&old->site->frequency, matching->now->steps));
        /* Calls that no longer wait may be just as many as before. */
        if (old->site->is_wait && !now->site->is_wait)
            total += 1;
    }
    gboolean is_too_large =
        now->unmatched.total > 0 &&
        (now->unmatched.total >= total || frequency_most_in_a_step(&now->site->frequency) > size);
    if (fixed->len == 0 || is_too_large)
        return;
    now->has_old_cause = TRUE;
    now->remains_of = ((struct site_match *)fixed->pdata[0])->site;
    for (guint i = 0; i < fixed->len; i++)
        amount_cancel(&((struct site_match *)fixed->pdata[i])->unmatched, &now->unmatched);
}

static void list_sites(GArray *matches, const Digest *digest, int rank)
{
    g_array_set_size(matches, 0);
    for (guint i = 0; i < digest->sites->len; i++) {
        const struct gate_site *site = &g_array_index(digest->sites, struct gate_site, i);
        if (!site->ranks || text_ranges_hold(site->ranks, (guint)rank))
            g_array_append_vals(matches, &(struct site_match){.site = site}, 1);
    }
}

/* Until it is matched, an old site is taken to be gone, and all of a new one is unexplained. */
static void start_rank(Matching *matching, int rank)
{
    guint old_steps = matching->before->steps, steps = matching->now->steps;
    matching->rank = rank;
    list_sites(matching->old_sites, matching->before, rank);
    list_sites(matching->new_sites, matching->now, rank);
    FOR_EACH_MATCH (old, matching->old_sites) {
        const struct gate_site *site = old->site;
        old->unmatched = frequency_allowed(&site->frequency, old_steps, steps, G_MAXUINT);
        /* A rare site has not fallen if a run of the new length could have missed it. */
        old->has_fallen = (site->is_cause && site->frequency.outside.steps == 0) ||
                          frequency_allowed(&site->frequency, old_steps, steps, 0).total > 1;
    }
    FOR_EACH_MATCH (now, matching->new_sites) {
        const struct frequency frequency = comparable_frequency(matching, now->site, TRUE);
        now->unmatched = frequency_excess(&frequency, steps, &(struct frequency){0}, old_steps);
    }
}

void matching_match_rank(Matching *matching, int rank)
{
    start_rank(matching, rank);
    /* A site gets only one partner, so the strongest evidence goes first. */
    pair_identical(matching, FIT_EQUAL);
    pair_identical(matching, FIT_ANY);
    pair_related(matching, is_edited, FIT_EQUAL);
    pair_related(matching, is_moved, FIT_EQUAL);
    pair_related(matching, is_edited, FIT_ANY);
    pair_related(matching, is_moved, FIT_NO_LARGER);
    FOR_EACH_MATCH (now, matching->new_sites)
        if (now->unmatched.total > 0)
            explain_by_same_cause(matching, now);
    FOR_EACH_MATCH (now, matching->new_sites)
        if (now->unmatched.total > 0 || (!now->has_old_cause && now->site->is_cause))
            explain_as_rest_of_fix(matching, now);
}

static struct run_index index_of(const Digest *digest)
{
    struct run_index index = {.lines_by_function = g_hash_table_new(NULL, NULL),
                              .followed_codes = g_hash_table_new(NULL, NULL)};
    for (guint i = 0; i < digest->lines->len; i++) {
        void *name = (void *)g_array_index(digest->lines, struct line_counts, i).place.function;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(index.lines_by_function, name));
        g_hash_table_insert(index.lines_by_function, name, GUINT_TO_POINTER(count + 1));
    }
    for (guint i = 0; i < digest->sites->len; i++)
        g_hash_table_add(index.followed_codes,
                         (void *)g_array_index(digest->sites, struct gate_site, i).follows);
    return index;
}

static void index_clear(struct run_index *index)
{
    g_hash_table_unref(index->lines_by_function);
    g_hash_table_unref(index->followed_codes);
}

Matching *matching_new(const Digest *before, const Digest *now)
{
    Matching *matching = g_new(Matching, 1);
    *matching = (Matching){.before = before,
                           .now = now,
                           .before_index = index_of(before),
                           .now_index = index_of(now),
                           .old_sites = g_array_new(FALSE, FALSE, sizeof(struct site_match)),
                           .new_sites = g_array_new(FALSE, FALSE, sizeof(struct site_match))};
    return matching;
}

void matching_free(Matching *matching)
{
    index_clear(&matching->before_index);
    index_clear(&matching->now_index);
    g_array_unref(matching->old_sites);
    g_array_unref(matching->new_sites);
    g_free(matching);
}
