#include "gpu/activity.h"

#include "base/times.h"
#include "gpu/clock.h"
#include "rank/notices.h"

/* A step counts as watched from this share of it on, since a window opens a little after the step
 * begins. */
#define LEAST_SHARE_WATCHED 0.9

/* base/times.h sorts and searches by an element's first field. */
G_STATIC_ASSERT(offsetof(struct gpu_window_record, begin_ns) == 0);
G_STATIC_ASSERT(offsetof(struct period, host_end_ns) == 0);
G_STATIC_ASSERT(offsetof(struct wait, begin_ns) == 0);

static GArray *find_step_ends(const Timeline *timeline)
{
    GArray *ends = g_array_new(FALSE, FALSE, sizeof(guint64));
    guint64 end_ns = 0;
    for (guint i = 0; i < timeline->steps->len; i++) {
        guint mark = timeline_step(timeline, i)->last_event;
        end_ns = MAX(end_ns, timeline_event(timeline, mark)->record.time_ns);
        g_array_append_val(ends, end_ns);
    }
    return ends;
}

/* Cuts the windows into periods at the ends of steps. */
static void divide_windows(GpuActivity *activity, const GArray *step_ends)
{
    guint64 now_ns = 0;
    for (guint i = 0; i < activity->windows->len; i++) {
        const struct gpu_window_record *window = gpu_window(activity, i);
        now_ns = MAX(now_ns, window->begin_ns);
        while (now_ns < window->end_ns) {
            guint step = times_until(step_ends, now_ns);
            guint64 end_ns = step < step_ends->len
                                 ? MIN(window->end_ns, g_array_index(step_ends, guint64, step))
                                 : window->end_ns;
            const struct period period = {.host_begin_ns = now_ns,
                                          .host_end_ns = end_ns,
                                          .begin_ns = G_MAXUINT64, /* until it has work */
                                          .end_ns = end_ns,
                                          .step = step,
                                          .window = i};
            g_array_append_val(activity->periods, period);
            now_ns = end_ns;
        }
    }
}

static struct period *period_at(const GpuActivity *activity, guint64 time_ns)
{
    guint index = times_until(activity->periods, time_ns);
    struct period *period = index < activity->periods->len ? gpu_period(activity, index) : NULL;
    return period && period->host_begin_ns <= time_ns ? period : NULL;
}

struct period *gpu_period_of(const GpuActivity *activity, const struct gpu_work_record *record)
{
    return period_at(activity, gpu_work_queued_ns(record));
}

/* Adds each piece of lost work to the period that queued it. Work from the step just before a
 * window goes to that window's first period, since it may have run then. */
static void count_lost_work(GpuActivity *activity, const GArray *lost_ns, const GArray *step_ends)
{
    for (guint i = 0; i < lost_ns->len; i++) {
        guint64 queued_ns = g_array_index(lost_ns, guint64, i);
        guint index = times_until(activity->periods, queued_ns);
        if (index < activity->periods->len &&
            times_until(step_ends, queued_ns) + 1 >= gpu_period(activity, index)->step)
            gpu_period(activity, index)->lost++;
    }
}

/* Stretches each period from its first work to its last. Work that was queued just before a period,
 * outside any window, sets that period's entry in `earlier_ends` to when it ends. FALSE if no
 * period has work. */
static gboolean fit_periods_to_work(GpuActivity *activity, gboolean rank_has_steps,
                                    guint64 *earlier_ends)
{
    gboolean has_work = FALSE;
    for (guint i = 0; i < activity->work->len; i++) {
        const struct gpu_work *work = gpu_work_at(activity->work, i);
        guint64 queued_ns = gpu_work_queued_ns(work->record);
        guint64 end_ns = gpu_work_end_ns(work->record);
        guint index = times_until(activity->periods, queued_ns);
        if (index == activity->periods->len)
            continue;
        struct period *period = gpu_period(activity, index);
        if (period->host_begin_ns <= queued_ns && !(work->is_left_over && rank_has_steps)) {
            period->begin_ns = MIN(period->begin_ns, work->record->start_ns);
            period->end_ns = MAX(period->end_ns, end_ns);
            has_work = TRUE;
        } else if (work->step + 1 >= period->step) {
            earlier_ends[index] = MAX(earlier_ends[index], end_ns);
        }
    }
    return has_work;
}

