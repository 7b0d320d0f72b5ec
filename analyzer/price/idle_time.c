/* Without a wait, the host would be ahead by the time that it waited. That lead is a credit, which
 * pays for the GPU's later starving until it is spent. The latest wait's credit is spent first,
 * since an earlier wait's lead would end there.
 *
 * No gap is charged twice, and a wait that stays ends the lead of all before it. So fixing any set
 * of lines gains at most the sum of their prices, as long as the GPU's work stays the same. A fix
 * that lets streams overlap may gain more. A wait that stays keeps its own few microseconds, though
 * fixing an earlier one might hide them. CUDA's limit on how far the host runs ahead is ignored. */
#include "price/idle_time.h"

#include "base/times.h"
#include "rules/rules.h"

struct account {
    guint64 waits;
    double idle_ns, alone_ns;
};

struct credit {
    struct account *account; /* NULL for a wait that is no finding */
    guint64 left_ns;
    guint turn;
};

struct ledger {
    const GpuActivity *activity;
    const struct gpu_lane *lane;
    GHashTable *accounts; /* by finding */
    GArray *credits;      /* a stack */
    /* A turn lasts until another site empties the queue. */
    guint turn;
    const struct account *turn_of;
};

static struct account *account_of(const struct ledger *ledger, const struct event *event)
{
    if (event->origin->is_exempt)
        return NULL;
    for (const struct rule *const *rule = all_rules; *rule; rule++) {
        int variant = (*rule)->finds_waits && (*rule)->select ? (*rule)->select(event) : 0;
        if (variant) {
            const struct finding key = finding_site_key(*rule, variant, event);
            return g_hash_table_lookup(ledger->accounts, &key);
        }
    }
    return NULL;
}

/* Returns what no credit covers: idle time that would be there anyway. */
static guint64 spend(struct ledger *ledger, guint64 idle_ns)
{
    GArray *credits = ledger->credits;
    while (idle_ns > 0 && credits->len > 0) {
        struct credit *credit = &g_array_index(credits, struct credit, credits->len - 1);
        guint64 spent_ns = MIN(idle_ns, credit->left_ns);
        if (credit->account) {
            credit->account->idle_ns += (double)spent_ns;
            credit->account->alone_ns += credit->turn == ledger->turn ? (double)spent_ns : 0;
        }
        idle_ns -= spent_ns;
        credit->left_ns -= spent_ns;
        if (credit->left_ns == 0)
            g_array_set_size(credits, credits->len - 1);
    }
    return idle_ns;
}

/* An event may be an old one, so a wait for it need not end a lead. */
static struct account *take_turn(struct ledger *ledger, const struct wait *wait)
{
    struct account *account = account_of(ledger, wait->event);
    if (wait->event->record.kind != EVENT_SYNC_EVENT && account != ledger->turn_of) {
        ledger->turn++;
        ledger->turn_of = account;
    }
    return account;
}

static void open_credit(struct ledger *ledger, const struct wait *wait)
{
    struct account *account = take_turn(ledger, wait);
    const struct credit credit = {account, wait->end_ns - wait->begin_ns, ledger->turn};
    g_array_append_val(ledger->credits, credit);
    if (account)
        account->waits++;
}

static guint waits_before(const GpuActivity *activity, guint64 time_ns)
{
    return time_ns ? times_until(activity->waits, time_ns - 1) : 0;
}

/* The periods from `first` to `last` follow one another. What comes after them was not watched, so
 * the credit that is left goes to their own start: in a loop, that is what comes next. */
static void price_run(struct ledger *ledger, const struct period *first, const struct period *last)
{
    const GpuActivity *activity = ledger->activity;
    guint earlier = waits_before(activity, first->host_begin_ns);
    guint count = waits_before(activity, last->host_end_ns) - earlier;
    g_autofree guint64 *uncovered_ns = g_new(guint64, count + 1); /* before each wait */
    guint64 now_ns = first->begin_ns;
    for (guint i = 0; i <= count; i++) {
        const struct wait *wait = i < count ? gpu_wait(activity, earlier + i) : NULL;
        /* A wait cannot delay what was launched before it. */
        guint64 next_ns = wait ? gpu_lane_after_launch(ledger->lane, wait->begin_ns) : last->end_ns;
        next_ns = CLAMP(next_ns, now_ns, last->end_ns);
        struct gpu_usage usage = {0};
        gpu_lane_measure(ledger->lane, now_ns, next_ns, &usage);
        uncovered_ns[i] = spend(ledger, usage.states[GPU_STARVING]);
        now_ns = next_ns;
        if (wait)
            open_credit(ledger, wait);
    }
    for (guint i = 0; activity->steps > 0 && i <= count; i++) {
        spend(ledger, uncovered_ns[i]);
        if (i < count)
            take_turn(ledger, gpu_wait(activity, earlier + i));
    }
    g_array_set_size(ledger->credits, 0);
}

static void price_runs(struct ledger *ledger)
{
    const GpuActivity *activity = ledger->activity;
    const struct period *first = NULL;
    for (guint i = 0; i < activity->periods->len; i++) {
        const struct period *period = gpu_period(activity, i);
        if (!period->counts)
            continue;
        first = first ? first : period;
        if (i + 1 < activity->periods->len && period[1].counts &&
            period[1].host_begin_ns == period->host_end_ns)
            continue;
        price_run(ledger, first, period);
        first = NULL;
    }
}

static void settle(struct finding *finding, const struct account *account,
                   const struct gpu_figures *figures, guint steps)
{
    struct price *price = &finding->price;
    price->has_ceiling = TRUE;
    price->ceiling_ns = figures->starved_ns;
    if (account->waits == 0)
        return;
    /* A sample of steps may hold too many of a rare site's waits, or too few. */
    double scale = steps && finding->is_rare
                       ? (double)finding->total / finding->steady_steps / (double)account->waits
                       : 1.0 / MAX(steps, 1);
    price->is_known = TRUE;
    price->is_per_step = steps > 0;
    price->idle_ns = account->idle_ns * scale;
    price->alone_ns = account->alone_ns * scale;
    price->share = gpu_share(figures, price->idle_ns);
}

void price_in_idle_time(const GpuActivity *activity, const struct gpu_figures *figures,
                        GArray *findings)
{
    struct finding *all = (void *)findings->data;
    g_autofree struct account *accounts = g_new0(struct account, findings->len);
    g_autoptr(GHashTable) by_finding = g_hash_table_new(finding_site_hash, findings_same_site);
    g_autoptr(GArray) credits = g_array_new(FALSE, FALSE, sizeof(struct credit));
    for (guint i = 0; i < findings->len; i++)
        if (all[i].has_steps && !all[i].is_unlisted)
            g_hash_table_insert(by_finding, &all[i], &accounts[i]);
    price_runs(&(struct ledger){activity, gpu_lane(activity, figures->lane), by_finding,
                                .credits = credits});
    for (guint i = 0; i < findings->len; i++)
        if (!all[i].is_unlisted)
            settle(&all[i], &accounts[i], figures, activity->steps);
}
