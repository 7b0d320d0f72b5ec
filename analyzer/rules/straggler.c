/* One rank keeps the others waiting. Each rank is compared with the median of its peers: the ranks
 * that it is tied to by collectives, directly or through others, and that do the same work. */
#include "base/containers.h"
#include "base/text.h"
#include "model/collectives.h"
#include "rules/rules.h"
#include "rules/stragglers/lateness.h"

enum {
    HOSTS_NAMED = 3
};
/* Of another rule's finding at the same line. If less of it is excess, the peers have it too. */
#define SAME_CAUSE 0.75

struct member {
    struct pace *pace;
    guint team; /* the index of an earlier member that it is tied to, or its own */
};

struct job {
    GArray *members;
    GHashTable *first_in_group; /* the index of each group's first member, plus 1 */
    guint stretch_steps;
};

static struct member *member_at(const struct job *job, guint index)
{
    return &g_array_index(job->members, struct member, index);
}

static void *start(void)
{
    struct job job = {.members = g_array_new(FALSE, FALSE, sizeof(struct member)),
                      .first_in_group = g_hash_table_new(NULL, NULL)};
    return g_memdup2(&job, sizeof job);
}

static guint team_of(const struct job *job, guint index)
{
    while (member_at(job, index)->team != index)
        index = member_at(job, index)->team;
    return index;
}

static void join_group(struct job *job, guint index, struct group *group)
{
    if (!g_hash_table_contains(job->first_in_group, group))
        g_hash_table_insert(job->first_in_group, group, GUINT_TO_POINTER(index + 1));
    guint first = GPOINTER_TO_UINT(g_hash_table_lookup(job->first_in_group, group)) - 1;
    guint own = team_of(job, index), theirs = team_of(job, first);
    member_at(job, MAX(own, theirs))->team = MIN(own, theirs);
}

static void add_rank(void *state, const struct rank *rank)
{
    struct job *job = state;
    const struct process *process = rank->process;
    if (process->is_helper || process->rank < 0 || process->memberships->len < 2 ||
        rank->steady.count == 0)
        return;
    if (job->stretch_steps == 0)
        job->stretch_steps = pace_stretch_steps(rank);
    guint index = job->members->len;
    g_array_append_vals(job->members, &(struct member){pace_new(rank, job->stretch_steps), index},
                        1);
    /* Every rank is in the default group, even if the loop never uses that. */
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (event_is_collective(event) && event->membership &&
            steady_holds(&rank->steady, event->step))
            join_group(job, index, event->membership->group);
    }
}

struct explanation {
    const char *action, *fix;
};

#define SHARE_THE_WORK "do it on another thread, or less often, or share it among the ranks."
#define COMPARE_HOSTS                                                                              \
    "give the ranks equal work, and check its host for other processes, and for ranks that share " \
    "cores."

static const struct explanation checkpoint = {
    "saves a checkpoint here", "let each rank write its own part on another thread, as "
                               "torch.distributed.checkpoint.async_save does; or save less often."};
static const struct explanation at_own_line = {"is running this line", SHARE_THE_WORK};

static const struct explanation by_cause[SPAN_CAUSE_COUNT] = {
    [SPAN_SLEEP] = {"sleeps here", SHARE_THE_WORK},
    [SPAN_FILE] = {"waits here for a file", SHARE_THE_WORK},
    [SPAN_SOCKET] = {"waits here for a socket or a pipe", SHARE_THE_WORK},
    [SPAN_LOCK] = {"waits here for a lock, a queue or another thread", SHARE_THE_WORK},
    [SPAN_GIL] = {"waits for the GIL, longest here", "move its other thread's work to a process."},
    [SPAN_CHILD] = {"waits here for another process to end", SHARE_THE_WORK},
};

static const struct explanation by_part[HOST_PART_COUNT] = {
    [HOST_RUNNING] = {"is running, and no one line takes most of that time", COMPARE_HOSTS},
    [HOST_INPUT] = {"waits for its input",
                    "look for a slower disk, fewer workers or larger samples on that rank."},
    [HOST_GC] = {"collects garbage",
                 "call gc.disable(), and gc.collect() in the same step on every rank."},
    [HOST_COMPILE] = {"compiles", "give the ranks inputs of the same shapes."},
    [HOST_BLOCKED] = {"is blocked at several lines", SHARE_THE_WORK},
};

static const struct explanation *explain(const struct lateness *lateness)
{
    const struct delay *delay = lateness->delay;
    if (!delay || (delay->part != HOST_RUNNING && delay->part != HOST_BLOCKED))
        return &by_part[lateness->part];
    if (delay->origin->saves_checkpoint)
        return &checkpoint;
    return by_cause[delay->cause].action ? &by_cause[delay->cause] : &at_own_line;
}

/* The late ranks of one team that are late in one place. */
struct culprits {
    const struct lateness *worst;
    GArray *ranks;    /* int */
    GPtrArray *hosts; /* the known ones, once each */
};

