/* Puts a profile in order, and finds what it does not mark: whole steps, passes and clipping. */
#include <string.h>

#include "import/profile/store.h"

enum {
    /* Cuspy adds times up as doubles, so its profile may seem to stop just before its last event.
     */
    ROUNDING_NS = 100,
};

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    if (a->duration_ns == b->duration_ns || MIN(a->kind, b->kind) <= SPAN_LINK)
        return (int)a->kind - (int)b->kind;
    return a->duration_ns > b->duration_ns ? -1 : 1;
}

static int compare_work(const void *left, const void *right)
{
    const struct work *a = left;
    const struct work *b = right;
    if (a->correlation != b->correlation)
        return a->correlation < b->correlation ? -1 : 1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* Not Python, which runs the profiler too, nor a call that only asks. */
static gboolean is_work(const Profile *profile, const struct span *span)
{
    return span->kind == SPAN_NODE || span->kind == SPAN_OPERATOR ||
           (span->kind == SPAN_CALL && profile_name(profile, span->name)->event);
}

/* Older releases make a tensor for each range, just before it begins: for a step's mark too. */
static guint count_work(const Profile *profile, gint64 from_ns, gint64 to_ns)
{
    guint count = 0;
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        count += span->start_ns >= from_ns && span->start_ns < to_ns && is_work(profile, span) &&
                 span_role(profile, span) != ROLE_NEW_TENSOR;
    }
    return count;
}

static void find_extent(Profile *profile)
{
    profile->begin_ns = G_MAXINT64;
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        profile->begin_ns = MIN(profile->begin_ns, span->start_ns);
        profile->end_ns = MAX(profile->end_ns, is_work(profile, span) ? span_end(span) : 0);
        profile->end_ns = MAX(profile->end_ns, span->start_ns);
    }
    for (guint i = 0; profile->spans->len == 0 && i < profile->work->len; i++) {
        const struct work *work = &g_array_index(profile->work, struct work, i);
        profile->begin_ns = MIN(profile->begin_ns, work->start_ns ? work->start_ns : G_MAXINT64);
        profile->end_ns = MAX(profile->end_ns, work->start_ns + (gint64)work->duration_ns);
    }
    profile->end_ns = MAX(profile->end_ns, profile->stop_ns);
    profile->begin_ns = MIN(profile->begin_ns, profile->end_ns);
}

/* Each call of step() begins a mark, so a loop that ends first leaves a last one with little in it.
 * A profiler that is stopped by the clock cuts one short. */
static gboolean last_mark_is_partial(const Profile *profile)
{
    const struct span *last = span_at(profile->steps, profile->steps->len - 1), *before = last - 1;
    return (profile->stop_ns && span_end(last) > profile->stop_ns + ROUNDING_NS) ||
           2 * count_work(profile, last->start_ns, span_end(last)) <
               count_work(profile, before->start_ns, span_end(before));
}

static void end_step_at(Profile *profile, gint64 time_ns, guint thread)
{
    struct span end = {MIN(time_ns, profile->end_ns), .thread = thread, .kind = SPAN_STEP_END};
    g_array_append_val(profile->spans, end);
}

static void add_step_ends(Profile *profile)
{
    GArray *marks = profile->steps;
    /* Up to the first optimizer call is a part of a step, or the one that sets everything up. */
    profile->warm_up_steps = marks->len == 0;
    if (marks->len == 0)
        return;
    g_array_sort(marks, compare_spans);
    if (!profile->stop_ns)
        profile->end_ns = MAX(profile->end_ns, span_end(span_at(marks, marks->len - 1)));
    if (marks->len > 1 && last_mark_is_partial(profile))
        g_array_set_size(marks, marks->len - 1);
    const struct span *first = span_at(marks, 0);
    if (count_work(profile, 0, first->start_ns) > 0) {
        end_step_at(profile, first->start_ns, first->thread);
        profile->warm_up_steps++;
    } else {
        profile->begin_ns = MIN(first->start_ns, profile->end_ns);
    }
    profile->warm_up_steps += g_str_has_suffix(profile_name(profile, first->name)->text, "#0");
    for (guint i = 0; i < marks->len; i++)
        end_step_at(profile, span_end(span_at(marks, i)), span_at(marks, i)->thread);
}

/* The one that calls the optimizer, else the process's first, else the first to run an operator. */
static guint find_main_thread(const Profile *profile)
{
    guint best = 0, best_claim = 0;
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        if (span->kind == SPAN_OPTIMIZER_END)
            return span->thread;
        guint32 id = g_array_index(profile->threads, guint32, span->thread);
        guint claim = span->kind != SPAN_OPERATOR ? 0 : id == profile->pid ? 2 : 1;
        best = claim > best_claim ? span->thread : best;
        best_claim = MAX(best_claim, claim);
    }
    return best;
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
        if (is_work(profile, span) && span->thread == profile->main_thread)
            break;
    }
    return NULL;
}

/* Some tools leave sync calls out. That shows if a number is read from the GPU with no stream sync
 * anywhere, or if there is no sync at all, though the profiler ends with one. */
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
        read = name->role == ROLE_SCALAR_READ ? span : read;
        has_read |= name->event == EVENT_COPY_UNKNOWN && strstr(name->text, "Async") && read &&
                    read->thread == span->thread && span->start_ns < span_end(read);
    }
    return has_read || (profile->counts[SPAN_CALL] > 0 && !has_sync && !profile->is_from_cuspy);
}

static void infer(Profile *profile, const char *name, gint64 from_ns, gint64 to_ns)
{
    struct span span = {from_ns,
                        (guint64)MAX(to_ns - from_ns, 0),
                        profile->main_thread,
                        profile_intern(profile, SPAN_INFERRED, name),
                        SPAN_INFERRED,
                        0};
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
            first = first ? first : span;
            last = span;
        } else if (first && is_main && span->kind == SPAN_OPERATOR &&
                   span->start_ns == last->start_ns) {
            end_ns = MAX(end_ns, span_end(span));
        } else if (first && (span->kind == SPAN_NODE || span->kind < SPAN_LINK)) {
            infer(profile, FRAME_FORWARD_PASS, first->start_ns, end_ns);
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
        enum role role = span->thread == profile->main_thread ? span_role(profile, span) : 0;
        if (span->kind == SPAN_NODE || span->kind == SPAN_STEP_END || role == ROLE_OPTIMIZER) {
            has_gradients = span->kind == SPAN_NODE;
            norms = NULL;
        } else if (role == ROLE_NORMS && has_gradients && !norms) {
            norms = span;
        } else if (role == ROLE_SCALING && norms) {
            infer(profile, FRAME_CLIPPING, norms->start_ns, span_end(span));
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
