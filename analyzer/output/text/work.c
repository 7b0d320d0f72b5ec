/* The text report's table of work, by module and operator. */
#include "base/text.h"
#include "output/text/terminal.h"

enum {
    MODULES_SHOWN = 6,
    OPERATORS_SHOWN = 3, /* of each module */
};

#define COLUMNS "%8s %9s %12s %10s  "

static char *cell(double value, char *(*text_of)(double))
{
    return value > 0 ? text_of(value) : g_strdup("-");
}

static void put_row(const struct page *page, enum style style, const struct work_sums *sums,
                    const char *indent, const char *name)
{
    g_autofree char *calls = cell(sums->calls, text_number);
    g_autofree char *launches = cell(sums->launches, text_number);
    g_autofree char *flops = cell(sums->flops, text_flops);
    g_autofree char *bytes = cell(sums->bytes, text_bytes);
    put(page, style, COLUMNS "%s%s", calls, launches, flops, bytes, indent, name);
    end_line(page);
}

static guint count_shown(const struct page *page, const GPtrArray *rows, guint most)
{
    return page->options->all_rows ? rows->len : MIN(rows->len, most);
}

/* Returns how many of its operators are left out. */
static guint put_module(const struct page *page, const struct work_row *module)
{
    g_autoptr(GPtrArray) operators = work_table_operators(&page->analysis->work, module);
    guint shown = count_shown(page, operators, OPERATORS_SHOWN);
    put_row(page, STYLE_BOLD, &module->sums, "", module->module);
    for (guint i = 0; i < shown; i++) {
        const struct work_row *row = operators->pdata[i];
        put_row(page, STYLE_PLAIN, &row->sums, "  ", row->operator_name);
    }
    return operators->len - shown;
}

void put_work_limits(const struct page *page)
{
    const struct work_table *work = &page->analysis->work;
    if (!work->is_of_steady_steps) {
        put(page, STYLE_DIM, "No steady step has operators, so this is the work of other steps.");
        end_line(page);
    }
    if (work->other_launches > 0) {
        g_autofree char *launches = text_number(work->other_launches);
        put(page, STYLE_DIM, "Not counted: %s launch%s per step with no operator.", launches,
            work->other_launches == 1 ? "" : "es");
        end_line(page);
    }
}

void put_work(const struct page *page)
{
    const struct work_table *work = &page->analysis->work;
    if (!work->rows)
        return;
    g_autoptr(GPtrArray) modules = work_table_modules(work);
    guint shown = count_shown(page, modules, MODULES_SHOWN), hidden = modules->len - shown;
    end_line(page);
    put(page, STYLE_DIM, COLUMNS "work per step, by module and operator", "calls", "launches",
        "FLOPs", "bytes");
    end_line(page);
    for (guint i = 0; i < shown; i++)
        hidden += put_module(page, modules->pdata[i]);
    put_row(page, STYLE_BOLD, &work->total, "", "all");
    if (hidden > 0) {
        put(page, STYLE_DIM, "%u more: --all shows them.", hidden);
        end_line(page);
    }
    put_work_limits(page);
}