/* When a window opens, the GPU may still have earlier work. If that has no records, the GPU is
 * taken to be as far behind then as it is when the step ends. */
static guint64 find_gpu_begin(const struct period *period, guint64 earlier_end_ns)
{
    if (earlier_end_ns)
        return MAX(earlier_end_ns, period->host_begin_ns);
    guint64 lag_ns = period->end_ns - period->host_end_ns;
    return CLAMP(period->begin_ns, period->host_begin_ns, period->host_begin_ns + lag_ns);
}

/* Makes each period begin on the GPU where the one before it ends. */
static void join_periods(GpuActivity *activity, const guint64 *earlier_ends)
{
    guint64 now_ns = 0;
    gboolean has_seen_work = FALSE; /* in this window */
    for (guint i = 0; i < activity->periods->len; i++) {
        struct period *period = gpu_period(activity, i);
        if (i > 0 && period[-1].host_end_ns < period->host_begin_ns)
            has_seen_work = FALSE;
        if (!has_seen_work)
            now_ns = MAX(now_ns, find_gpu_begin(period, earlier_ends[i]));
        has_seen_work |= earlier_ends[i] || period->begin_ns != G_MAXUINT64;
        period->begin_ns = now_ns;
        period->end_ns = now_ns = MAX(now_ns, period->end_ns);
    }
}

static gboolean is_steady_step(const struct period *period, const struct steady *steady)
{
    return steady_holds(steady, period->step) &&
           (double)(period->host_end_ns - period->host_begin_ns) >=
               LEAST_SHARE_WATCHED *
                   (double)timeline_step(steady->timeline, period->step)->duration_ns;
}

/* Marks the periods to count, and returns how many there are. With `steady` NULL, they need not be
 * steady steps. */
static guint mark_counted_periods(GpuActivity *activity, const struct steady *steady,
                                  gboolean only_whole)
{
    guint count = 0;
    for (guint i = 0; i < activity->periods->len; i++) {
        struct period *period = gpu_period(activity, i);
        period->is_counted = (!steady || is_steady_step(period, steady)) &&
                             (!only_whole || gpu_period_is_whole(activity, period));
        count += period->is_counted;
    }
    activity->steps = steady ? count : 0;
    activity->is_whole = only_whole;
    return count;
}

/* Steady steps are preferred to other periods, and then periods that lost no record. */
static void choose_periods(GpuActivity *activity, const struct steady *steady)
{
    if (mark_counted_periods(activity, steady, TRUE) > 0 ||
        mark_counted_periods(activity, steady, FALSE) > 0)
        return;
    if (mark_counted_periods(activity, NULL, TRUE) == 0)
        mark_counted_periods(activity, NULL, FALSE);
}

/* With no steps to go by, what comes before the first work is the job's set-up. */
static void skip_set_up(GpuActivity *activity)
{
    guint64 first_ns = G_MAXUINT64;
    for (guint i = 0; i < activity->work->len; i++)
        first_ns = MIN(first_ns, gpu_work_at(activity->work, i)->record->start_ns);
    for (guint i = 0; i < activity->periods->len; i++) {
        struct period *period = gpu_period(activity, i);
        period->begin_ns = CLAMP(first_ns, period->begin_ns, period->end_ns);
    }
}

static void add_lanes(GpuActivity *activity)
{
    const GArray *work = activity->work;
    for (guint first = 0, next = 0; first < work->len && activity->lanes->len < MOST_GPUS;
         first = next) {
        guint device = gpu_work_at(work, first)->record->device;
        while (next < work->len && gpu_work_at(work, next)->record->device == device)
            next++;
        struct gpu_lane lane = gpu_lane_of(gpu_work_at(work, first), next - first);
        g_array_append_val(activity->lanes, lane);
    }
}

