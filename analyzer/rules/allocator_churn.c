/* cudaMalloc, cudaFree or pinning that goes on after warm-up.
 *
 * One empty_cache() makes PyTorch allocate again at many lines, so all that a cache does is one
 * finding, placed where it gives memory back if it does. */
#include "detect/finding.h"

enum variant {
    DEVICE_CACHE = 1,
    PINNED_CACHE,
    DEVICE,
    PINNED,
};

struct churn {
    enum variant variant;
    const struct frame *location; /* NULL for a cache */
    const struct event *allocation, *release;
    struct host_wait wait;           /* the last that its frees made */
    guint64 *allocations, *releases; /* by step */
    guint64 *unpolled;               /* the allocations that a GPU which kept up would see too */
    guint64 least_bytes, most_bytes, duration_ns;
};

static const struct advice emptied = {
    .message =
        "PyTorch's cache gives memory back to CUDA here and then allocates it again. The host "
        "waits for the GPU to do so.",
    .fix = "do not call empty_cache() in the loop. If nothing does, the GPU is full or fragmented: "
           "use less memory, or PYTORCH_ALLOC_CONF=expandable_segments:True."};

static const struct advice unmapped = {
    .message = "PyTorch's cache gives memory back to CUDA here and then maps it again. The host "
               "waits for the GPU to do so.",
    .fix = "do not call empty_cache() in the loop. If nothing does, the GPU is full: use less "
           "memory."};

static const struct advice running_ahead = {
    .message = "PyTorch's cache grows while the GPU still uses the blocks that would fit. How much "
               "depends on how far the GPU is behind.",
    .fix = "none is needed, unless memory runs short: it ends when the host is as far ahead as it "
           "gets."};

static const struct advice by_variant[] = {
    [DEVICE_CACHE] =
        {.message = "PyTorch's cache has no block that fits, so it keeps asking CUDA for more.",
         .fix = "keep shapes from growing (pad, or start with the largest batch), and "
                "free what each step allocates."},
    [PINNED_CACHE] = {.message = "PyTorch keeps pinning new host memory, which takes milliseconds "
                                 "each time.",
                      .fix = "reuse a pinned buffer, or let go of earlier ones."},
    [DEVICE] = {.message =
                    "Device memory is allocated or freed again and again, and cudaFree waits "
                    "for the GPU.",
                .fix = "allocate it once and reuse it, or use cudaMallocAsync."},
    [PINNED] = {.message = "Host memory is pinned or unpinned again and again, which takes "
                           "milliseconds each time.",
                .fix = "pin one buffer once, and reuse it."},
};

static enum variant variant_of(const struct event *event)
{
    guint kind = event->record.kind;
    gboolean for_cache = event->record.flags & EVENT_FOR_CACHE;
    if (kind == EVENT_DEVICE_ALLOC || kind == EVENT_DEVICE_FREE)
        return for_cache ? DEVICE_CACHE : DEVICE;
    if (kind == EVENT_PINNED_ALLOC || kind == EVENT_PINNED_FREE)
        return for_cache ? PINNED_CACHE : PINNED;
    return 0;
}

static void churn_clear(void *churn)
{
    g_free(((struct churn *)churn)->allocations);
    g_free(((struct churn *)churn)->releases);
    g_free(((struct churn *)churn)->unpolled);
}

static struct churn *churn_for(GArray *all, const struct rank *rank, const struct event *event,
                               enum variant variant)
{
    const struct frame *location = variant >= DEVICE ? event->origin->location : NULL;
    for (guint i = 0; i < all->len; i++) {
        struct churn *churn = &g_array_index(all, struct churn, i);
        if (churn->variant == variant && churn->location == location)
            return churn;
    }
    struct churn churn = {variant,
                          location,
                          .allocations = steady_new_series(&rank->steady),
                          .releases = steady_new_series(&rank->steady),
                          .unpolled = steady_new_series(&rank->steady),
                          .least_bytes = G_MAXUINT64};
    g_array_append_val(all, churn);
    return &g_array_index(all, struct churn, all->len - 1);
}

/* gloo stages each tensor in pinned memory, which is free again once its own threads get to it. */
static gboolean depends_on_timing(const struct event *event)
{
    const struct stack *at = variant_of(event) == PINNED_CACHE ? event->origin->stack : NULL;
    while (at && !g_str_has_prefix(at->frame->function, "c10d::ProcessGroupGloo::"))
        at = at->caller;
    return at || event->record.flags & EVENT_POLLED;
}

static void add_event(struct churn *churn, const struct event *event)
{
    guint kind = event->record.kind;
    gboolean allocates = kind == EVENT_DEVICE_ALLOC || kind == EVENT_PINNED_ALLOC;
    *(allocates ? &churn->allocation : &churn->release) = event;
    (allocates ? churn->allocations : churn->releases)[event->step]++;
    if (event->wait.kind)
        churn->wait = event->wait;
    churn->unpolled[event->step] += allocates && !depends_on_timing(event);
    churn->least_bytes = MIN(churn->least_bytes, event->record.amount);
    churn->most_bytes = MAX(churn->most_bytes, event->record.amount);
    churn->duration_ns += event->record.duration_ns;
}

