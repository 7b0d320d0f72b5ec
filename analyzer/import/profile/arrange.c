/* Puts a profile in order, and finds what it does not mark: whole steps, passes and clipping. */
#include <string.h>

#include "base/containers.h"
#include "import/profile/store.h"

enum {
    /* Cuspy adds times as doubles, so a profile may seem to stop just before its last event. */
    ROUNDING_NS = 100,
};

/* Orders spans that start together. Instants come first, so that they are outside whatever begins
 * with them. Of two other spans of equal length, the one with the lower level holds the other. */
static const int nesting_levels[SPAN_KIND_COUNT] = {
    [SPAN_OPTIMIZER_END] = 1, [SPAN_STEP_END] = 2,  [SPAN_LINK] = 3,    [SPAN_INFERRED] = 4,
    [SPAN_CALL_STACK] = 5,    [SPAN_PYTHON] = 6,    [SPAN_BUILTIN] = 7, [SPAN_ANNOTATION] = 8,
    [SPAN_NODE] = 9,          [SPAN_OPERATOR] = 10, [SPAN_CALL] = 11,   [SPAN_MEMORY] = 12,
};

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    if (a->start_ns != b->start_ns)
        return COMPARE(a->start_ns, b->start_ns);
    if (a->duration_ns == b->duration_ns || span_is_instant(a) || span_is_instant(b))
        return COMPARE(nesting_levels[a->kind], nesting_levels[b->kind]);
    return COMPARE(b->duration_ns, a->duration_ns); /* the longer holds the shorter */
}

static int compare_work(const void *left, const void *right)
{
    const struct work *a = left;
    const struct work *b = right;
    if (a->correlation != b->correlation)
        return COMPARE(a->correlation, b->correlation);
    return COMPARE(a->start_ns, b->start_ns);
}

/* Operators, and calls that make an event. Python functions do not count, because the profiler's
 * own code is among them. Nor do calls that only query something. */
static gboolean is_job_activity(const Profile *profile, const struct span *span)
{
    return span_is_operator(span) ||
           (span->kind == SPAN_CALL && profile_name(profile, span->name)->event);
}

/* Operators that only create a tensor are not counted: older releases create one just before each
 * range begins, ProfilerStep ranges included. */
static guint count_activity(const Profile *profile, gint64 from_ns, gint64 to_ns)
{
    guint count = 0;
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        if (span->start_ns >= from_ns && span->start_ns < to_ns && is_job_activity(profile, span) &&
            span_role(profile, span) != ROLE_NEW_TENSOR)
            count++;
    }
    return count;
}

static void find_extent(Profile *profile)
{
    profile->begin_ns = G_MAXINT64;
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        profile->begin_ns = MIN(profile->begin_ns, span->start_ns);
        gint64 last_ns = is_job_activity(profile, span) ? span_end(span) : span->start_ns;
        profile->end_ns = MAX(profile->end_ns, last_ns);
    }
    for (guint i = 0; profile->spans->len == 0 && i < profile->work->len; i++) {
        const struct work *work = &g_array_index(profile->work, struct work, i);
        if (work->start_ns != 0)
            profile->begin_ns = MIN(profile->begin_ns, work->start_ns);
        profile->end_ns = MAX(profile->end_ns, work->start_ns + (gint64)work->duration_ns);
    }
    profile->end_ns = MAX(profile->end_ns, profile->stop_ns);
    profile->begin_ns = MIN(profile->begin_ns, profile->end_ns);
}

/* Each call of the profiler's step() begins a ProfilerStep range, so a loop that ends before the
 * profiler does leaves a last range that is nearly empty. A profiler that is stopped by a timer
 * cuts its last range short. */
static gboolean last_mark_is_partial(const Profile *profile)
{
    const struct span *last = span_at(profile->steps, profile->steps->len - 1);
    const struct span *before = span_at(profile->steps, profile->steps->len - 2);
    if (profile->stop_ns && span_end(last) > profile->stop_ns + ROUNDING_NS)
        return TRUE;
    return 2 * count_activity(profile, last->start_ns, span_end(last)) <
           count_activity(profile, before->start_ns, span_end(before));
}

static void end_step_at(Profile *profile, gint64 time_ns, guint thread)
{
    struct span end = {MIN(time_ns, profile->end_ns), .thread = thread, .kind = SPAN_STEP_END};
    g_array_append_val(profile->spans, end);
}

static void add_step_ends(Profile *profile)
{
    GArray *marks = profile->steps;
    if (marks->len == 0) {
        /* Optimizer calls end the steps. What comes before the first call is only part of a step,
         * or is the step that sets everything up. */
        profile->warm_up_steps = 1;
        return;
    }
    g_array_sort(marks, compare_spans);
    if (!profile->stop_ns)
        profile->end_ns = MAX(profile->end_ns, span_end(span_at(marks, marks->len - 1)));
    if (marks->len > 1 && last_mark_is_partial(profile))
        g_array_set_size(marks, marks->len - 1);
    const struct span *first = span_at(marks, 0);
    if (count_activity(profile, 0, first->start_ns) > 0) {
        end_step_at(profile, first->start_ns, first->thread);
        profile->warm_up_steps++;
    } else {
        profile->begin_ns = MIN(first->start_ns, profile->end_ns);
    }
    /* ProfilerStep#0 is the first step of the run. */
    if (g_str_has_suffix(profile_name(profile, first->name)->text, "#0"))
        profile->warm_up_steps++;
    for (guint i = 0; i < marks->len; i++)
        end_step_at(profile, span_end(span_at(marks, i)), span_at(marks, i)->thread);
}

