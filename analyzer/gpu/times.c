#include "gpu/times.h"

#include "base/costs.h"
#include "rank/notices.h"

static void count_work(struct gpu_figures *figures, const GpuActivity *activity)
{
    const struct gpu_lane *lane = gpu_lane(activity, figures->lane);
    for (guint i = 0; i < lane->work_count; i++) {
        const struct gpu_work_record *record = lane->work[i].record;
        const struct period *period = gpu_period_of(activity, record);
        if (!period || !period->is_counted || (lane->work[i].is_left_over && activity->steps))
            continue;
        figures->work++;
        figures->unseen_work += (record->flags & GPU_WORK_UNSEEN) != 0;
    }
}

static struct gpu_figures figures_of(const GpuActivity *activity, guint index)
{
    const struct gpu_lane *lane = gpu_lane(activity, index);
    guint64 busy[MAX_CATEGORIES] = {0}, starved[MAX_CATEGORIES] = {0};
    struct gpu_usage usage = {.busy = busy, .starved = starved};
    for (guint i = 0; i < activity->periods->len; i++) {
        const struct period *period = gpu_period(activity, i);
        if (period->is_counted)
            gpu_lane_measure(lane, period->begin_ns, period->end_ns, &usage);
    }
    double steps = MAX(activity->steps, 1);
    struct gpu_figures figures = {
        .device = lane->work->record->device,
        .lane = index,
        .busy_ns = (double)gpu_busy_ns(&usage) / steps,
        .idle_ns = (double)gpu_idle_ns(&usage) / steps,
        .starved_ns = (double)usage.states[GPU_STARVING] / steps,
        .at_graphs_ns = (double)usage.at_graphs_ns / steps,
        .held_up_ns = (double)usage.states[GPU_HELD_UP] / steps,
        .communication_ns = (double)usage.states[GPU_COMMUNICATING] / steps,
    };
    for (guint category = 0; category < MAX_CATEGORIES; category++) {
        figures.category_busy_ns[category] = (double)busy[category] / steps;
        figures.category_starved_ns[category] = (double)starved[category] / steps;
    }
    count_work(&figures, activity);
    figures.work /= steps;
    figures.unseen_work /= steps;
    return figures;
}

static int busiest_first(const void *left, const void *right)
{
    const struct gpu_figures *a = left, *b = right;
    return larger_first(a->busy_ns, b->busy_ns);
}

static GArray *measure_devices(const GpuActivity *activity)
{
    GArray *devices = g_array_new(FALSE, FALSE, sizeof(struct gpu_figures));
    for (guint i = 0; i < activity->lanes->len; i++) {
        struct gpu_figures figures = figures_of(activity, i);
        g_array_append_val(devices, figures);
    }
    g_array_sort(devices, busiest_first);
    return devices;
}

static void add_step_rows(GArray *rows, const GpuActivity *activity, const struct gpu_lane *lane)
{
    for (guint i = 0; i < activity->periods->len && rows->len < MOST_GPU_ROWS; i++) {
        const struct period *period = gpu_period(activity, i);
        if (!period->is_counted || activity->steps == 0)
            continue;
        struct gpu_usage usage = {0};
        gpu_lane_measure(lane, period->begin_ns, period->end_ns, &usage);
        const struct gpu_step_row row = {period->step + 1, lane->work->record->device,
                                         gpu_busy_ns(&usage), gpu_idle_ns(&usage)};
        g_array_append_val(rows, row);
    }
}

static void add_window_rows(GArray *rows, const GpuActivity *activity, const struct gpu_lane *lane)
{
    guint count = MIN(activity->windows->len, MOST_GPU_ROWS);
    g_autofree struct gpu_window_row *all = g_new0(struct gpu_window_row, count);
    for (guint i = lane->work_count; i-- > 0;) {
        const struct gpu_work_record *record = lane->work[i].record;
        const struct period *period = gpu_period_of(activity, record);
        if (!period || period->window >= count)
            continue;
        all[period->window].first_ns = record->start_ns;
        all[period->window].last_ns = MAX(all[period->window].last_ns, gpu_work_end_ns(record));
    }
    for (guint i = 0; i < activity->periods->len; i++)
        if (gpu_period(activity, i)->window < count)
            all[gpu_period(activity, i)->window].window.unfinished += gpu_period(activity, i)->lost;
    guint64 measured_ns = 0;
    for (guint i = 0; i < count && rows->len < MOST_GPU_ROWS; i++) {
        struct gpu_window_row row = all[i];
        if (row.last_ns <= measured_ns)
            continue;
        struct gpu_usage usage = {0};
        row.first_ns = MAX(row.first_ns, measured_ns);
        measured_ns = row.last_ns;
        gpu_lane_measure(lane, row.first_ns, row.last_ns, &usage);
        row.window = *gpu_window(activity, i);
        row.window.unfinished += all[i].window.unfinished;
        row.device = lane->work->record->device;
        row.busy_ns = gpu_busy_ns(&usage);
        row.communication_ns = usage.states[GPU_COMMUNICATING];
        g_array_append_val(rows, row);
    }
}