/* FALSE if it has settled, as a cache does once it has met every shape. */
static gboolean describe(struct finding *finding, const struct steady *steady,
                         const guint64 *series)
{
    guint later_steps = 0; /* steady ones, after the last in which it happened */
    for (guint step = 0; step < steady->timeline->steps->len; step++) {
        later_steps = series[step] > 0 ? 0 : later_steps + steady_holds(steady, step);
        finding->total += series[step];
        finding->steps_fired += series[step] > 0;
        if (series[step] > 0 && !finding->first_step)
            finding->first_step = step + 1;
    }
    finding->is_rare = !steady_is_half(finding->steps_fired, steady->count);
    finding->per_step = steady_per_step(steady, series);
    finding->severity = steady_is_regular(steady, series) && later_steps <= steady->count / 4
                            ? SEVERITY_WARNING
                            : SEVERITY_NOTE;
    return finding->steps_fired > 1 && later_steps < steady->count / 2;
}

/* A free that only undoes the allocation at another line is left to that one's finding. */
static gboolean has_allocations(const GArray *all, enum variant variant)
{
    for (guint i = 0; i < all->len; i++) {
        const struct churn *churn = &g_array_index(all, struct churn, i);
        if (churn->variant == variant && churn->allocation)
            return TRUE;
    }
    return FALSE;
}

static void add_finding(GArray *findings, const struct steady *steady, const struct churn *churn)
{
    struct finding allocating = {
        &allocator_churn,
        .variant = (int)churn->variant,
        .steady_steps = steady->count,
        .least_bytes = churn->least_bytes,
        .most_bytes = churn->most_bytes,
        .blocked_ns = (double)churn->duration_ns / steady->count,
        .ranks = 1,
    };
    struct finding releasing = allocating, unpolled = allocating;
    gboolean allocates = describe(&allocating, steady, churn->allocations);
    /* Even one is kept if it waits, so that a baseline of a short run has it too. */
    gboolean releases = describe(&releasing, steady, churn->releases) ||
                        (!churn->location && releasing.total > 0 && wait_is_steady(&churn->wait));
    gboolean is_emptied = !churn->location && releases && releasing.severity >= allocating.severity;
    if (!allocates && !releases)
        return;
    gboolean shows_release = is_emptied || !allocates;
    struct finding finding = shows_release ? releasing : allocating;
    const struct advice *advice = &by_variant[churn->variant];
    if (is_emptied)
        advice = churn->release->record.flags & EVENT_ASYNC ? &unmapped : &emptied;
    gboolean goes_on = describe(&unpolled, steady, churn->unpolled);
    if (!shows_release && unpolled.total < finding.total &&
        (!goes_on || unpolled.severity == SEVERITY_NOTE)) {
        /* Any cache takes one more block now and then, when the GPU is a little behind. */
        if (!goes_on && finding.is_rare)
            return;
        finding.severity = SEVERITY_NOTE;
        advice = &running_ahead;
    }
    finding_show_event(&finding, shows_release ? churn->release : churn->allocation);
    if (shows_release)
        finding.wait = churn->wait;
    /* When a cache next grows depends on the order of the shapes. */
    finding.is_harmless = finding.severity == SEVERITY_NOTE && !shows_release && !churn->location;
    finding.message = advice->message;
    finding.fix = advice->fix;
    g_array_append_val(findings, finding);
}

static void examine(const struct rank *rank, GArray *findings)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct churn));
    g_array_set_clear_func(all, churn_clear);
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (!steady_holds(&rank->steady, event->step) || event->origin->is_exempt)
            continue;
        if (variant_of(event))
            add_event(churn_for(all, rank, event, variant_of(event)), event);
        else if (event->wait.kind == WAIT_FREE && !event->wait.depends_on_timing)
            /* An expandable segment syncs its stream, since unmapping does not wait. */
            churn_for(all, rank, event, DEVICE_CACHE)->wait = event->wait;
    }
    for (guint i = 0; i < all->len; i++) {
        const struct churn *churn = &g_array_index(all, struct churn, i);
        if (churn->allocation || !has_allocations(all, churn->variant))
            add_finding(findings, &rank->steady, churn);
    }
}

/* The gate needs the stalls of every line that frees, in steady steps and outside them. */
static int select_wait(const struct event *event)
{
    if (event->wait.kind != WAIT_FREE)
        return 0;
    return variant_of(event) ? (int)variant_of(event) : DEVICE_CACHE;
}

static void judge_wait(struct finding *finding)
{
    finding->is_unlisted = TRUE;
    finding_advise(finding, finding->variant >= DEVICE ? &by_variant[finding->variant] : &emptied);
}

const struct rule allocator_churn = {"allocator-churn", .select = select_wait, .judge = judge_wait,
                                     .examine = examine, .count_varies = TRUE};
