#include "gpu/lane.h"

#include "base/times.h"

enum {
    WELL_AHEAD_NS = 50000 /* a launch takes about 10 us to reach the GPU */
};

/* base/times.h searches by an element's first field. */
G_STATIC_ASSERT(offsetof(struct stretch, end_ns) == 0);

struct sweep {
    GArray *stretches;
    guint64 now_ns, computes_until_ns, communicates_until_ns;
    guint32 next_work;
    guint8 category; /* of the computing that lasts longest */
};

static void advance(struct sweep *sweep, guint64 end_ns, enum gpu_state state, guint category)
{
    if (end_ns <= sweep->now_ns)
        return;
    const struct stretch stretch = {end_ns, sweep->next_work, (guint8)state, (guint8)category};
    g_array_append_val(sweep->stretches, stretch);
    sweep->now_ns = end_ns;
}

static void finish_work(struct sweep *sweep, guint64 limit_ns)
{
    advance(sweep, MIN(sweep->computes_until_ns, limit_ns), GPU_COMPUTING, sweep->category);
    advance(sweep, MIN(sweep->communicates_until_ns, limit_ns), GPU_COMMUNICATING, CATEGORY_NET);
}

/* A gap before work that was queued well ahead is not the host's fault: the GPU is changing
 * kernels, or runs work that has no record. The exception is a pageable upload, whose call may
 * still be staging its data. */
static enum gpu_state kind_of_gap(guint64 begin_ns, const struct gpu_work_record *next)
{
    gboolean was_queued = next->queued_ns && next->queued_ns < begin_ns &&
                          begin_ns - next->queued_ns >= WELL_AHEAD_NS;
    gboolean may_be_staged = next->kind == GPU_COPY_H2D && next->flags & GPU_WORK_PAGEABLE;
    return was_queued && !may_be_staged ? GPU_HELD_UP : GPU_STARVING;
}

struct gpu_lane gpu_lane_of(const struct gpu_work *work, guint count)
{
    struct sweep sweep = {.stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch))};
    for (; sweep.next_work < count; sweep.next_work++) {
        const struct gpu_work *next = &work[sweep.next_work];
        const struct gpu_work_record *record = next->record;
        guint64 end_ns = gpu_work_end_ns(record);
        finish_work(&sweep, record->start_ns);
        advance(&sweep, record->start_ns, kind_of_gap(sweep.now_ns, record), next->category);
        if (next->is_communication) {
            sweep.communicates_until_ns = MAX(sweep.communicates_until_ns, end_ns);
        } else if (end_ns > sweep.computes_until_ns) {
            sweep.computes_until_ns = end_ns;
            sweep.category = next->category;
        }
    }
    finish_work(&sweep, G_MAXUINT64);
    /* The last gap goes to the category of the first work, which in a loop comes next. */
    advance(&sweep, G_MAXUINT64, GPU_STARVING, work->category);
    return (struct gpu_lane){work, count, sweep.stretches};
}

void gpu_lane_clear(void *lane)
{
    g_array_unref(((struct gpu_lane *)lane)->stretches);
}

void gpu_lane_measure(const struct gpu_lane *lane, guint64 begin_ns, guint64 end_ns,
                      struct gpu_usage *usage)
{
    for (guint i = times_until(lane->stretches, begin_ns); begin_ns < end_ns; i++) {
        const struct stretch *stretch = &g_array_index(lane->stretches, struct stretch, i);
        guint64 length = MIN(stretch->end_ns, end_ns) - begin_ns;
        usage->states[stretch->state] += length;
        if ((stretch->state == GPU_COMPUTING || stretch->state == GPU_COMMUNICATING) && usage->busy)
            usage->busy[stretch->category] += length;
        if (stretch->state == GPU_STARVING && usage->starved)
            usage->starved[stretch->category] += length;
        if (stretch->state == GPU_HELD_UP &&
            lane->work[stretch->next_work].record->flags & GPU_WORK_GRAPH)
            usage->at_graphs_ns += length;
        begin_ns += length;
    }
}

guint64 gpu_lane_after_launch(const struct gpu_lane *lane, guint64 time_ns)
{
    const struct stretch *stretch =
        &g_array_index(lane->stretches, struct stretch, times_until(lane->stretches, time_ns));
    gboolean is_on_its_way = stretch->state == GPU_STARVING &&
                             stretch->next_work < lane->work_count &&
                             gpu_work_queued_ns(lane->work[stretch->next_work].record) < time_ns;
    return is_on_its_way ? stretch->end_ns : time_ns;
}
