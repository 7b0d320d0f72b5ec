/* The data of the HTML page's charts: steps, memory and ranks. */
#include "output/html/parts.h"

enum {
    MOST_RANK_ROWS = 2048,
    PLACES_SIZE = 50 << 10, /* bytes of frames that the memory curve may add */
    MOST_PARTS = 12,        /* categories in one bar */
};

gboolean is_measured(const Analysis *analysis, guint series)
{
    switch (series) {
    case WEIGHT_BLOCKED_NS:
        return has_blocked_time(analysis);
    case SERIES_STEP_NS:
        return has_real_step_time(analysis) && !analysis_is_of_snapshots(analysis);
    case WEIGHT_COLLECTIVE_BYTES:
        return !analysis->counts.is_missing[COUNTER_COLLECTIVE_BYTES];
    case WEIGHT_TENSOR_BYTES:
        return !analysis->counts.is_missing[COUNTER_TENSOR_BYTES];
    case WEIGHT_HOST_ALLOCS:
        return !analysis->counts.is_missing[COUNTER_HOST_ALLOCS];
    default:
        return TRUE;
    }
}

/* [category, amount, category, amount, ...], for the largest ones. */
static json_t *parts_json(const guint64 *categories)
{
    json_t *array = json_array();
    for (guint category = 0; category < MAX_CATEGORIES; category++) {
        guint larger = 0;
        for (guint other = 0; categories[category] && other < MAX_CATEGORIES; other++)
            larger += categories[other] > categories[category] ||
                      (categories[other] == categories[category] && other < category);
        if (!categories[category] || larger >= MOST_PARTS)
            continue;
        json_array_append_new(array, integer(category));
        json_array_append_new(array, integer(categories[category]));
    }
    return array;
}

static json_t *bars_json(const struct step_series *steps, guint series)
{
    json_t *array = json_array();
    for (guint i = 0; i < step_series_bar_count(steps); i++) {
        const struct bar *bar = &steps->bars[i][series];
        json_array_append_new(array, json_pack("[oisoo]", integer(bar->step), bar->rank,
                                               step_kind_name(bar->kind), integer(bar->total),
                                               parts_json(bar->categories)));
    }
    return array;
}

json_t *series_json(const Analysis *analysis)
{
    const struct step_series *steps = &analysis->charts->steps;
    json_t *bars = json_object();
    for (guint series = 0; series < SERIES_COUNT; series++)
        if (is_measured(analysis, series))
            json_object_set_new(bars, series_name(series), bars_json(steps, series));
    return json_pack("{so so so}", "steps", integer(steps->steps), "steps_per_bar",
                     integer((guint64)1 << steps->doublings), "bars", bars);
}

json_t *memory_curve_json(struct stack_index *index)
{
    const struct memory_curve *curve = &index->analysis->charts->memory;
    json_t *moments = json_array();
    gsize limit = index->size + PLACES_SIZE;
    for (guint i = 0; i < curve->count; i++) {
        const struct moment *moment = &curve->moments[i];
        const struct frame *place = index->size < limit ? moment->origin->location : NULL;
        json_array_append_new(moments, json_pack("[ooo]", integer(moment->bytes),
                                                 parts_json(moment->categories),
                                                 frame_number(index, place)));
    }
    return json_pack("{so so}", "allocations", integer(curve->allocations), "moments", moments);
}

static guint64 thousandths(const struct gpu_bin *bin, guint64 ns)
{
    return (guint64)(1000 * (double)ns / (double)bin->length_ns + 0.5);
}

static json_t *gpu_bins_json(const struct gpu_track *track)
{
    json_t *array = json_array();
    for (const struct gpu_bin *bin = track->bins; bin < track->bins + track->bin_count; bin++) {
        guint64 busy[MAX_CATEGORIES];
        for (guint category = 0; category < MAX_CATEGORIES; category++)
            busy[category] = thousandths(bin, bin->busy_ns[category]);
        json_array_append_new(
            array, json_pack("[oo]", integer(thousandths(bin, bin->blocked_ns)), parts_json(busy)));
    }
    return array;
}

json_t *gpu_tracks_json(const Analysis *analysis)
{
    const GArray *tracks = analysis->charts->gpu_tracks;
    json_t *array = json_array();
    for (guint i = 0; tracks && i < tracks->len; i++) {
        const struct gpu_track *track = &g_array_index(tracks, struct gpu_track, i);
        json_array_append_new(array, json_pack("{so so so so}", "device", integer(track->device),
                                               "step", integer(track->step), "bin_ns",
                                               integer(track->bins[0].length_ns), "bins",
                                               gpu_bins_json(track)));
    }
    return array;
}

static const enum counter rank_counters[] = {
    COUNTER_SYNCS,    COUNTER_BLOCKED_NS,  COUNTER_H2D_COPIES,       COUNTER_D2H_COPIES,
    COUNTER_LAUNCHES, COUNTER_COLLECTIVES, COUNTER_COLLECTIVE_BYTES, COUNTER_CROSS_HOST_BYTES,
};

/* The highest of each figure, but the fewest steps. */
static struct rank_row worst_of(const GArray *rows, guint first, guint last)
{
    struct rank_row worst = g_array_index(rows, struct rank_row, first);
    for (guint i = first + 1; i <= last; i++) {
        const struct rank_row *row = &g_array_index(rows, struct rank_row, i);
        for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
            worst.per_step.value[counter] =
                MAX(worst.per_step.value[counter], row->per_step.value[counter]);
        worst.steady_steps = MIN(worst.steady_steps, row->steady_steps);
        worst.step_ns = MAX(worst.step_ns, row->step_ns);
        worst.peak_bytes = MAX(worst.peak_bytes, row->peak_bytes);
    }
    return worst;
}

static void append_to(json_t *columns, const char *name, json_t *value)
{
    if (!json_object_get(columns, name))
        json_object_set_new(columns, name, json_array());
    json_array_append_new(json_object_get(columns, name), value);
}

static void append_figures(json_t *columns, const Analysis *analysis, const struct rank_row *row)
{
    append_to(columns, "steady_steps", integer(row->steady_steps));
    append_to(columns, "peak_bytes", integer(row->peak_bytes));
    if (is_measured(analysis, SERIES_STEP_NS))
        append_to(columns, "step_ns", integer(row->steady_steps ? (guint64)row->step_ns : 0));
    for (size_t i = 0; i < G_N_ELEMENTS(rank_counters); i++) {
        enum counter counter = rank_counters[i];
        if (counter == COUNTER_BLOCKED_NS ? has_blocked_time(analysis)
                                          : !analysis->counts.is_missing[counter])
            append_to(columns, count_table[counter].name, integer(row->per_step.value[counter]));
    }
}

json_t *ranks_json(const Analysis *analysis)
{
    const GArray *rows = analysis->charts->ranks;
    guint ranks_per_row = (rows->len + MOST_RANK_ROWS - 1) / MOST_RANK_ROWS;
    json_t *columns = json_object();
    for (guint first = 0; first < rows->len; first += ranks_per_row) {
        guint last = MIN(first + ranks_per_row, rows->len) - 1;
        const struct rank_row row = worst_of(rows, first, last);
        append_to(columns, "first", json_integer(row.rank));
        append_to(columns, "last", json_integer(g_array_index(rows, struct rank_row, last).rank));
        append_figures(columns, analysis, &row);
    }
    return columns;
}