/* The threads that run the loop or launch kernels. A thread that only logs or loads may wait all
 * the time, and hold up nothing. The set has NULL if no kernel's thread is known. */
static GHashTable *find_feeding_threads(const GpuActivity *activity, const Timeline *timeline)
{
    GHashTable *threads = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < activity->work->len; i++) {
        const struct gpu_work_record *record = gpu_work_at(activity->work, i)->record;
        if (record->kind == GPU_KERNEL && record->thread)
            g_hash_table_add(threads, GUINT_TO_POINTER(record->thread));
    }
    if (g_hash_table_size(threads) == 0)
        g_hash_table_add(threads, NULL);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->record.thread &&
            (event_is_boundary(event) || (event->record.kind == EVENT_LAUNCH && !event->is_tally)))
            g_hash_table_add(threads, GUINT_TO_POINTER(event->record.thread));
    }
    return threads;
}

static void add_waits(GpuActivity *activity, const Timeline *timeline)
{
    g_autoptr(GHashTable) threads = find_feeding_threads(activity, timeline);
    gboolean takes_any_thread = g_hash_table_contains(threads, NULL);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        const struct event_record *record = &event->record;
        if (event->is_tally || !event->wait.kind || !period_at(activity, record->time_ns) ||
            !(takes_any_thread || g_hash_table_contains(threads, GUINT_TO_POINTER(record->thread))))
            continue;
        const struct wait wait = {record->time_ns,
                                  record->time_ns + MIN(record->duration_ns, G_MAXINT64), event};
        g_array_append_val(activity->waits, wait);
    }
    times_sort(activity->waits);
}

static void add_work(GpuActivity *activity, const struct rank *rank, const GArray *step_ends)
{
    struct checked_work checked = gpu_clock_check(rank, activity->windows, step_ends);
    activity->records = checked.records;
    activity->clock_shift_ns = checked.shift_ns;
    activity->work = gpu_work_of(rank, checked.records, step_ends);
    count_lost_work(activity, checked.lost_ns, step_ends);
    g_array_unref(checked.lost_ns);
    if (checked.shift_ns)
        notices_add(rank->notices, NOTICE_GPU_CLOCK_SHIFTED);
    if (checked.impossible)
        notices_add(rank->notices, NOTICE_IMPOSSIBLE_GPU_TIMES);
}

GpuActivity *gpu_activity_new(const struct rank *rank)
{
    const Trace *trace = rank->trace;
    if (trace->gpu_work->len == 0 || trace->process.flags & PROCESS_NULL_DEVICE)
        return NULL;
    g_autoptr(GArray) step_ends = find_step_ends(rank->timeline);
    g_autoptr(GpuActivity) activity = g_new0(GpuActivity, 1);
    activity->lanes = g_array_new(FALSE, FALSE, sizeof(struct gpu_lane));
    activity->windows = g_array_copy(trace->gpu_windows);
    activity->periods = g_array_new(FALSE, FALSE, sizeof(struct period));
    activity->waits = g_array_new(FALSE, FALSE, sizeof(struct wait));
    g_array_set_clear_func(activity->lanes, gpu_lane_clear);
    times_sort(activity->windows);
    divide_windows(activity, step_ends);
    add_work(activity, rank, step_ends);
    g_autofree guint64 *earlier_ends = g_new0(guint64, activity->periods->len + 1);
    if (!fit_periods_to_work(activity, step_ends->len > 0, earlier_ends))
        return NULL;
    join_periods(activity, earlier_ends);
    choose_periods(activity, &rank->steady);
    if (activity->steps == 0)
        skip_set_up(activity);
    add_lanes(activity);
    add_waits(activity, rank->timeline);
    return g_steal_pointer(&activity);
}

void gpu_activity_free(GpuActivity *activity)
{
    g_array_unref(activity->records);
    g_array_unref(activity->work);
    g_array_unref(activity->lanes);
    g_array_unref(activity->windows);
    g_array_unref(activity->periods);
    g_array_unref(activity->waits);
    g_free(activity);
}
