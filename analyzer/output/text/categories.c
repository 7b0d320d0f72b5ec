/* The text report's table of counts by category. */
#include <string.h>

#include "base/text.h"
#include "output/text/terminal.h"

#define ON_CPU (1U << DEVICE_NONE)
#define ON_GPU (1U << DEVICE_GPU)
#define ON_CUDA (ON_GPU | 1U << DEVICE_NULL)
#define IN_SNAPSHOT (1U << DEVICE_UNKNOWN)

static const struct column {
    const char *title;
    enum counter counter;
    unsigned devices;
    gboolean only_if_used;
} columns[] = {
    {"syncs", COUNTER_SYNCS, .devices = ON_CUDA},
    {"to GPU", COUNTER_H2D_COPIES, .devices = ON_CUDA},
    {"from GPU", COUNTER_D2H_COPIES, .devices = ON_CUDA},
    {"launches", COUNTER_LAUNCHES, .devices = ON_CUDA},
    {"tensors", COUNTER_TENSOR_ALLOCS, .devices = ON_CUDA | IN_SNAPSHOT},
    {"allocated", COUNTER_TENSOR_BYTES, .devices = ON_CUDA | IN_SNAPSHOT},
    {"tensors", COUNTER_CPU_TENSOR_ALLOCS, .devices = ON_CPU, .only_if_used = TRUE},
    {"allocated", COUNTER_CPU_TENSOR_BYTES, .devices = ON_CPU, .only_if_used = TRUE},
    {"mallocs", COUNTER_HOST_ALLOCS, .devices = ON_CUDA | ON_CPU, .only_if_used = TRUE},
    {"collectives", COUNTER_COLLECTIVES, .devices = ON_CUDA | ON_CPU, .only_if_used = TRUE},
    {"blocked", COUNTER_BLOCKED_NS, .devices = ON_GPU},
};

static gboolean is_shown(const Analysis *analysis, const struct column *column)
{
    const struct counts *counts = &analysis->counts;
    gboolean per_step = analysis->steady_steps > 0;
    guint64 whole = (per_step ? &counts->per_step : &counts->totals)->value[column->counter];
    /* Over a whole run, host allocations are mostly those of start-up, and have no category. */
    return !counts->is_missing[column->counter] && column->devices & 1U << analysis->device &&
           (whole > 0 || !column->only_if_used) &&
           (per_step || column->counter != COUNTER_HOST_ALLOCS);
}

static char *format_cell(const struct column *column, guint64 value, gboolean is_category)
{
    if (value == 0)
        return g_strdup("-");
    if (column->counter == COUNTER_BLOCKED_NS)
        return g_strdup_printf("%.2f ms", (double)value / 1e6);
    if (column->counter == COUNTER_HOST_ALLOCS && is_category) /* estimated from samples */
        return g_strdup_printf("~%" G_GUINT64_FORMAT, MAX((value + 50) / 100, 1) * 100);
    return count_table[column->counter].unit == UNIT_BYTES
               ? text_bytes((double)value)
               : g_strdup_printf("%" G_GUINT64_FORMAT, value);
}

enum row_kind {
    ROW_TITLES,
    ROW_CATEGORY,
    ROW_TOTAL,
};

static void put_row(const struct page *page, enum row_kind kind, int width, const char *name,
                    const struct counters *counters)
{
    static const enum style styles[] = {
        [ROW_TITLES] = STYLE_DIM, [ROW_CATEGORY] = STYLE_PLAIN, [ROW_TOTAL] = STYLE_BOLD};
    enum style style = styles[kind];
    put(page, style, "%-*s", width, name);
    for (const struct column *column = columns; column < columns + G_N_ELEMENTS(columns);
         column++) {
        if (!is_shown(page->analysis, column))
            continue;
        g_autofree char *cell =
            kind == ROW_TITLES
                ? g_strdup(column->title)
                : format_cell(column, counters->value[column->counter], kind == ROW_CATEGORY);
        put(page, style, " %*s", MAX(10, (int)strlen(column->title) + 1), cell);
    }
    end_line(page);
}

static gboolean has_cells(const Analysis *analysis, const struct counters *counters)
{
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (is_shown(analysis, &columns[i]) && counters->value[columns[i].counter] > 0)
            return TRUE;
    return FALSE;
}

void put_categories(const struct page *page)
{
    const Analysis *analysis = page->analysis;
    const struct counts *counts = &analysis->counts;
    gboolean per_step = analysis->steady_steps > 0;
    const struct counters *rows = per_step ? counts->categories : counts->category_totals;
    const struct counters *whole = per_step ? &counts->per_step : &counts->totals;
    if ((analysis->device == DEVICE_NONE && !has_cells(analysis, whole)) ||
        (analysis_is_of_snapshots(analysis) && !per_step))
        return;
    int width = (int)strlen("whole run");
    for (guint category = 0; category < category_count(analysis->categories); category++)
        if (has_cells(analysis, &rows[category]))
            width = MAX(width, (int)strlen(category_name(analysis->categories, category)));
    end_line(page);
    put_row(page, ROW_TITLES, width, per_step ? "per step" : "whole run", NULL);
    for (guint category = 0; category < category_count(analysis->categories); category++)
        if (has_cells(analysis, &rows[category]))
            put_row(page, ROW_CATEGORY, width, category_name(analysis->categories, category),
                    &rows[category]);
    put_row(page, ROW_TOTAL, width, "all", whole);
}
