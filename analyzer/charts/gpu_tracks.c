#include "charts/gpu_tracks.h"

#include "base/sample.h"

struct painter {
    const GpuActivity *activity;
    const struct gpu_lane *lane;
    struct gpu_track *track;
    guint64 bin_ns;
    guint next_wait;
};

static guint64 length_of(const struct period *period)
{
    return period->end_ns - period->begin_ns;
}

/* How long the host waited between two moments. It must be called for times in order. Where two
 * threads wait at once, that time counts once. */
static guint64 blocked_between(struct painter *painter, guint64 begin_ns, guint64 end_ns)
{
    guint64 sum = 0;
    for (; painter->next_wait < painter->activity->waits->len; painter->next_wait++) {
        const struct wait *wait = gpu_wait(painter->activity, painter->next_wait);
        guint64 from = MAX(wait->begin_ns, begin_ns), to = MIN(wait->end_ns, end_ns);
        sum += to - MIN(from, to);
        begin_ns = MAX(begin_ns, to);
        if (wait->end_ns > end_ns)
            break;
    }
    return sum;
}

static void paint(struct painter *painter, const struct period *period)
{
    struct gpu_track *track = painter->track;
    for (guint64 now_ns = period->begin_ns; now_ns < period->end_ns;) {
        if (track->bin_count == 0 || track->bins[track->bin_count - 1].length_ns == painter->bin_ns)
            track->bin_count++;
        struct gpu_bin *bin = &track->bins[track->bin_count - 1];
        guint64 length = MIN(period->end_ns - now_ns, painter->bin_ns - bin->length_ns);
        gpu_lane_measure(painter->lane, now_ns, now_ns + length,
                         &(struct gpu_usage){.busy = bin->busy_ns});
        bin->blocked_ns += blocked_between(painter, now_ns, now_ns + length);
        bin->length_ns += length;
        now_ns += length;
    }
}

/* Of the period `only`, or of all counted periods if that is NULL. */
static void add_track(GArray *tracks, const GpuActivity *activity,
                      const struct gpu_figures *figures, const struct period *only)
{
    const struct period *first = only ? only : gpu_period(activity, 0);
    const struct period *end = first + (only ? 1 : activity->periods->len);
    guint64 whole_ns = 0;
    for (const struct period *period = first; period < end; period++)
        whole_ns += period->is_counted ? length_of(period) : 0;
    if (whole_ns == 0)
        return;
    g_array_set_size(tracks, tracks->len + 1);
    struct painter painter = {activity, gpu_lane(activity, figures->lane),
                              &g_array_index(tracks, struct gpu_track, tracks->len - 1),
                              .bin_ns = (whole_ns - 1) / GPU_TRACK_BINS + 1};
    painter.track->device = figures->device;
    painter.track->step = only ? only->step + 1 : 0;
    for (const struct period *period = first; period < end; period++)
        if (period->is_counted)
            paint(&painter, period);
}

/* The watched step of median length, or NULL. */
static const struct period *find_usual_step(const GpuActivity *activity)
{
    struct sample lengths = {0};
    for (guint i = 0; i < activity->periods->len; i++)
        if (gpu_period(activity, i)->is_counted)
            sample_add(&lengths, length_of(gpu_period(activity, i)), 1);
    guint64 usual_ns = sample_median(&lengths);
    sample_clear(&lengths);
    for (guint i = 0; activity->steps > 0 && i < activity->periods->len; i++)
        if (gpu_period(activity, i)->is_counted && length_of(gpu_period(activity, i)) == usual_ns)
            return gpu_period(activity, i);
    return NULL;
}

GArray *gpu_tracks_of(const GpuActivity *activity, const struct gpu_times *times)
{
    GArray *tracks = g_array_new(FALSE, TRUE, sizeof(struct gpu_track));
    const struct period *usual = find_usual_step(activity);
    for (guint i = 0; i < MIN(times->devices->len, MOST_TRACKED_GPUS); i++) {
        if (usual)
            add_track(tracks, activity, gpu_figures_at(times, i), usual);
        if (activity->steps != 1)
            add_track(tracks, activity, gpu_figures_at(times, i), NULL);
    }
    return tracks;
}
