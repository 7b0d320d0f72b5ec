#include "classify/host_spans.h"

#include <string.h>

#include "base/containers.h"

/* What the stacks of the backward passes and the updates say of the training loop. */
struct loop {
    Classifier *classifier;
    GHashTable *frames;
    GHashTable *call_paths;
    GHashTable *packages; /* the names of the frameworks that run it */
};

/* What all spans at one stack share. */
struct reading {
    gboolean is_made;
    guint64 asking_frames;
    const struct stack *asker;
    const struct origin *origin;
    enum host_part waits_for;
    gboolean is_in_loader;
};

/* A new string, or NULL for the standard library and PyTorch, which are in every job. */
static char *package_of(const struct frame *frame)
{
    if (frame->kind != FRAME_PYTHON || !strstr(frame->path, "-packages/") ||
        g_str_has_prefix(frame->file, "torch/"))
        return NULL;
    return g_strndup(frame->file, strcspn(frame->file, "/"));
}

/* A hash of a frame's function and the lines that call it. It has only Python's frames, since a
 * sample has no others. */
static void *call_path(const struct stack *callee)
{
    guint64 hash = (guintptr)callee->frame->function;
    for (const struct stack *at = callee->caller; at; at = at->caller)
        if (at->frame->kind == FRAME_PYTHON)
            hash = (hash ^ hash >> 32 ^ (guintptr)at->frame) * 0x9e3779b97f4a7c15U;
    return GSIZE_TO_POINTER(hash);
}

static void add_loop_stack(struct loop *loop, const struct stack *stack)
{
    for (; stack && g_hash_table_add(loop->frames, (void *)stack); stack = stack->caller) {
        g_hash_table_add(loop->call_paths, call_path(stack));
        char *package = package_of(stack->frame);
        if (package)
            g_hash_table_add(loop->packages, package);
    }
}

/* The job's own code is the user's, and that of the framework whose loop it is. A library that they
 * call, such as an HTTP client, is not where the fix goes. */
static gboolean is_jobs_code(const struct loop *loop, const struct frame *frame)
{
    if (frame->kind != FRAME_PYTHON || classifier_match(loop->classifier, frame, TRAIT_WRAPPER))
        return FALSE;
    g_autofree char *package = frame->is_installed ? package_of(frame) : NULL;
    return !frame->is_installed || (package && g_hash_table_contains(loop->packages, package));
}

static const struct stack *jobs_line(const struct loop *loop, const struct stack *stack)
{
    while (stack && !is_jobs_code(loop, stack->frame))
        stack = stack->caller;
    return stack;
}

/* `callee` is the Python frame that it asks, or NULL. A generator may also hold the loop itself. */
static gboolean may_ask_for_input(const struct loop *loop, const struct stack *at,
                                  const struct stack *callee)
{
    if (!is_jobs_code(loop, at->frame) ||
        (callee && g_hash_table_contains(loop->call_paths, call_path(callee))))
        return FALSE;
    const struct origin *origin = classifier_origin(loop->classifier, at);
    return !origin->saves_checkpoint &&
           (origin->category == CATEGORY_UNKNOWN || origin->category == CATEGORY_DATA);
}

/* The outermost frame of the loop that asks an iterator for its next item. */
static const struct stack *find_asker(const struct loop *loop, const struct host_span *span)
{
    const struct stack *asker = NULL, *callee = NULL;
    guint64 asking = span->record.asking_frames;
    for (const struct stack *at = span->stack; at && asking; at = at->caller) {
        if (at->frame->kind != FRAME_PYTHON)
            continue;
        if (asking & 1 && may_ask_for_input(loop, at, callee))
            asker = at;
        callee = at;
        asking >>= 1;
    }
    return asker;
}

/* The outermost frame of PyTorch's DataLoader or of its iterator, or NULL. */
static const struct stack *loader_frame(const struct stack *stack)
{
    const struct stack *found = NULL;
    for (; stack; stack = stack->caller)
        if (g_str_equal(stack->frame->file, "torch/utils/data/dataloader.py"))
            found = stack;
    return found;
}

/* By the library that makes the call. */
static enum host_part what_block_waits_for(const struct origin *origin)
{
    for (const struct stack *at = origin->stack; at; at = at->caller) {
        const struct frame *frame = at->frame;
        if (frame->kind == FRAME_PYTHON)
            break;
        if (g_str_has_prefix(frame->function, "c10d::") ||
            g_str_has_prefix(frame->library, "libnccl"))
            return HOST_RANKS;
        if (g_str_has_prefix(frame->library, "libcuda"))
            return HOST_GPU;
    }
    gboolean is_net = origin->category == CATEGORY_NET || origin->category == CATEGORY_NET_SETUP;
    return is_net ? HOST_RANKS : HOST_BLOCKED;
}