/* The thread that calls the optimizer. Failing that, the process's main thread if it runs an
 * operator, and otherwise the first thread that does. */
static guint find_main_thread(const Profile *profile)
{
    const struct span *first_operator = NULL, *main_operator = NULL;
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        if (span->kind == SPAN_OPTIMIZER_END)
            return span->thread;
        if (span->kind != SPAN_OPERATOR)
            continue;
        if (!first_operator)
            first_operator = span;
        if (g_array_index(profile->threads, guint32, span->thread) == profile->pid)
            main_operator = span;
    }
    if (main_operator)
        return main_operator->thread;
    return first_operator ? first_operator->thread : 0;
}

/* The profiler waits for the GPU when it is stopped, unless it is Cuspy. */
static const struct span *find_closing_sync(const Profile *profile)
{
    if (profile->is_from_cuspy)
        return NULL;
    for (guint i = profile->spans->len; i-- > 0;) {
        const struct span *span = span_at(profile->spans, i);
        if (profile_name(profile, span->name)->event == EVENT_SYNC_DEVICE)
            return span;
        if (is_job_activity(profile, span) && span->thread == profile->main_thread)
            break;
    }
    return NULL;
}

/* Some tools leave sync calls out. There are two signs of that: a scalar is read from the GPU
 * though there is no stream sync anywhere, or there is no sync at all though the profiler always
 * ends with one. */
static gboolean lacks_syncs(const Profile *profile)
{
    const struct span *read = NULL;
    gboolean has_read = FALSE, has_sync = FALSE;
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        const struct name *name = profile_name(profile, span->name);
        if (name->event == EVENT_SYNC_STREAM)
            return FALSE;
        has_sync |= name->event == EVENT_SYNC_DEVICE || name->event == EVENT_SYNC_EVENT;
        if (name->role == ROLE_SCALAR_READ)
            read = span;
        has_read |= name->event == EVENT_COPY_UNKNOWN && strstr(name->text, "Async") && read &&
                    read->thread == span->thread && span->start_ns < span_end(read);
    }
    return has_read || (profile->counts[SPAN_CALL] > 0 && !has_sync && !profile->is_from_cuspy);
}

static void add_inferred(Profile *profile, const char *name, gint64 from_ns, gint64 to_ns)
{
    struct span span = {.start_ns = from_ns,
                        .duration_ns = (guint64)MAX(to_ns - from_ns, 0),
                        .thread = profile->main_thread,
                        .name = profile_intern(profile, SPAN_INFERRED, name),
                        .kind = SPAN_INFERRED};
    g_array_append_val(profile->inferred, span);
}

/* A forward pass runs from the first operator that is differentiated to the last. */
static void infer_forward_passes(Profile *profile)
{
    const struct span *first = NULL, *last = NULL;
    gint64 end_ns = 0;
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        gboolean is_main = span->thread == profile->main_thread;
        if (span->kind == SPAN_LINK && is_main) {
            if (!first)
                first = span;
            last = span;
        } else if (first && is_main && span->kind == SPAN_OPERATOR &&
                   span->start_ns == last->start_ns) {
            end_ns = MAX(end_ns, span_end(span));
        } else if (first && (span->kind == SPAN_NODE || span_ends_step(span))) {
            add_inferred(profile, FRAME_FORWARD_PASS, first->start_ns, end_ns);
            first = NULL;
        }
    }
}

/* clip_grad_norm_ takes all the norms and then scales all the gradients, before the optimizer. */
static void infer_clipping(Profile *profile)
{
    const struct span *norms = NULL;
    gboolean has_gradients = FALSE;
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        enum role role =
            span->thread == profile->main_thread ? span_role(profile, span) : ROLE_NONE;
        if (span->kind == SPAN_NODE || span->kind == SPAN_STEP_END || role == ROLE_OPTIMIZER) {
            has_gradients = span->kind == SPAN_NODE;
            norms = NULL;
        } else if (role == ROLE_NORMS && has_gradients && !norms) {
            norms = span;
        } else if (role == ROLE_SCALING && norms) {
            add_inferred(profile, FRAME_CLIPPING, norms->start_ns, span_end(span));
            norms = NULL;
        }
    }
}

void profile_arrange(Profile *profile)
{
    profile_mend_old_release(profile);
    find_extent(profile);
    add_step_ends(profile);
    g_array_sort(profile->spans, compare_spans);
    g_array_sort(profile->work, compare_work);
    profile->is_sorted = TRUE;
    if (profile->is_from_cuspy)
        profile_join_threads(profile);
    profile->main_thread = find_main_thread(profile);
    profile->closing_sync = find_closing_sync(profile);
    profile->lacks_syncs = lacks_syncs(profile);
    if (profile->counts[SPAN_PYTHON] + profile->counts[SPAN_CALL_STACK] > 0)
        return;
    infer_forward_passes(profile);
    infer_clipping(profile);
    g_array_sort(profile->inferred, compare_spans);
}
