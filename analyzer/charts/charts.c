#include "charts/charts.h"

Charts *charts_new(void)
{
    Charts *charts = g_new0(Charts, 1);
    charts->ranks = g_array_new(FALSE, FALSE, sizeof(struct rank_row));
    return charts;
}

void charts_add_rank(Charts *charts, const struct rank *rank, const struct counters *per_step)
{
    step_series_add_rank(&charts->steps, rank);
    host_series_add_rank(&charts->host, rank);
    if (rank->process->is_helper)
        return;
    const struct rank_row row = {rank->process->rank, rank->steady.count, *per_step,
                                 rank->steady.step_ns, memory_fullest_pool(rank->timeline).bytes};
    g_array_append_val(charts->ranks, row);
}

void charts_show_gpu(Charts *charts, const GpuActivity *activity, const struct gpu_times *times)
{
    g_clear_pointer(&charts->gpu_tracks, g_array_unref);
    charts->gpu_tracks = gpu_tracks_of(activity, times);
}

void charts_free(Charts *charts)
{
    g_clear_pointer(&charts->gpu_tracks, g_array_unref);
    host_series_clear(&charts->host);
    g_array_unref(charts->ranks);
    g_free(charts);
}