static void read_stack(const struct loop *loop, const struct host_span *span,
                       struct reading *reading)
{
    const struct stack *asker = find_asker(loop, span);
    const struct stack *in_loader = loader_frame(span->stack);
    if (!asker && in_loader)
        asker = jobs_line(loop, in_loader->caller);
    const struct stack *line = jobs_line(loop, span->stack);
    const struct origin *origin = classifier_origin_at(loop->classifier, span->stack, line);
    *reading = (struct reading){TRUE,   span->record.asking_frames,   asker,
                                origin, what_block_waits_for(origin), in_loader != NULL};
}

static enum host_part part_of(const struct host_span *span, const struct reading *reading)
{
    if (span->record.part != HOST_RUNNING)
        return span->record.part;
    if (span->record.cause == SPAN_COLLECTION)
        return HOST_GC;
    if (host_span_is_block(span) && reading->waits_for != HOST_BLOCKED)
        return reading->waits_for;
    if (reading->asker || reading->is_in_loader)
        return HOST_INPUT;
    return host_span_is_block(span) ? HOST_BLOCKED : HOST_RUNNING;
}

static void move_time(struct host_time *host, guint step, enum host_part part, guint64 ns)
{
    if (step >= host->steps->len)
        return;
    guint64 *part_ns = host_step_at(host, step)->part_ns;
    guint64 moved_ns = MIN(ns, part_ns[HOST_RUNNING]);
    part_ns[HOST_RUNNING] -= moved_ns;
    part_ns[part] += moved_ns;
}

/* The recorder learns that queries were a loop only when it has ended. So its time is moved here,
 * and a sleep between two of its queries is only a detail of it. */
static void move_query_loops(Timeline *timeline)
{
    struct host_time *host = &timeline->host;
    guint first = 0;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        const struct event_record *loop = &event->record;
        if (loop->kind != EVENT_QUERY_LOOP || loop->flags & EVENT_BACKGROUND)
            continue;
        move_time(host, event->step, HOST_GPU, loop->duration_ns);
        while (first < host->spans->len && host_span_at(host, first)->step < event->step)
            first++;
        for (guint j = first; j < host->spans->len && host_span_at(host, j)->step == event->step;
             j++) {
            struct host_span *span = host_span_at(host, j);
            if (span->record.time_ns - loop->time_ns < loop->duration_ns &&
                span->record.part == HOST_RUNNING)
                span->record.part = HOST_GPU;
        }
    }
}

/* iter(loader) may be on another line than next(). Its time belongs to the line that asks. */
static void place_starts(struct host_time *host)
{
    const struct host_span *first_batch = NULL;
    for (guint i = host->spans->len; i-- > 0;) {
        struct host_span *span = host_span_at(host, i);
        if (span->loader && span->loader->record.flags & LOADER_NEW_WORKERS) {
            first_batch = span;
        } else if (span->loader && span->tends_workers && first_batch) {
            span->asker = first_batch->asker;
            first_batch = NULL;
        }
    }
}

void classify_host_spans(Classifier *classifier, Timeline *timeline)
{
    g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) call_paths = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) packages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) readings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct loop loop = {classifier, frames, call_paths, packages};
    for (guint i = 0; i < timeline->events->len; i++)
        if (event_is_boundary(timeline_event(timeline, i)))
            add_loop_stack(&loop, timeline_event(timeline, i)->stack);
    move_query_loops(timeline);
    for (guint i = 0; i < timeline->host.spans->len; i++) {
        struct host_span *span = host_span_at(&timeline->host, i);
        struct reading *reading = table_get_or_add(readings, span->stack, sizeof *reading);
        if (!reading->is_made || reading->asking_frames != span->record.asking_frames)
            read_stack(&loop, span, reading);
        span->origin = reading->origin;
        span->part = part_of(span, reading);
        span->asker = span->part == HOST_INPUT ? reading->asker : NULL;
        span->is_detail = span->record.part == HOST_INPUT && span->record.cause != SPAN_LOADER;
        span->tends_workers =
            span->loader ? (span->loader->record.flags & LOADER_STARTS) != 0
                         : span->part == HOST_INPUT && !span->is_detail && reading->is_in_loader;
        if (span->record.part == HOST_RUNNING)
            move_time(&timeline->host, span->step, span->part, host_span_own_ns(span));
    }
    place_starts(&timeline->host);
}
