/* The text report: the verdict, what limits it, a table of categories, then the findings. */
#include <string.h>

#include "base/text.h"
#include "output/terminal.h"

enum {
    NOTES_SHOWN = 10
};

static const struct column {
    enum counter counter;
    const char *title;
} columns[] = {
    {COUNTER_SYNCS, "syncs"},           {COUNTER_H2D_COPIES, "to GPU"},
    {COUNTER_D2H_COPIES, "from GPU"},   {COUNTER_LAUNCHES, "launches"},
    {COUNTER_TENSOR_ALLOCS, "tensors"}, {COUNTER_TENSOR_BYTES, "allocated"},
    {COUNTER_BLOCKED_NS, "blocked"}, /* last, so that it can be left off */
};

static void put_verdict(const struct page *page)
{
    static const enum style styles[] = {STYLE_GREEN, STYLE_RED, STYLE_YELLOW};
    const Analysis *analysis = page->analysis;
    g_autofree char *verdict = g_ascii_strup(verdict_name(analysis->verdict), -1);
    put(page, styles[analysis->verdict], "%s", verdict);
    for (int severity = SEVERITY_ERROR; severity >= 0; severity--)
        put(page, STYLE_BOLD, "%s%u %s%s", severity == SEVERITY_ERROR ? "  " : ", ",
            analysis->severities[severity], severity_name((enum severity)severity),
            text_plural(analysis->severities[severity]));
    end_line(page);
}

static void put_run(const struct page *page)
{
    static const char *const devices[] = {"with no GPU work", "on a GPU", "on the null device"};
    const Analysis *analysis = page->analysis;
    put(page, STYLE_PLAIN, "%u step%s", analysis->steps, text_plural(analysis->steps));
    if (analysis->steps > 0) {
        put(page, STYLE_PLAIN, " (%u warm-up, %u steady", analysis->warm_up_steps,
            analysis->steady_steps);
        if (analysis->merged_steps > 0)
            put(page, STYLE_PLAIN, ", %u left out for a skipped update", analysis->merged_steps);
        put(page, STYLE_PLAIN, ")");
    }
    put(page, STYLE_PLAIN, ", %u rank%s, %s", analysis->ranks, text_plural(analysis->ranks),
        devices[analysis->device]);
    end_line(page);
    if (analysis->device == DEVICE_NULL) {
        put(page, STYLE_DIM,
            "No kernel ran: computed values are zeros, so branches on them may differ on a GPU, "
            "and "
            "no time is shown.");
        end_line(page);
    }
}

static void put_notices(const struct page *page)
{
    static const char *const labels[] = {"Notice:", "Inconclusive:", "Incomplete:"};
    for (guint i = 0; i < page->analysis->notices->len; i++) {
        const struct notice *notice = page->analysis->notices->pdata[i];
        put(page, notice->effect == EFFECT_NONE ? STYLE_BOLD : STYLE_YELLOW, "%s",
            labels[notice->effect]);
        put(page, STYLE_PLAIN, " %s", notice->message);
        if (notice->processes > 1)
            put(page, STYLE_PLAIN, " (%u processes)", notice->processes);
        end_line(page);
    }
}

static size_t column_count(const struct page *page)
{
    return G_N_ELEMENTS(columns) - (page->analysis->device != DEVICE_GPU);
}

static char *format_cell(enum counter counter, guint64 value)
{
    if (value == 0)
        return g_strdup("-");
    if (counter == COUNTER_BLOCKED_NS)
        return g_strdup_printf("%.2f ms", (double)value / 1e6);
    return counter == COUNTER_TENSOR_BYTES ? text_bytes((double)value)
                                           : g_strdup_printf("%" G_GUINT64_FORMAT, value);
}

static void put_row(const struct page *page, enum style style, int width, const char *name,
                    const struct counters *counters)
{
    put(page, style, "%-*s", width, name);
    for (size_t i = 0; i < column_count(page); i++) {
        enum counter counter = columns[i].counter;
        g_autofree char *cell =
            counters ? format_cell(counter, counters->value[counter]) : g_strdup(columns[i].title);
        put(page, style, " %10s", cell);
    }
    end_line(page);
}

static gboolean has_cells(const struct counters *counters)
{
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (counters->value[columns[i].counter] > 0)
            return TRUE;
    return FALSE;
}

static void put_table(const struct page *page)
{
    const Analysis *analysis = page->analysis;
    const struct counts *counts = &analysis->counts;
    gboolean per_step = analysis->steady_steps > 0;
    const struct counters *rows = per_step ? counts->categories : counts->category_totals;
    int width = (int)strlen("whole run");
    for (guint category = 0; category < rules_category_count(analysis->rules); category++)
        width = MAX(width, (int)strlen(rules_category_name(analysis->rules, category)));
    end_line(page);
    put_row(page, STYLE_DIM, width, per_step ? "per step" : "whole run", NULL);
    for (guint category = 0; category < rules_category_count(analysis->rules); category++)
        if (has_cells(&rows[category]))
            put_row(page, STYLE_PLAIN, width, rules_category_name(analysis->rules, category),
                    &rows[category]);
    put_row(page, STYLE_BOLD, width, "all", per_step ? &counts->per_step : &counts->totals);
}

void output_text(GString *out, const Analysis *analysis, const struct output_options *options)
{
    const struct page page = {out, analysis, options};
    put_verdict(&page);
    put_run(&page);
    put_notices(&page);
    if (analysis->device != DEVICE_NONE)
        put_table(&page);
    guint notes = analysis->severities[SEVERITY_NOTE];
    guint hidden = options->all_notes || notes <= NOTES_SHOWN ? 0 : notes - NOTES_SHOWN;
    for (guint i = 0; i < analysis->findings->len - hidden; i++) {
        end_line(&page);
        put_finding(&page, &g_array_index(analysis->findings, struct finding, i));
    }
    if (hidden > 0) {
        end_line(&page);
        put(&page, STYLE_DIM, "%u more note%s: --all shows them.", hidden, text_plural(hidden));
        end_line(&page);
    }
}
