/* The text report: the verdict, what limits it, the tables, then the findings. */
#include "base/text.h"
#include "output/terminal.h"

enum {
    NOTES_SHOWN = 10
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
    static const char *const values[] = {
        [VALUES_ZEROS] = "computed values are zeros, so branches on them may differ on a GPU",
        [VALUES_TRUE] = "values come from the CPU",
        [VALUES_SMALL] = "values come from the CPU, but for large float tensors",
    };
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
    if (analysis->gpu)
        put(page, STYLE_PLAIN, " (%s)", analysis->gpu);
    if (analysis->gpus_per_host)
        put(page, STYLE_PLAIN, ", on pretend hosts of %u", analysis->gpus_per_host);
    end_line(page);
    if (analysis->device == DEVICE_NULL) {
        put(page, STYLE_DIM, "No kernel ran: %s, and no GPU time is shown.",
            values[analysis->values]);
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

void output_text(GString *out, const Analysis *analysis, const struct output_options *options)
{
    const struct page page = {out, analysis, options};
    put_verdict(&page);
    put_run(&page);
    put_notices(&page);
    put_categories(&page);
    put_outliers(&page);
    put_collectives(&page);
    put_memory(&page);
    put_hooks(&page);
    put_counted_calls(&page);
    put_last_collectives(&page);
    guint notes = analysis->severities[SEVERITY_NOTE];
    guint hidden = options->all_rows || notes <= NOTES_SHOWN ? 0 : notes - NOTES_SHOWN;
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
