#include "rules/stragglers/lateness.h"

#include <math.h>

#define MS 1e6
#define NEARLY_ALL 0.9
#define LEAST_FACTOR 1.2 /* times the peer's time, in each late stretch */
#define LEAST_SHARE 0.02 /* of the step */
/* Of the excess, what must remain after the steps in which the peer is the later one. */
#define LEAST_NET (2.0 / 3)
/* A scheduler may favour one process for a second or two, but not for this much. */
#define LASTING_EXCESS_NS (10 * 1000 * MS)

enum {
    SCHEDULE_REPEATS = 3,
    STEPS_WITHOUT_A_SPAN = 8,
};

enum pattern {
    IN_NEARLY_ALL_STEPS,
    ON_A_SCHEDULE,
    NOW_AND_THEN,
    PATTERN_COUNT
};

/* Ranks that share busy cores are late at random. The less is known of why a rank is late, and the
 * less regular it is, the later it must be. */
struct threshold {
    double factor;                  /* times the peer's time, over all late stretches */
    double least_ns[PATTERN_COUNT]; /* of the excess in a late step */
    guint least_repeats;            /* now and then */
};

static const struct threshold when_deliberate = {LEAST_FACTOR, {3 * MS, 3 * MS, 100 * MS}, 1};
static const struct threshold when_waiting = {2, {10 * MS, 25 * MS, 100 * MS}, 3};
/* A rank that shares its core with one busy process takes twice as long. */
static const struct threshold when_running = {2.5, {10 * MS, 100 * MS, INFINITY}, 0};

/* One kind of time on two ranks: a delay's, or with no delay all of their own. */
struct comparison {
    const struct pace *pace, *peer;
    const struct delay *delay, *peers_delay;
};

static guint shared_stretches(const struct pace *a, const struct pace *b)
{
    return MIN(a->stretch_count, b->stretch_count);
}

static guint shared_steps(const struct pace *a, const struct pace *b, guint index)
{
    return MIN(a->stretches[index].steps, b->stretches[index].steps);
}

static double own_ns(const struct comparison *both, guint index)
{
    return both->delay ? both->delay->ns[index] : both->pace->stretches[index].own_ns;
}

static double peers_ns(const struct comparison *both, guint index)
{
    if (!both->delay)
        return both->peer->stretches[index].own_ns;
    return both->peers_delay ? both->peers_delay->ns[index] : 0;
}

static double excess_in(const struct comparison *both, guint index)
{
    return (own_ns(both, index) - peers_ns(both, index)) *
           shared_steps(both->pace, both->peer, index);
}

static double net_excess(const struct comparison *both)
{
    double ns = 0;
    for (guint i = 0; i < shared_stretches(both->pace, both->peer); i++)
        ns += excess_in(both, i);
    return ns;
}

static struct comparison compare_at(const struct pace *pace, const struct pace *peer,
                                    const struct delay *delay)
{
    return (struct comparison){pace, peer, delay, delay ? pace_find_delay(peer, delay->key) : NULL};
}

/* How the late stretches lie among those that were compared. */
struct spacing {
    guint compared, late, least_gap, most_gap;
    double peers_ns; /* in the late ones */
};

static struct spacing mark_late(const struct comparison *both, double least_ns,
                                struct lateness *found)
{
    struct spacing spacing = {.least_gap = G_MAXUINT};
    *found = (struct lateness){.pace = both->pace, .delay = both->delay};
    for (guint i = 0, last = 0; i < shared_stretches(both->pace, both->peer); i++) {
        guint steps = shared_steps(both->pace, both->peer, i);
        spacing.compared += steps > 0;
        found->compared_steps += steps;
        if (excess_in(both, i) < least_ns || own_ns(both, i) < LEAST_FACTOR * peers_ns(both, i))
            continue;
        if (spacing.late++ == 0) {
            found->first_step = i * both->pace->stretch_steps;
        } else {
            spacing.least_gap = MIN(spacing.least_gap, i - last);
            spacing.most_gap = MAX(spacing.most_gap, i - last);
        }
        last = i;
        spacing.peers_ns += peers_ns(both, i) * steps;
        found->is_late[i] = true;
        found->steps += steps;
        found->excess_ns += excess_in(both, i);
        found->longest_ns = MAX(found->longest_ns, excess_in(both, i) / steps);
    }
    /* A stretch of several steps may be late by one of them. */
    if (both->delay && both->pace->stretch_steps > 1) {
        found->steps = MIN(found->steps, both->delay->steps_fired);
        if (!both->peers_delay)
            found->longest_ns = both->delay->longest_ns;
    }
    return spacing;
}

static gboolean fits(enum pattern pattern, struct spacing spacing, const struct pace *pace,
                     const struct threshold *threshold)
{
    if (pattern == IN_NEARLY_ALL_STEPS)
        return spacing.late >= MAX(NEARLY_ALL * spacing.compared, SCHEDULE_REPEATS);
    if (pattern == NOW_AND_THEN)
        return spacing.late >= MAX(threshold->least_repeats, 1);
    /* A period need not be a whole number of stretches. */
    guint rounding = pace->stretch_steps > 1 ? 1 : 0;
    return spacing.late >= SCHEDULE_REPEATS && spacing.most_gap <= spacing.least_gap + rounding &&
           (spacing.late + 1) * spacing.most_gap > spacing.compared;
}

static gboolean is_running(const struct delay *delay)
{
    return !delay || (delay->part == HOST_RUNNING && !delay->is_deliberate);
}

/* Waits that could be a GPU's backlog: a rank that has them may be ahead of its GPU throughout. */
static double slack_ns(const struct pace *pace, gboolean counts_launches)
{
    return pace->means.part_ns[HOST_GPU] +
           (counts_launches ? pace->means.part_ns[HOST_RUNNING] : 0);
}

