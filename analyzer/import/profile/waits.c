/* Infers what the recorder learns about a wait from a call's arguments and results. A profile has
 * neither, so this uses the order of the calls and the streams of their work. */
#include "format/trace_waits.h"
#include "import/profile/replay.h"

enum {
    /* Code that goes through a list of events also makes a few queries in a row, one for each
     * event. A busy-wait makes more. */
    MIN_SPINS = 8,
    /* A collective's wait() sleeps for a millisecond between its queries. */
    MIN_SLEEPS = 2,
    SLEEP_NS = 1000 * 1000,
};

static gboolean is_training_thread(const struct replay *replay, const struct thread *thread)
{
    return thread == &replay->threads[replay->profile->main_thread] || thread->runs_backward;
}

static gboolean is_background(const struct replay *replay, const struct thread *thread)
{
    /* With no operators, nothing says which thread trains. */
    return !is_training_thread(replay, thread) && !thread->shares_stream &&
           replay->profile->counts[SPAN_NODE] > 0;
}

void replay_use_stream(struct replay *replay, struct thread *thread, const struct work *work)
{
    thread->uses_gpu = TRUE;
    if (!work)
        return;
    thread->last_stream = work->stream;
    if (is_training_thread(replay, thread))
        g_hash_table_add(replay->training_streams, GUINT_TO_POINTER(work->stream));
    else
        thread->shares_stream =
            g_hash_table_contains(replay->training_streams, GUINT_TO_POINTER(work->stream));
}

void replay_describe_wait(struct replay *replay, struct thread *thread, struct event_record *event)
{
    /* A thread that has queued no work and syncs a stream or the device is waiting on behalf of the
     * training loop, so it is not in the background. */
    gboolean is_in_background =
        is_background(replay, thread) && (thread->uses_gpu || event->kind == EVENT_SYNC_EVENT);
    gboolean awaits_copy = event->kind == EVENT_SYNC_STREAM && event->flags & EVENT_AWAITS_COPY;
    if (is_in_background)
        event->flags |= EVENT_BACKGROUND;
    if (event->kind == EVENT_COPY_D2H || awaits_copy)
        event->stream = thread->last_stream;
    else if (trace_event_is_sync(event) || event->kind == EVENT_QUERY_LOOP)
        event->stream = TRACE_UNKNOWN_STREAM;
    if (!trace_event_waits(event)) {
        if (kind_queues_work(event->kind) && !is_in_background)
            replay->training_work++;
        return;
    }
    /* The copy that a sync completes is not earlier work. */
    guint64 own_work = awaits_copy ? 1 : 0;
    if (!is_in_background && replay->training_work > thread->work_at_last_wait + own_work)
        event->flags |= EVENT_AFTER_WORK;
    if (!(event->flags & EVENT_POLLED))
        thread->work_at_last_wait = replay->training_work;
}

/* Python's own spans may come between two queries, and so may calls that only read a setting. */
static gboolean ends_queries(const Profile *profile, const struct span *span)
{
    if (span->kind == SPAN_CALL)
        return profile_name(profile, span->name)->event ||
               span_role(profile, span) == ROLE_EVENT_RECORD;
    return !span_is_python_call(span) && span->kind != SPAN_LINK;
}

guint64 replay_query_loop(const struct replay *replay, struct thread *thread,
                          const struct span *first)
{
    const Profile *profile = replay->profile;
    if (first <= thread->last_query || !(thread->uses_gpu || is_training_thread(replay, thread)))
        return 0;
    const struct span *end = span_at(profile->spans, profile->spans->len - 1) + 1;
    const struct span *caller = replay_innermost(thread), *last = first;
    guint queries = 1, sleeps = 0;
    for (const struct span *next = first + 1; next < end; next++) {
        if (next->thread != first->thread)
            continue;
        if (ends_queries(profile, next))
            break;
        if (!role_is_query(span_role(profile, next)))
            continue;
        queries++;
        if (caller && caller->kind != SPAN_ANNOTATION && next->start_ns < span_end(caller) &&
            next->start_ns - span_end(last) >= SLEEP_NS)
            sleeps++;
        last = next;
    }
    thread->last_query = last;
    /* Inside an operator, many queries in a row are an allocator or a collective going through its
     * own list of events. */
    gboolean spins = queries >= MIN_SPINS && !(caller && caller->kind == SPAN_OPERATOR);
    return spins || sleeps >= MIN_SLEEPS ? (guint64)MAX(span_end(last) - first->start_ns, 1) : 0;
}
