/* Errors below the limits here, and drift within a window, are not corrected. Nor is a late clock
 * on a GPU that never waits for the host. */
#include "gpu/clock.h"

#include "base/containers.h"
#include "base/times.h"
#include "gpu/work.h"

enum {
    LAUNCH_NS = 8000,         /* from a call to its start on an idle GPU: 4 to 11 us on A100s */
    LAUNCH_SPREAD_NS = 20000, /* delays that differ by no more than this agree */
    LONGEST_LAUNCH_NS = 50000,
    /* An estimate needs this many records that agree, and one in a hundred of them all. */
    LEAST_AGREEING = 8,
    AGREEING_DIVISOR = 100,
    IDLE_NS = 10000, /* longer than the gap between two queued kernels */
    LARGEST_SHIFT_NS = 100000000,
    TOO_EARLY_NS = 100000,    /* work cannot start this long before its call */
    TOO_LATE_NS = 1000000000, /* or end this long after its record was fetched */
    LONGEST_ROUND = 96, /* the recorder's ROUND_MAX_STEPS: by then it has fetched the records */
};

/* From a call to the start of its work. */
struct delay {
    gint64 ns;
    gboolean gpu_was_idle;
};

static int compare_delays(const void *left, const void *right)
{
    gint64 a = ((const struct delay *)left)->ns, b = ((const struct delay *)right)->ns;
    return COMPARE(a, b);
}

/* `records` are of one device, in order of start. */
static GArray *sorted_delays(const struct gpu_work_record *records, guint count)
{
    GArray *delays = g_array_new(FALSE, FALSE, sizeof(struct delay));
    guint64 busy_until_ns = 0;
    for (const struct gpu_work_record *record = records; record < records + count; record++) {
        const struct delay delay = {(gint64)(record->start_ns - record->queued_ns),
                                    record->start_ns >= busy_until_ns + IDLE_NS};
        if (record->queued_ns && delay.ns > -LARGEST_SHIFT_NS && delay.ns < LARGEST_SHIFT_NS)
            g_array_append_val(delays, delay);
        busy_until_ns = MAX(busy_until_ns, gpu_work_end_ns(record));
    }
    g_array_sort(delays, compare_delays);
    return delays;
}

/* A long delay may only mean that the queue was full. It shows a late clock only if no delay is
 * short, and the GPU was idle before the work. */
static gboolean shows_late_clock(const struct delay *delays, guint first, guint end)
{
    guint agreeing = 0;
    for (guint i = first; i < end && delays[i].ns - delays[first].ns <= LAUNCH_SPREAD_NS; i++)
        agreeing += delays[i].gpu_was_idle;
    return delays[first].ns > LONGEST_LAUNCH_NS && agreeing >= LEAST_AGREEING &&
           (first == 0 || delays[first - 1].ns < -TOO_EARLY_NS);
}

/* Returns what to add to the GPU's times. The shortest delay that many records share should be that
 * of a launch. A few records may be wrong, so the very shortest will not do. */
static gint64 estimate_shift(const struct gpu_work_record *records, guint count)
{
    g_autoptr(GArray) sorted = sorted_delays(records, count);
    const struct delay *delays = (const void *)sorted->data;
    guint many = MAX(LEAST_AGREEING, count / AGREEING_DIVISOR);
    for (guint i = 0; i + many <= sorted->len; i++) {
        if (delays[i + many - 1].ns - delays[i].ns > LAUNCH_SPREAD_NS)
            continue;
        gboolean is_off =
            delays[i].ns < -LAUNCH_SPREAD_NS || shows_late_clock(delays, i, sorted->len);
        return is_off ? LAUNCH_NS - delays[i].ns : 0;
    }
    return 0;
}

/* A key for the records that share a clock error: each device has its own, which may change from
 * one window to the next. A record outside all windows goes with the nearest. */
static guint64 clock_of(const struct gpu_work_record *record, const GArray *windows)
{
    const struct gpu_window_record *all = (const void *)windows->data;
    guint64 time_ns = gpu_work_queued_ns(record);
    guint begun = times_until(windows, time_ns);
    gboolean is_nearer_next =
        begun == 0 || (begun < windows->len && time_ns > all[begun - 1].end_ns &&
                       all[begun].begin_ns - time_ns < time_ns - all[begun - 1].end_ns);
    return (guint64)record->device << 32 | (is_nearer_next ? begun : begun - 1);
}

