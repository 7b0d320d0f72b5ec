/* The JSON report's GPU times. docs/json.md lists the fields. */
#include "output/json/parts.h"

static json_t *milliseconds(double ns)
{
    return json_real(ns / 1e6);
}

static json_t *device_json(const Analysis *analysis, const void *row)
{
    const struct gpu_figures *figures = row;
    json_t *categories = json_object();
    for (guint category = 0; category < category_count(analysis->categories); category++)
        json_object_set_new(
            categories, category_name(analysis->categories, category),
            json_pack("{so so}", "busy_ms", milliseconds(figures->category_busy_ns[category]),
                      "starved_ms", milliseconds(figures->category_starved_ns[category])));
    const struct field fields[] = {
        {"device", integer(figures->device)},
        {"busy_ms", milliseconds(figures->busy_ns)},
        {"idle_ms", milliseconds(figures->idle_ns)},
        {"idle_share", json_real(gpu_share(figures, figures->idle_ns))},
        {"starved_ms", milliseconds(figures->starved_ns)},
        {"starved_share", json_real(gpu_share(figures, figures->starved_ns))},
        {"held_up_ms", milliseconds(figures->held_up_ns)},
        {"held_up_at_graphs_ms", milliseconds(figures->at_graphs_ns)},
        {"communication_ms", milliseconds(figures->communication_ns)},
        {"work", number(figures->work)},
        {"unseen_work", number(figures->unseen_work)},
        {"categories", categories},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}

static json_t *step_json(const Analysis *analysis, const void *row)
{
    (void)analysis;
    const struct gpu_step_row *step = row;
    return json_pack("{so so so so}", "step", integer(step->step), "device", integer(step->device),
                     "busy_ms", milliseconds((double)step->busy_ns), "idle_ms",
                     milliseconds((double)step->idle_ns));
}

static json_t *window_json(const Analysis *analysis, const void *row)
{
    (void)analysis;
    const struct gpu_window_row *work = row;
    guint64 span_ns = work->last_ns - work->first_ns;
    const struct field fields[] = {
        {"device", integer(work->device)},
        {"first_work_ns", integer(work->first_ns)},
        {"span_ms", milliseconds((double)span_ns)},
        {"busy_ms", milliseconds((double)work->busy_ns)},
        {"idle_ms", milliseconds((double)(span_ns - work->busy_ns))},
        {"communication_ms", milliseconds((double)work->communication_ns)},
        {"dropped", integer(work->window.dropped)},
        {"unfinished", integer(work->window.unfinished)},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}

static json_t *rank_row_json(const Analysis *analysis, const void *row)
{
    (void)analysis;
    const struct gpu_rank_row *rank = row;
    const struct field fields[] = {
        {"rank", rank_or_null(rank->rank)},
        {"device", integer(rank->device)},
        {"watched_steps", integer(rank->steps)},
        {"busy_ms", milliseconds(rank->busy_ns)},
        {"idle_ms", milliseconds(rank->idle_ns)},
        {"starved_ms", milliseconds(rank->starved_ns)},
        {"communication_ms", milliseconds(rank->communication_ns)},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}

static json_t *rows_json(const Analysis *analysis, GArray *rows,
                         json_t *(*row_json)(const Analysis *, const void *))
{
    json_t *array = json_array();
    for (gsize i = 0; i < rows->len; i++)
        json_array_append_new(array,
                              row_json(analysis, rows->data + i * g_array_get_element_size(rows)));
    return array;
}

json_t *gpu_times_json(const Analysis *analysis)
{
    const struct gpu_times *times = &analysis->gpu_times;
    if (!times->ranks)
        return json_null();
    const struct field fields[] = {
        {"source", string(times->is_imported ? "profile" : "cupti")},
        {"rank", rank_or_null(times->rank)},
        {"watched_steps", integer(times->steps)},
        {"complete", json_boolean(times->is_whole)},
        {"clock_shift_ms", milliseconds((double)times->clock_shift_ns)},
        {"devices", rows_json(analysis, times->devices, device_json)},
        {"steps", rows_json(analysis, times->step_rows, step_json)},
        {"windows", rows_json(analysis, times->window_rows, window_json)},
        {"ranks", rows_json(analysis, times->ranks, rank_row_json)},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}

json_t *price_json(const struct finding *finding)
{
    const struct price *price = &finding->price;
    if (!price->is_known)
        return json_null();
    const struct field fields[] = {
        {"up_to_ms", milliseconds(price->idle_ns)}, {"alone_ms", milliseconds(price->alone_ns)},
        {"share", json_real(price->share)},         {"per_step", json_boolean(price->is_per_step)},
        {"rank", rank_or_null(finding->rank)},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}
