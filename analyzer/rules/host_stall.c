#include "detect/host_finding.h"
#include "rules/rules.h"

#define LEAST_GIL_SHARE 0.1

struct explanation {
    const char *message, *fix;
};

static const struct explanation checkpoint = {
    "The loop stands still while it saves a checkpoint.",
    "copy the state to pinned memory and write it on another thread, as "
    "torch.distributed.checkpoint.async_save does; or save less often."};

static const struct explanation by_cause[SPAN_CAUSE_COUNT] = {
    [SPAN_SLEEP] = {"The loop sleeps here.",
                    "remove the sleep, or move what it waits for to another thread."},
    [SPAN_FILE] = {"The loop waits here for a file.",
                   "read or write it on another thread, or less often, or on a local disk."},
    [SPAN_SOCKET] = {"The loop waits here for a socket or a pipe.",
                     "put the messages in a queue that another thread sends, or send them less "
                     "often."},
    [SPAN_LOCK] = {"The loop waits here for a lock, a queue or another thread.",
                   "collect that thread's result a step later, or give it less to do."},
    [SPAN_GIL] = {"Another thread holds the GIL for much of each step. The loop waits for it "
                  "longest here.",
                  "move that thread's Python work to a process of its own."},
    [SPAN_CHILD] = {"The loop waits here for another process to end.",
                    "start the process without waiting for it, or run it less often."},
};

/* Thread.start waits only for the scheduler. */
static gboolean starts_thread(const struct host_span *span)
{
    for (const struct stack *at = span->stack; at && at->frame != span->origin->location;
         at = at->caller)
        if (g_str_equal(at->frame->file, "threading.py") &&
            g_str_has_suffix(at->frame->function, "start"))
            return TRUE;
    return FALSE;
}

/* Most of a checkpoint's time is not spent in a call that blocks. Any line may wait for the GIL. */
static const void *site_key(const struct host_span *span)
{
    gboolean is_saving = span->part == HOST_RUNNING && span->origin->saves_checkpoint;
    if ((span->part != HOST_BLOCKED && !is_saving) || span->origin->is_exempt)
        return NULL;
    if (span->record.cause == SPAN_GIL)
        return &by_cause[SPAN_GIL];
    return span->record.cause == SPAN_LOCK && starts_thread(span) ? NULL : span->origin->location;
}

static guint count_stalls(const struct host_site *site)
{
    guint stalls = 0;
    for (guint i = 0; i < series_length(&site->ns); i++)
        stalls += series_point(&site->ns, i).value >= SHORTEST_STALL_NS;
    return stalls;
}

static gboolean is_costly(const struct host_site *site, const struct host_cost *cost,
                          const struct steady *steady)
{
    const struct host_span_record *longest = &site->longest->record;
    if (longest->cause == SPAN_GIL)
        return steady_is_half(count_stalls(site), steady->count) && cost->share >= LEAST_GIL_SHARE;
    gboolean is_sleep = longest->cause == SPAN_SLEEP && longest->flags & SPAN_ASKED_FOR;
    return host_site_period(site, steady) > 0 ||
           cost->longest_ns >= (is_sleep ? SHORTEST_STALL_NS : LONG_STALL_NS);
}

/* Or in each of those that one optimizer call ends, where two take turns, as a GAN's do. */
static gboolean is_in_each_step(const struct steady *steady, const Series *series)
{
    const struct stack *update =
        timeline_step(steady->timeline, series_point(series, 0).step)->update_site;
    guint steps = 0;
    for (guint i = 0; i < series_length(series); i++)
        steps +=
            timeline_step(steady->timeline, series_point(series, i).step)->update_site == update;
    return steps == GPOINTER_TO_UINT(g_hash_table_lookup(steady->count_by_update, update));
}

/* A loop that polls sleeps more or less often by chance. */
static gboolean polls(const struct host_site *site)
{
    if (site->first_asked->record.cause != SPAN_SLEEP)
        return FALSE;
    for (guint i = 1; i < series_length(&site->asked); i++)
        if (series_point(&site->asked, i).value != series_point(&site->asked, 0).value)
            return TRUE;
    return FALSE;
}

/* A call that a clock sets off, as in a throttled logger, is in every step of a slower machine. So
 * a baseline keeps each call that is asked for, however rare. */
static void add_finding(GArray *findings, struct finding finding, const struct rank *rank,
                        const struct host_site *site, gboolean is_costly)
{
    finding.may_be_counted = site->first_asked != NULL;
    if (finding.may_be_counted) {
        finding.origin = site->first_asked->origin;
        finding.is_timed = series_length(&site->asked) < LEAST_REPEATS ||
                           !is_in_each_step(&rank->steady, &site->asked) || polls(site);
    }
    finding.is_unlisted = finding.is_timed && !is_costly;
    if (is_costly || finding.may_be_counted)
        g_array_append_val(findings, finding);
}

/* subprocess reads a child's output from a pipe. */
static const struct explanation *explanation_of(const struct host_span *span)
{
    if (span->origin->saves_checkpoint)
        return &checkpoint;
    for (const struct stack *at = span->stack; at && at->frame != span->origin->location;
         at = at->caller)
        if (g_str_equal(at->frame->file, "subprocess.py"))
            return &by_cause[SPAN_CHILD];
    return &by_cause[span->record.cause];
}

static void examine(const struct rank *rank, GArray *findings)
{
    struct host_means means = host_means_of(&rank->steady);
    g_autoptr(GPtrArray) sites = host_sites_of(&rank->steady, site_key);
    for (guint i = 0; i < sites->len; i++) {
        const struct host_site *site = sites->pdata[i];
        struct finding finding = host_finding_new(&host_stall, rank, &means, site);
        const struct explanation *explanation = explanation_of(site->longest);
        finding.message = explanation->message;
        finding.fix = explanation->fix;
        if (site->longest->record.cause == SPAN_GIL)
            finding.subject = g_intern_static_string("gil");
        add_finding(findings, finding, rank, site, is_costly(site, &finding.host, &rank->steady));
    }
}

// clang-format off
static const char details[] =
    "It names the line of your code, or of the framework that runs the loop, at which the\n"
    "training thread waits for a sleep, a file, a socket, a lock, another process or the GIL.\n"
    "A checkpoint's pickling counts too. Waits for input, the GPU and other ranks have rules of\n"
    "their own.\n"
    "\n"
    "A sleep of over 0.5 ms, an `fsync`, a socket's reply or a child process in every step is a\n"
    "cause that gates. Any other stall is [timed](host-time.md#what-gates). It is reported\n"
    "if it takes 3 ms or more on a schedule, such as every tenth step, or 100 ms in one step.\n"
    "The GIL must do so in half of the steps, and take a tenth of the time.\n";
// clang-format on

const struct rule host_stall = {
    .name = "host-stall",
    .title = "Blocked training thread",
    .severity = SEVERITY_WARNING,
    .message = "The loop waits in one place, and queues no GPU work meanwhile.",
    .fix = "Do that work on another thread, or less often.",
    .details = details,
    .needs = HAS_HOST_TIME,
    .examine = examine,
    .count_varies = TRUE,
};
