/* The data of the HTML page's charts of the training thread's time. Times are in microseconds. */
#include "output/html/parts.h"

enum {
    MOST_HEAT_ROWS = 32,
    /* What the heat map can show is a part, by its place in host_part_kinds, or this. */
    OWN_TIME = HOST_PARTS_SHOWN,
};

static json_t *mean_microseconds(guint64 ns, guint64 steps)
{
    return integer(steps ? (ns / steps + 500) / 1000 : 0);
}

static json_t *host_parts_json(const guint64 *part_ns, guint64 steps)
{
    json_t *array = json_array();
    for (guint i = 0; i < HOST_PARTS_SHOWN; i++)
        json_array_append_new(array, mean_microseconds(part_ns[host_part_kinds[i].part], steps));
    return array;
}

/* [step, rank, kind, its parts, the mean's parts]. A bar of one step has no mean. */
static json_t *host_bars_json(const struct host_series *series)
{
    json_t *array = json_array();
    gboolean has_means = series->doublings > 0 || series->strips->len > 1;
    for (guint i = 0; i < MOST_BARS && series->bars[i].step; i++) {
        const struct host_bar *bar = &series->bars[i];
        json_array_append_new(
            array, json_pack("[oisoo*]", integer(bar->step), bar->rank, step_kind_name(bar->kind),
                             host_parts_json(bar->longest.part_ns, 1),
                             has_means ? host_parts_json(bar->sum.part_ns, bar->sum.steps) : NULL));
    }
    return array;
}

static guint64 measure_ns(const struct host_sum *sum, guint measure)
{
    if (measure != OWN_TIME)
        return sum->part_ns[host_part_kinds[measure].part];
    guint64 ns = 0;
    for (guint i = 0; i < HOST_PARTS_SHOWN; i++)
        ns += sum->part_ns[host_part_kinds[i].part];
    return ns - sum->part_ns[HOST_RANKS] - sum->part_ns[HOST_GPU];
}

struct grid {
    const GArray *strips;
    guint ranks_per_row, doublings, columns;
};

/* Appends the highest mean among a row's ranks, and which of them has it. -1 without steps. */
static void append_cell(json_t *cells, const struct grid *grid, guint first, guint column,
                        guint measure)
{
    guint64 highest_ns = 0;
    int highest = -1;
    for (guint i = 0; i < grid->ranks_per_row && first + i < grid->strips->len; i++) {
        struct host_sum sum = host_strip_cell(
            &g_array_index(grid->strips, struct host_strip, first + i), grid->doublings, column);
        if (sum.steps > 0 && (highest < 0 || measure_ns(&sum, measure) / sum.steps > highest_ns)) {
            highest_ns = measure_ns(&sum, measure) / sum.steps;
            highest = (int)i;
        }
    }
    json_array_append_new(cells, mean_microseconds(highest_ns, 1));
    json_array_append_new(cells, json_integer(highest));
}

static json_t *heat_json(const struct host_series *series)
{
    if (series->strips->len < 2)
        return json_null();
    struct grid grid = {series->strips, (series->strips->len - 1) / MOST_HEAT_ROWS + 1,
                        .doublings = doublings_to_fit(series->steps, HOST_COLUMNS)};
    grid.columns = ((series->steps - 1) >> grid.doublings) + 1;
    json_t *measures = json_array(), *ranks = json_array();
    for (guint measure = 0; measure <= OWN_TIME; measure++) {
        json_t *cells = json_array();
        for (guint first = 0; first < grid.strips->len; first += grid.ranks_per_row)
            for (guint column = 0; column < grid.columns; column++)
                append_cell(cells, &grid, first, column, measure);
        json_array_append_new(measures, cells);
    }
    for (guint i = 0; i < grid.strips->len; i++)
        json_array_append_new(ranks,
                              json_integer(g_array_index(grid.strips, struct host_strip, i).rank));
    const struct field fields[] = {
        {"ranks", ranks},
        {"ranks_per_row", integer(grid.ranks_per_row)},
        {"columns", integer(grid.columns)},
        {"steps_per_column", integer((guint64)1 << grid.doublings)},
        {"measures", measures},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}

json_t *host_charts_json(const Analysis *analysis)
{
    const struct host_series *series = &analysis->charts->host;
    if (!analysis->host.rows)
        return json_null();
    json_t *parts = json_array();
    for (guint i = 0; i < HOST_PARTS_SHOWN; i++)
        json_array_append_new(parts, json_pack("{ss ss}", "name", host_part_kinds[i].name, "label",
                                               host_part_kinds[i].label));
    const struct field fields[] = {
        {"parts", parts},
        {"steps", integer(series->steps)},
        {"steps_per_bar", integer((guint64)1 << series->doublings)},
        {"bars", host_bars_json(series)},
        {"heat", heat_json(series)},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}