/* The extra wait of `other` in the late stretches and those that follow them, or in all of them if
 * that is more: a rank may not wait for its GPU until many steps later. */
static double extra_wait_ns(const struct lateness *lateness, const struct pace *other,
                            gboolean counts_launches)
{
    const struct pace *pace = lateness->pace;
    double near_ns = 0, all_ns = 0;
    for (guint i = 0; i < shared_stretches(pace, other); i++) {
        const struct stretch *own = &pace->stretches[i], *theirs = &other->stretches[i];
        double ns = theirs->waiting_ns - own->waiting_ns;
        ns += counts_launches ? theirs->running_ns - own->running_ns : 0;
        ns *= shared_steps(pace, other, i);
        all_ns += ns;
        near_ns += lateness->is_late[i] || (i > 0 && lateness->is_late[i - 1]) ? ns : 0;
    }
    return MAX(near_ns, all_ns);
}

/* Where the GPUs set the pace, a rank with more to do only waits less for its own, and holds up
 * nobody. So it must wait little itself, or have had no work queued when it stopped. */
static double wait_ns(const struct lateness *lateness, const struct pace *other,
                      gboolean counts_launches)
{
    gboolean may_have_backlog =
        !lateness->delay || lateness->delay->is_after_work || lateness->delay->part == HOST_RUNNING;
    if (may_have_backlog &&
        2 * slack_ns(lateness->pace, counts_launches) > lateness->excess_ns / lateness->steps)
        return 0;
    double ns = extra_wait_ns(lateness, other, counts_launches);
    return 2 * ns >= lateness->excess_ns ? ns : 0;
}

double lateness_wait_ns(const struct lateness *lateness, const struct pace *other)
{
    double ns = wait_ns(lateness, other, FALSE);
    gboolean may_be_unseen = other->may_wait_in_launches || !other->knows_own_time;
    if (ns == 0 && may_be_unseen && lateness->delay && lateness->delay->part != HOST_RUNNING &&
        paces_do_same_work(lateness->pace, other))
        return wait_ns(lateness, other, TRUE);
    return ns;
}

static gboolean is_late(const struct comparison *both, struct lateness *found)
{
    const struct threshold *threshold = is_running(both->delay)      ? &when_running
                                        : both->delay->is_deliberate ? &when_deliberate
                                                                     : &when_waiting;
    double net_ns = net_excess(both);
    double factor = net_ns >= LASTING_EXCESS_NS ? LEAST_FACTOR : threshold->factor;
    for (enum pattern pattern = 0; pattern < PATTERN_COUNT; pattern++) {
        double least_ns = threshold->least_ns[pattern];
        struct spacing spacing = mark_late(both, least_ns, found);
        if (fits(pattern, spacing, both->pace, threshold) &&
            found->excess_ns >= (factor - 1) * spacing.peers_ns &&
            found->excess_ns >= least_ns * found->steps && net_ns >= LEAST_NET * found->excess_ns &&
            net_ns >= LEAST_SHARE * both->pace->means.step_ns * found->compared_steps)
            return lateness_wait_ns(found, both->peer) > 0;
    }
    return FALSE;
}

static gboolean can_compare_running(const struct pace *pace, const struct pace *peer)
{
    return pace->knows_own_time && peer->knows_own_time && paces_do_same_work(pace, peer) &&
           MIN(pace->steady_steps, peer->steady_steps) >= STEPS_WITHOUT_A_SPAN;
}

/* Of the delays that make the rank late by themselves, the costliest. */
static gboolean find_late_delay(const struct pace *pace, const struct pace *peer,
                                struct lateness *found)
{
    *found = (struct lateness){0};
    for (guint i = 0; i < pace->delay_count; i++) {
        struct comparison both = compare_at(pace, peer, &pace->delays[i]);
        struct lateness each;
        gboolean is_comparable = is_running(both.delay)
                                     ? can_compare_running(pace, peer)
                                     : peer->knows_own_time || both.delay->part == HOST_INPUT;
        if (is_comparable && is_late(&both, &each) && each.excess_ns > found->excess_ns)
            *found = each;
    }
    return found->delay != NULL;
}

static const struct delay *delay_with_most_of(const struct lateness *lateness,
                                              const struct pace *peer)
{
    for (guint i = 0; i < lateness->pace->delay_count; i++) {
        struct comparison both = compare_at(lateness->pace, peer, &lateness->pace->delays[i]);
        if (2 * net_excess(&both) > lateness->excess_ns)
            return both.delay;
    }
    return NULL;
}

static enum host_part part_with_most_excess(const struct pace *pace, const struct pace *peer)
{
    static const enum host_part others[] = {HOST_INPUT, HOST_GC, HOST_COMPILE, HOST_BLOCKED};
    const double *own = pace->means.part_ns, *theirs = peer->means.part_ns;
    enum host_part most = HOST_RUNNING;
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (own[others[i]] - theirs[others[i]] > own[most] - theirs[most])
            most = others[i];
    return most;
}

gboolean lateness_find(const struct pace *pace, const struct pace *peer, struct lateness *found)
{
    struct comparison all_own_time = compare_at(pace, peer, NULL);
    struct lateness whole;
    gboolean has_delay = find_late_delay(pace, peer, found);
    if (can_compare_running(pace, peer) && is_late(&all_own_time, &whole) &&
        whole.excess_ns > 2 * found->excess_ns) {
        *found = whole;
        found->delay = delay_with_most_of(&whole, peer);
    } else if (!has_delay) {
        return FALSE;
    }
    found->part = found->delay ? found->delay->part : part_with_most_excess(pace, peer);
    return TRUE;
}
