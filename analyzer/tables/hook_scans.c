#include "tables/hook_scans.h"

enum {
    /* A scan must cover a quarter of the list on average. A search that stops early covers half. */
    SHARE_DIVISOR = 4,
    /* A scan's length may be a little off the list's: a `while` loop jumps back once less than it
     * runs, and a list of earlier hooks is one short. */
    FEWER_TRIPS = 2,
    MORE_TRIPS = 1,
    MOST_ALLOCATIONS_PER_ITEM = 4,
    /* A function that an invocation calls more often than this is the body of its caller's loop. */
    MOST_CALLS_PER_INVOCATION = 4,
};

gboolean hook_scans_were_traced(const struct summary *summary)
{
    return summary->record.type == RECORD_HOOK_TALLY && summary->pass &&
           summary->record.hook_tally.traced >= TRACE_MANY_HOOK_CALLS;
}

static gboolean covers_list(const struct hook_scan_record *scan, guint32 traced, guint64 length)
{
    guint64 mean = scan->repeated / traced;
    return mean >= TRACE_SHORTEST_SCAN && mean >= length / SHARE_DIVISOR;
}

static gboolean is_as_long_as_list(const struct hook_scan_record *scan, guint32 traced,
                                   guint64 length)
{
    guint most_times = scan->kind == SCAN_ALLOCATIONS ? MOST_ALLOCATIONS_PER_ITEM : 1;
    for (guint times = 1; times <= most_times && length >= TRACE_MANY_HOOK_CALLS; times++)
        if (scan->longest >= times * (length - FEWER_TRIPS) &&
            scan->longest <= times * (length + MORE_TRIPS))
            return covers_list(scan, traced, times * length);
    return FALSE;
}

/* FALSE if each invocation visits parameters of its own, as the hook of a layer or a bucket
 * does. */
static gboolean visits_same_parameters(const struct hook_scan_record *scan)
{
    return 2 * (guint64)scan->longest >= scan->distinct;
}

/* A loop over a layer's own parameters may have as many trips as there are layers. */
static gboolean is_over_own_parameters(const struct hook_scan_record *loop, const GPtrArray *scans)
{
    for (guint i = 0; i < scans->len; i++) {
        const struct hook_scan_record *scan = scans->pdata[i];
        if (scan->kind == SCAN_PARAMETERS && !visits_same_parameters(scan) &&
            loop->longest + FEWER_TRIPS >= scan->longest &&
            loop->longest <= scan->longest + MORE_TRIPS)
            return TRUE;
    }
    return FALSE;
}

static gboolean grows_with_model(const struct hook_scan_record *scan, const struct summary *summary,
                                 const GPtrArray *scans)
{
    const struct hook_tally_record *tally = &summary->record.hook_tally;
    guint64 parameters = summary->pass->gradients;
    if (scan->kind == SCAN_PARAMETERS)
        return visits_same_parameters(scan) &&
               covers_list(scan, tally->traced, MAX(tally->invocations, parameters));
    return (scan->kind == SCAN_LOOP || scan->kind == SCAN_ALLOCATIONS) &&
           (is_as_long_as_list(scan, tally->traced, tally->invocations) ||
            is_as_long_as_list(scan, tally->traced, parameters)) &&
           !is_over_own_parameters(scan, scans);
}

static gboolean is_part_of_caller(const struct rank *rank, const struct hook_call *call,
                                  guint32 traced)
{
    return call->record.flags & HOOK_CALL_GENERATOR ||
           g_str_has_suffix(call->function->function, "comp>") || /* <listcomp> and its kin */
           call->record.calls > (guint64)MOST_CALLS_PER_INVOCATION * traced ||
           classifier_match(rank->classifier, call->function, TRAIT_WRAPPER);
}

/* A comprehension, a generator, a loop's body or a wrapper passes the blame to its caller. */
static struct culprit blame(const struct rank *rank, const struct hook_scan_record *scan,
                            guint32 traced)
{
    struct culprit culprit = {timeline_hook_call(rank->timeline, scan->call), scan->kind,
                              scan->total, scan->line};
    while (culprit.call->caller && is_part_of_caller(rank, culprit.call, traced)) {
        culprit.line = culprit.call->call_site->line;
        culprit.call = culprit.call->caller;
    }
    return culprit;
}

/* Of equal evidence the earliest line is kept, which is where the scan begins. */
static void keep_strongest(GArray *culprits, struct culprit culprit)
{
    for (guint i = 0; i < culprits->len; i++) {
        struct culprit *known = &g_array_index(culprits, struct culprit, i);
        if (known->call != culprit.call)
            continue;
        if (culprit.evidence > known->evidence ||
            (culprit.evidence == known->evidence && culprit.line < known->line))
            *known = culprit;
        return;
    }
    g_array_append_val(culprits, culprit);
}

/* A scan is left out if a function that calls it is reported instead. That is so if the caller has
 * stronger evidence, or if the evidence is equal and the scan is in an installed library. */
static gboolean is_explained(const struct culprit *inner, const GArray *culprits)
{
    for (const struct hook_call *at = inner->call->caller; at; at = at->caller) {
        for (guint i = 0; i < culprits->len; i++) {
            const struct culprit *outer = &g_array_index(culprits, struct culprit, i);
            if (outer->call == at &&
                (outer->evidence > inner->evidence ||
                 (outer->evidence == inner->evidence && inner->call->function->is_installed)))
                return TRUE;
        }
    }
    return FALSE;
}

static GPtrArray *scans_of(const Timeline *timeline, guint index)
{
    const struct summary *tally = timeline_summary(timeline, index);
    GPtrArray *scans = g_ptr_array_new();
    for (guint i = index; i < timeline->summaries->len; i++) {
        struct summary *later = timeline_summary(timeline, i);
        struct hook_scan_record *scan = &later->record.hook_scan;
        if (later->pass != tally->pass)
            break;
        if (later->record.type == RECORD_HOOK_SCAN &&
            timeline_hook_call(timeline, scan->call)->record.hook == tally->record.hook_tally.hook)
            g_ptr_array_add(scans, scan);
    }
    return scans;
}

GArray *hook_scans_find_culprits(const struct rank *rank, guint index)
{
    const struct summary *summary = timeline_summary(rank->timeline, index);
    g_autoptr(GPtrArray) scans = scans_of(rank->timeline, index);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct culprit));
    for (guint i = 0; i < scans->len; i++)
        if (grows_with_model(scans->pdata[i], summary, scans))
            keep_strongest(all, blame(rank, scans->pdata[i], summary->record.hook_tally.traced));
    GArray *culprits = g_array_new(FALSE, FALSE, sizeof(struct culprit));
    for (guint i = 0; i < all->len; i++)
        if (!is_explained(&g_array_index(all, struct culprit, i), all))
            g_array_append_vals(culprits, &g_array_index(all, struct culprit, i), 1);
    return culprits;
}