static const void *place_of(const struct lateness *lateness)
{
    return lateness->delay ? lateness->delay->key : NULL;
}

static struct culprits culprits_at(const GArray *late, const void *place)
{
    struct culprits culprits = {NULL, g_array_new(FALSE, FALSE, sizeof(int)), g_ptr_array_new()};
    for (guint i = 0; i < late->len; i++) {
        const struct lateness *each = &g_array_index(late, struct lateness, i);
        if (place_of(each) != place)
            continue;
        if (!culprits.worst || each->excess_ns > culprits.worst->excess_ns)
            culprits.worst = each;
        g_array_append_val(culprits.ranks, each->pace->rank);
        if (each->pace->host[0] && !g_ptr_array_find(culprits.hosts, each->pace->host, NULL))
            g_ptr_array_add(culprits.hosts, (void *)each->pace->host);
    }
    return culprits;
}

static void append_culprits(GString *text, const struct culprits *culprits)
{
    const GPtrArray *hosts = culprits->hosts;
    const char *ranks = text_interned_ranges(culprits->ranks);
    g_string_append_printf(text, "%s %s", text_rank_noun(ranks), ranks);
    if (hosts->len > HOSTS_NAMED)
        g_string_append_printf(text, ", on %u hosts", hosts->len);
    for (guint i = 0; i < hosts->len && hosts->len <= HOSTS_NAMED; i++)
        g_string_append_printf(text, "%s%s", i ? " and " : ", on ", (const char *)hosts->pdata[i]);
}

/* The members of a team, in the order of `by_team_and_pace`. */
struct team {
    const struct member *members;
    guint size;
};

static void append_waits(GString *text, struct team team, const struct lateness *lateness,
                         GHashTable *late_paces)
{
    guint waiting = 0;
    double total_ns = 0;
    for (guint i = 0; i < team.size; i++) {
        const struct pace *other = team.members[i].pace;
        double ns =
            g_hash_table_contains(late_paces, other) ? 0 : lateness_wait_ns(lateness, other);
        waiting += ns > 0;
        total_ns += ns;
    }
    if (waiting == 0) {
        g_string_append(text, "Other ranks, which are late elsewhere, wait for ");
        return;
    }
    gboolean is_usual = 4 * lateness->steps > 3 * lateness->compared_steps;
    /* A longer wait has other causes too. */
    double each_ns = MIN(total_ns / waiting, lateness->excess_ns) /
                     (is_usual ? lateness->compared_steps : lateness->steps);
    g_autofree char *milliseconds = text_number(each_ns / 1e6);
    g_string_append_printf(text, "%u other rank%s %s ms ", waiting,
                           waiting == 1 ? " waits" : "s wait", milliseconds);
    if (is_usual)
        g_string_append(text, "per step for ");
    else
        g_string_append_printf(text, "in %u of %u steps for ", lateness->steps,
                               lateness->compared_steps);
}

static const char *describe(struct team team, const GArray *late, const void *place,
                            GHashTable *late_paces)
{
    struct culprits culprits = culprits_at(late, place);
    g_assert(culprits.worst);
    g_autoptr(GString) text = g_string_new(NULL);
    append_waits(text, team, culprits.worst, late_paces);
    append_culprits(text, &culprits);
    g_string_append_printf(text, ". Meanwhile %s %s.", culprits.ranks->len > 1 ? "each" : "it",
                           explain(culprits.worst)->action);
    g_array_unref(culprits.ranks);
    g_ptr_array_unref(culprits.hosts);
    return g_intern_string(text->str);
}

static struct finding finding_of(const struct lateness *lateness, const char *message)
{
    struct finding finding =
        finding_new(&straggler, lateness->delay ? lateness->delay->origin : NULL);
    double ns = lateness->excess_ns / lateness->compared_steps;
    finding.rank = lateness->pace->rank;
    finding.host = (struct host_cost){ns, MIN(ns / lateness->pace->means.step_ns, 1),
                                      lateness->excess_ns / lateness->steps, lateness->longest_ns};
    finding.total = finding.steps_fired = lateness->steps;
    finding.steady_steps = lateness->compared_steps;
    finding.is_rare = 4 * lateness->steps <= 3 * lateness->compared_steps;
    finding.per_step = finding.is_rare ? (double)lateness->steps / lateness->compared_steps : 1;
    finding.first_step = lateness->first_step + 1;
    finding.is_timed = TRUE;
    finding.message = message;
    finding.fix = explain(lateness)->fix;
    return finding;
}

/* A finding about input may be at a line inside the iterator. */
static gboolean is_at_delay(const struct finding *finding, const struct delay *delay)
{
    if (finding->origin && finding->origin->location == delay->origin->location)
        return TRUE;
    const struct stack *at =
        finding->origin && delay->part == HOST_INPUT ? finding->origin->stack : NULL;
    while (at && at->frame != delay->origin->location)
        at = at->caller;
    return at != NULL;
}

