/* Cuspy knows a thread's system id only if Python opened a range on it. So an autograd thread has
 * its CUDA calls under one id and its operators under another. The two are matched here by when
 * they are active. */
#include "import/profile/store.h"

enum {
    MAX_JOINED = 64, /* callers, and engines. Autograd has a thread for each GPU. */
    MIN_PERCENT_INSIDE = 90,
};

struct thread_set {
    guint count;
    guint threads[MAX_JOINED];
};

struct overlaps {
    struct thread_set callers; /* launch kernels, and run no operator */
    struct thread_set engines; /* run nodes */
    gint64 node_end_ns[MAX_JOINED];
    guint64 launches[MAX_JOINED];
    guint64 inside[MAX_JOINED][MAX_JOINED]; /* a caller's launches, during an engine's nodes */
};

/* Adds the thread if it is new. Returns -1 if there is no room. */
static int index_in(struct thread_set *set, guint thread)
{
    for (guint i = 0; i < set->count; i++)
        if (set->threads[i] == thread)
            return (int)i;
    if (set->count == MAX_JOINED)
        return -1;
    set->threads[set->count] = thread;
    return (int)set->count++;
}

static void count_launch(struct overlaps *overlaps, const struct span *launch)
{
    int caller = index_in(&overlaps->callers, launch->thread);
    if (caller < 0)
        return;
    overlaps->launches[caller]++;
    for (guint engine = 0; engine < overlaps->engines.count; engine++)
        if (launch->start_ns < overlaps->node_end_ns[engine])
            overlaps->inside[caller][engine]++;
}

static void count_overlaps(const Profile *profile, struct overlaps *overlaps)
{
    g_autofree gboolean *has_operators = g_new0(gboolean, profile->threads->len);
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        has_operators[span->thread] |= span_is_operator(span);
    }
    for (guint i = 0; i < profile->spans->len; i++) {
        const struct span *span = span_at(profile->spans, i);
        int engine = span->kind == SPAN_NODE ? index_in(&overlaps->engines, span->thread) : -1;
        if (engine >= 0)
            overlaps->node_end_ns[engine] = MAX(overlaps->node_end_ns[engine], span_end(span));
        else if (!has_operators[span->thread] &&
                 profile_name(profile, span->name)->event == EVENT_LAUNCH)
            count_launch(overlaps, span);
    }
}

static guint matching_thread(const struct overlaps *overlaps, guint caller)
{
    const guint64 *inside = overlaps->inside[caller];
    guint best = 0;
    for (guint engine = 1; engine < overlaps->engines.count; engine++)
        if (inside[engine] > inside[best])
            best = engine;
    return 100 * inside[best] >= MIN_PERCENT_INSIDE * overlaps->launches[caller]
               ? overlaps->engines.threads[best]
               : overlaps->callers.threads[caller];
}

void profile_join_threads(Profile *profile)
{
    g_assert(profile->is_sorted);
    g_autofree struct overlaps *overlaps = g_new0(struct overlaps, 1);
    count_overlaps(profile, overlaps);
    for (guint caller = 0; caller < overlaps->callers.count; caller++) {
        guint thread = matching_thread(overlaps, caller);
        for (guint i = 0; i < profile->spans->len; i++)
            if (span_at(profile->spans, i)->thread == overlaps->callers.threads[caller])
                span_at(profile->spans, i)->thread = thread;
    }
}
