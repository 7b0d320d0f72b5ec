/* The text report's tables of hooks and of counted functions. */
#include "base/text.h"
#include "output/text/terminal.h"

static void put_number(const struct page *page, int width, double value)
{
    g_autofree char *text = value > 0 ? text_number(value) : g_strdup("-");
    put(page, STYLE_PLAIN, " %*s", width, text);
}

static void put_hook_row(const struct page *page, const struct hook_row *row)
{
    put(page, STYLE_PLAIN, "%-16s", hook_kind_name(row->hook.kind));
    put_number(page, 7, row->invocations);
    put(page, STYLE_PLAIN, " %9.2f", row->host_ns / 1e6);
    put_number(page, 9, row->host_allocs < 1 ? 0 : row->host_allocs);
    put_number(page, 6, row->syncs);
    put_number(page, 12, row->collectives);
    put(page, STYLE_PLAIN, "  ");
    put_hook_name(page, row->hook.function);
    end_line(page);
}

void put_hooks(const struct page *page)
{
    const GArray *rows = page->analysis->hooks.rows;
    if (rows->len == 0)
        return;
    end_line(page);
    put(page, STYLE_DIM, "%-16s %7s %9s %9s %6s %12s",
        page->analysis->steady_steps ? "hooks, per step" : "hooks, whole run", "calls", "host ms",
        "mallocs", "syncs", "collectives");
    end_line(page);
    for (guint i = 0; i < rows_shown(page, rows->len); i++)
        put_hook_row(page, &g_array_index(rows, struct hook_row, i));
    put_hidden(page, rows->len);
}

void put_counted_calls(const struct page *page)
{
    const GArray *all = page->analysis->counted_calls;
    if (all->len == 0)
        return;
    end_line(page);
    put(page, STYLE_DIM, "%-7s %10s %13s %10s", "calls", "per step", "per backward", "in all");
    end_line(page);
    for (guint i = 0; i < all->len; i++) {
        const struct counted_calls *calls = &g_array_index(all, struct counted_calls, i);
        g_autofree char *per_step =
            page->analysis->steady_steps ? text_number(calls->per_step) : g_strdup("-");
        if (calls->is_missing)
            put(page, STYLE_PLAIN, "%43s", "not known");
        else
            put(page, STYLE_PLAIN, "%18s %13" G_GUINT64_FORMAT " %10" G_GUINT64_FORMAT, per_step,
                calls->per_backward, calls->total);
        put(page, STYLE_PLAIN, "  %s", calls->name);
        end_line(page);
    }
}