/* Another rule may have found the same delay on that rank. It knows the better fix. */
static void stand_for_same_cause(struct finding *own, const struct delay *delay, GArray *findings)
{
    for (guint i = 0; i < findings->len; i++) {
        struct finding *other = &g_array_index(findings, struct finding, i);
        if (other->rank != own->rank || other->host.ns <= 0 || other->is_unlisted ||
            own->host.ns < SAME_CAUSE * other->host.ns || !is_at_delay(other, delay))
            continue;
        other->listed_as = own->rule;
        own->stands_for = other->rule;
        own->origin = other->origin;
        own->fix = other->fix;
        own->framework = other->framework;
        if (delay->part == HOST_INPUT)
            own->message = text_intern("%s %s", own->message, other->message);
        return;
    }
}

static void report_team(struct team team, const GArray *late, GArray *findings)
{
    g_autoptr(GHashTable) late_paces = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) messages = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < late->len; i++)
        g_hash_table_add(late_paces, (void *)g_array_index(late, struct lateness, i).pace);
    for (guint i = 0; i < late->len; i++) {
        const struct lateness *lateness = &g_array_index(late, struct lateness, i);
        void *place = (void *)place_of(lateness);
        if (!g_hash_table_contains(messages, place))
            g_hash_table_insert(messages, place, (void *)describe(team, late, place, late_paces));
        struct finding finding = finding_of(lateness, g_hash_table_lookup(messages, place));
        if (lateness->delay)
            stand_for_same_cause(&finding, lateness->delay, findings);
        g_array_append_val(findings, finding);
    }
}

/* The lower median, so that half of the ranks may be late. It is never `pace` itself. */
static const struct pace *median_peer(struct team team, const struct pace *pace)
{
    guint middle = (team.size - 1) / 2;
    if (team.members[middle].pace == pace)
        middle = middle > 0 ? middle - 1 : 1;
    return team.members[middle].pace;
}

/* A rank whose work no other has is compared with one of the whole team. */
static void judge_team(struct team team, GArray *findings)
{
    g_autoptr(GArray) late = g_array_new(FALSE, FALSE, sizeof(struct lateness));
    for (guint first = 0, end = 0; first < team.size; first = end) {
        guint64 work_hash = team.members[first].pace->work_hash;
        while (end < team.size && team.members[end].pace->work_hash == work_hash)
            end++;
        struct team peers =
            end - first > 1 ? (struct team){team.members + first, end - first} : team;
        for (guint i = first; i < end; i++) {
            const struct pace *pace = team.members[i].pace;
            struct lateness lateness;
            if (lateness_find(pace, median_peer(peers, pace), &lateness))
                g_array_append_val(late, lateness);
        }
    }
    report_team(team, late, findings);
}

static int by_team_and_pace(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    if (a->team != b->team)
        return COMPARE(a->team, b->team);
    if (a->pace->work_hash != b->pace->work_hash)
        return COMPARE(a->pace->work_hash, b->pace->work_hash);
    return COMPARE(pace_own_ns(a->pace), pace_own_ns(b->pace));
}

static void finish(void *state, GArray *findings)
{
    struct job *job = state;
    guint count = job->members->len;
    for (guint i = 0; i < count; i++)
        member_at(job, i)->team = team_of(job, i);
    g_array_sort(job->members, by_team_and_pace);
    for (guint first = 0, end = 0; first < count; first = end) {
        while (end < count && member_at(job, end)->team == member_at(job, first)->team)
            end++;
        if (end - first > 1)
            judge_team((struct team){member_at(job, first), end - first}, findings);
    }
    for (guint i = 0; i < count; i++)
        pace_free(member_at(job, i)->pace);
    g_array_unref(job->members);
    g_hash_table_unref(job->first_in_group);
    g_free(job);
}

// clang-format off
static const char details[] =
    "A rank's own time is its step less its waits for the GPU and for other ranks. The rule fires\n"
    "if that exceeds the median peer's by 2% of the step, and the peer waits at least half of the\n"
    "excess. The finding is on the late rank, at the line that has most of the excess, if one\n"
    "does. [Distributed jobs](distributed.md#stragglers) has the thresholds and the limits.\n"
    "\n"
    "It is [timed](host-time.md#what-gates). It takes the place of that rank's `host-stall`,\n"
    "`input-stall` or `gc-pause` for the same delay, which still gates if it would alone.\n";
// clang-format on

const struct rule straggler = {
    .name = "straggler",
    .title = "Late rank",
    .severity = SEVERITY_WARNING,
    .message = "One rank reaches its collectives late, and keeps the others waiting.",
    .fix = "Take the extra work off that rank's training thread, or share it among the ranks.",
    .details = details,
    .needs = HAS_INPUT_TIME | HAS_COLLECTIVES,
    .across_ranks = {start, add_rank, finish},
    .count_varies = TRUE,
};