static int compare_by_clock(const void *left, const void *right, void *windows)
{
    const struct gpu_work_record *a = left, *b = right;
    guint64 clock_a = clock_of(a, windows), clock_b = clock_of(b, windows);
    if (clock_a != clock_b)
        return clock_a < clock_b ? -1 : 1;
    return COMPARE(a->start_ns, b->start_ns);
}

static guint64 shifted(guint64 time_ns, gint64 shift_ns)
{
    return shift_ns < 0 ? time_ns - MIN(time_ns, (guint64)-shift_ns)
                        : MIN(time_ns + (guint64)shift_ns, G_MAXINT64);
}

static void correct_clocks(struct checked_work *checked, const GArray *windows)
{
    g_array_sort_with_data(checked->records, compare_by_clock, (void *)windows);
    struct gpu_work_record *records = (void *)checked->records->data;
    for (guint first = 0, next = 0; first < checked->records->len; first = next) {
        guint64 clock = clock_of(&records[first], windows);
        while (next < checked->records->len && clock_of(&records[next], windows) == clock)
            next++;
        gint64 shift_ns = estimate_shift(&records[first], next - first);
        for (guint i = first; i < next; i++) {
            guint64 end_ns = shifted(gpu_work_end_ns(&records[i]), shift_ns);
            records[i].start_ns = shifted(records[i].start_ns, shift_ns);
            records[i].duration_ns = end_ns - records[i].start_ns;
        }
        if (ABS(shift_ns) > ABS(checked->shift_ns))
            checked->shift_ns = shift_ns;
    }
}

static guint64 find_last_moment(const Timeline *timeline, const GArray *windows)
{
    guint64 last_ns = 0;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event_record *record = &timeline_event(timeline, i)->record;
        last_ns =
            MAX(last_ns, MIN(record->time_ns, G_MAXINT64) + MIN(record->duration_ns, G_MAXINT64));
    }
    for (guint i = 0; i < windows->len; i++)
        last_ns = MAX(last_ns, g_array_index(windows, struct gpu_window_record, i).end_ns);
    return last_ns;
}

static void add_lost(struct checked_work *checked, const struct gpu_work_record *record)
{
    g_array_append_vals(checked->lost_ns, &(guint64){gpu_work_queued_ns(record)}, 1);
    if (!(record->flags & GPU_WORK_UNTIMED))
        checked->impossible++;
}

/* Keeps the work that has times, and had ended when its record was fetched. A profile fetches all
 * of its records at its end. */
static void take_timely_work(struct checked_work *checked, const Trace *trace,
                             const GArray *step_ends, guint64 last_ns)
{
    for (guint i = 0; i < trace->gpu_work->len; i++) {
        const struct gpu_work_record *record =
            &g_array_index(trace->gpu_work, struct gpu_work_record, i);
        guint step = times_until(step_ends, gpu_work_queued_ns(record)) + LONGEST_ROUND;
        guint64 fetched_ns = step < step_ends->len && !trace_is_profile(trace)
                                 ? g_array_index(step_ends, guint64, step)
                                 : last_ns;
        if (record->flags & GPU_WORK_UNTIMED ||
            shifted(gpu_work_end_ns(record), -TOO_LATE_NS) > fetched_ns)
            add_lost(checked, record);
        else
            g_array_append_vals(checked->records, record, 1);
    }
}

static void drop_early_work(struct checked_work *checked)
{
    struct gpu_work_record *records = (void *)checked->records->data;
    guint kept = 0;
    for (guint i = 0; i < checked->records->len; i++) {
        if (records[i].start_ns + TOO_EARLY_NS < records[i].queued_ns)
            add_lost(checked, &records[i]);
        else
            records[kept++] = records[i];
    }
    g_array_set_size(checked->records, kept);
}

struct checked_work gpu_clock_check(const struct rank *rank, const GArray *windows,
                                    const GArray *step_ends)
{
    struct checked_work checked = {
        .records = g_array_sized_new(FALSE, FALSE, sizeof(struct gpu_work_record),
                                     rank->trace->gpu_work->len),
        .lost_ns = g_array_new(FALSE, FALSE, sizeof(guint64)),
    };
    take_timely_work(&checked, rank->trace, step_ends, find_last_moment(rank->timeline, windows));
    correct_clocks(&checked, windows);
    drop_early_work(&checked);
    return checked;
}
