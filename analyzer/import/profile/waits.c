/* The facts about a wait that the recorder has from a call's arguments and answers. A profile has
 * neither, so they are told from the order of the calls and from the streams of their work. */
#include "format/trace_waits.h"
#include "import/profile/replay.h"

enum {
    /* Code that goes through a list of events asks a few times in a row, once about each. */
    LEAST_SPINS = 8,
    /* A collective's wait() sleeps for a millisecond between its queries. */
    LEAST_NAPS = 2,
    NAP_NS = 1000 * 1000,
};

static gboolean trains(const struct replay *replay, const struct thread *thread)
{
    return thread == &replay->threads[replay->profile->main_thread] || thread->runs_backward;
}

static gboolean is_background(const struct replay *replay, const struct thread *thread)
{
    /* With no operators, nothing says which thread trains. */
    return !trains(replay, thread) && !thread->shares_stream &&
           replay->profile->counts[SPAN_NODE] > 0;
}

void replay_use_stream(struct replay *replay, struct thread *thread, const struct work *work)
{
    thread->uses_gpu = TRUE;
    if (!work)
        return;
    thread->last_stream = work->stream;
    if (trains(replay, thread))
        g_hash_table_add(replay->training_streams, GUINT_TO_POINTER(work->stream));
    else
        thread->shares_stream =
            g_hash_table_contains(replay->training_streams, GUINT_TO_POINTER(work->stream));
}

void replay_describe_wait(struct replay *replay, struct thread *thread, struct event_record *event)
{
    /* With no work of its own, a thread that drains the GPU does so for the training loop. */
    gboolean is_in_background =
        is_background(replay, thread) && (thread->uses_gpu || event->kind == EVENT_SYNC_EVENT);
    gboolean awaits_copy = event->kind == EVENT_SYNC_STREAM && event->flags & EVENT_AWAITS_COPY;
    gboolean is_work = event->kind <= EVENT_COPY_UNKNOWN || event->kind == EVENT_LAUNCH ||
                       event->kind == EVENT_MEMSET;
    event->flags |= is_in_background ? EVENT_BACKGROUND : 0;
    if (event->kind == EVENT_COPY_D2H || awaits_copy)
        event->stream = thread->last_stream;
    else if (trace_event_is_sync(event) || event->kind == EVENT_QUERY_LOOP)
        event->stream = TRACE_UNKNOWN_STREAM;
    if (!trace_event_waits(event)) {
        replay->training_work += is_work && !is_in_background;
        return;
    }
    if (!is_in_background && replay->training_work > thread->work_at_last_wait + awaits_copy)
        event->flags |= EVENT_AFTER_WORK;
    if (!(event->flags & EVENT_POLLED))
        thread->work_at_last_wait = replay->training_work;
}

static gboolean is_query(const Profile *profile, const struct span *span)
{
    enum role role = span->kind == SPAN_CALL ? span_role(profile, span) : ROLE_NONE;
    return role == ROLE_EVENT_QUERY || role == ROLE_STREAM_QUERY;
}

/* Python's own spans may come between two queries, and so may calls that only read a setting. */
static gboolean ends_queries(const Profile *profile, const struct span *span)
{
    if (span->kind == SPAN_CALL)
        return profile_name(profile, span->name)->event ||
               span_role(profile, span) == ROLE_EVENT_RECORD;
    return span->kind != SPAN_PYTHON && span->kind != SPAN_BUILTIN && span->kind != SPAN_LINK;
}

guint64 replay_query_loop(const struct replay *replay, struct thread *thread,
                          const struct span *first)
{
    const Profile *profile = replay->profile;
    if (first <= thread->last_query || !(thread->uses_gpu || trains(replay, thread)))
        return 0;
    const struct span *end = span_at(profile->spans, profile->spans->len - 1) + 1;
    const struct span *caller = replay_innermost(thread), *last = first;
    guint queries = 1, naps = 0;
    for (const struct span *next = first + 1; next < end; next++) {
        if (next->thread != first->thread)
            continue;
        if (ends_queries(profile, next))
            break;
        if (!is_query(profile, next))
            continue;
        queries++;
        naps += caller && caller->kind != SPAN_ANNOTATION && next->start_ns < span_end(caller) &&
                next->start_ns - span_end(last) >= NAP_NS;
        last = next;
    }
    thread->last_query = last;
    /* Inside an operator, the caches and the collectives go through their own lists. */
    gboolean spins = queries >= LEAST_SPINS && !(caller && caller->kind == SPAN_OPERATOR);
    return spins || naps >= LEAST_NAPS ? (guint64)MAX(span_end(last) - first->start_ns, 1) : 0;
}
