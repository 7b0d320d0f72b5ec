#include "base/sample.h"
#include "detect/host_finding.h"
#include "rules/rules.h"

/* A busy machine makes any call take a few milliseconds now and then. It does not do so on a
 * schedule, nor for long. */
enum {
    SHORTEST_STALL_NS = 3 * 1000 * 1000,
    LONG_STALL_NS = 100 * 1000 * 1000,
    LEAST_REPEATS = 3,
};
#define ON_SCHEDULE 0.75 /* of the run's steps */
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

/* The number of steps from one stall to the next, if that holds for most of the run. Otherwise 0.
 */
static guint period_of(const struct host_site *site, const struct steady *steady)
{
    struct sample gaps = {0};
    guint stalls = 0, last = 0;
    for (guint i = 0; i < series_length(&site->ns); i++) {
        struct point point = series_point(&site->ns, i);
        if (point.value < SHORTEST_STALL_NS)
            continue;
        if (stalls++ > 0)
            sample_add(&gaps, point.step - last, 1);
        last = point.step;
    }
    struct spread gap = sample_spread(&gaps);
    sample_clear(&gaps);
    gboolean is_regular = stalls >= LEAST_REPEATS && gap.least == gap.most &&
                          stalls * gap.usual >= ON_SCHEDULE * steady->count;
    return is_regular ? (guint)gap.usual : 0;
}

static gboolean is_costly(const struct host_site *site, const struct host_cost *cost,
                          const struct steady *steady)
{
    const struct host_span_record *longest = &site->longest->record;
    if (longest->cause == SPAN_GIL)
        return period_of(site, steady) == 1 && cost->share >= LEAST_GIL_SHARE;
    gboolean is_sleep = longest->cause == SPAN_SLEEP && longest->flags & SPAN_ASKED_FOR;
    return period_of(site, steady) > 0 ||
           cost->longest_ns >= (is_sleep ? SHORTEST_STALL_NS : LONG_STALL_NS);
}

static void examine(const struct rank *rank, GArray *findings)
{
    struct host_means means = host_means_of(&rank->steady);
    g_autoptr(GPtrArray) sites = host_sites_of(&rank->steady, site_key);
    for (guint i = 0; i < sites->len; i++) {
        const struct host_site *site = sites->pdata[i];
        struct finding finding = host_finding_new(&host_stall, rank, &means, site);
        const struct explanation *explanation =
            finding.origin->saves_checkpoint ? &checkpoint : &by_cause[site->longest->record.cause];
        finding.message = explanation->message;
        finding.fix = explanation->fix;
        if (site->longest->record.cause == SPAN_GIL)
            finding.subject = g_intern_static_string("gil");
        host_finding_add(findings, finding, rank, site,
                         is_costly(site, &finding.host, &rank->steady));
    }
}

// clang-format off
static const char details[] =
    "It names the line of your code, or of the framework that runs the loop, at which the\n"
    "training thread waits for a sleep, a file, a socket, a lock, another process or the GIL.\n"
    "A checkpoint's pickling counts too. Waits for input, the GPU and other ranks have rules of\n"
    "their own.\n"
    "\n"
    "A sleep, an `fsync`, a socket's reply or a child process in every step is a cause that\n"
    "gates, however short. Any other stall is [timed](host-time.md#what-gates). It is reported\n"
    "if it takes 3 ms or more on a schedule, such as every tenth step, or 100 ms in one step.\n"
    "The GIL must take a tenth of the step.\n";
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