static void clear_shown_rank(struct gpu_times *times)
{
    g_clear_pointer(&times->devices, g_array_unref);
    g_clear_pointer(&times->step_rows, g_array_unref);
    g_clear_pointer(&times->window_rows, g_array_unref);
}

static void show_rank(struct gpu_times *times, const struct rank *rank, GArray *devices)
{
    const GpuActivity *activity = rank->gpu;
    clear_shown_rank(times);
    times->rank = rank->process->rank;
    times->steps = activity->steps;
    times->is_whole = activity->is_whole;
    times->is_imported = trace_is_profile(rank->trace);
    times->clock_shift_ns = activity->clock_shift_ns;
    times->devices = g_array_ref(devices);
    times->step_rows = g_array_new(FALSE, FALSE, sizeof(struct gpu_step_row));
    times->window_rows = g_array_new(FALSE, FALSE, sizeof(struct gpu_window_row));
    for (guint i = 0; i < devices->len; i++) {
        const struct gpu_lane *lane = gpu_lane(activity, gpu_figures_at(times, i)->lane);
        add_step_rows(times->step_rows, activity, lane);
        add_window_rows(times->window_rows, activity, lane);
    }
}

/* Whether this rank replaces the one shown. Steady steps count first, then complete records, and
 * only then which GPU starves more. */
static gboolean replaces_shown_rank(const struct gpu_times *times, const GpuActivity *activity,
                                    const struct gpu_figures *figures)
{
    if (!times->devices)
        return TRUE;
    if ((activity->steps > 0) != (times->steps > 0))
        return activity->steps > 0;
    if (activity->is_whole != times->is_whole)
        return activity->is_whole;
    const struct gpu_figures *shown = gpu_figures_at(times, 0);
    return gpu_share(figures, figures->starved_ns) > gpu_share(shown, shown->starved_ns);
}

static void note_lost_records(const struct rank *rank)
{
    const GArray *windows = rank->trace->gpu_windows, *work = rank->trace->gpu_work;
    gboolean is_any_lost = FALSE;
    for (guint i = 0; i < windows->len; i++)
        is_any_lost |= !gpu_window_is_whole(&g_array_index(windows, struct gpu_window_record, i));
    for (guint i = 0; rank->gpu && i < rank->gpu->periods->len; i++)
        is_any_lost |= gpu_period(rank->gpu, i)->lost > 0;
    for (guint i = 0; !rank->gpu && i < work->len; i++)
        is_any_lost |=
            (g_array_index(work, struct gpu_work_record, i).flags & GPU_WORK_UNTIMED) != 0;
    if (is_any_lost)
        notices_add(rank->notices, NOTICE_LOST_GPU_RECORDS,
                    !rank->gpu || rank->gpu->is_whole
                        ? "The steps that they belong to are left out of GPU times."
                        : "GPU times include those steps, and no finding is priced.");
}

gboolean gpu_times_add_rank(struct gpu_times *times, const struct rank *rank,
                            struct gpu_figures *own)
{
    const GpuActivity *activity = rank->gpu;
    note_lost_records(rank);
    if (!activity)
        return FALSE;
    g_autoptr(GArray) devices = measure_devices(activity);
    const struct gpu_figures *busiest = &g_array_index(devices, struct gpu_figures, 0);
    const struct gpu_rank_row row = {.rank = rank->process->rank,
                                     .device = busiest->device,
                                     .steps = activity->steps,
                                     .busy_ns = busiest->busy_ns,
                                     .idle_ns = busiest->idle_ns,
                                     .starved_ns = busiest->starved_ns,
                                     .communication_ns = busiest->communication_ns};
    if (!times->ranks)
        times->ranks = g_array_new(FALSE, FALSE, sizeof row);
    g_array_append_val(times->ranks, row);
    *own = *busiest;
    if (!replaces_shown_rank(times, activity, busiest))
        return FALSE;
    show_rank(times, rank, devices);
    return TRUE;
}

void gpu_times_clear(struct gpu_times *times)
{
    clear_shown_rank(times);
    g_clear_pointer(&times->ranks, g_array_unref);
}
