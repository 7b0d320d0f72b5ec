/* The text report's peak of device memory, by category and by line. */
#include <string.h>

#include "base/text.h"
#include "output/text/terminal.h"

enum {
    SITES_SHOWN = 5
};

static void put_bytes(const struct page *page, enum style style, int width, guint64 bytes)
{
    g_autofree char *text = text_bytes((double)bytes);
    put(page, style, "%*s", width, text);
}

static void put_step(const struct page *page, guint step)
{
    guint steps = page->analysis->memory.steps;
    if (step < steps)
        put(page, STYLE_PLAIN, ", in step %u", step + 1);
    else if (steps > 0)
        put(page, STYLE_PLAIN, ", after the last step");
}

static void put_peak(const struct page *page, const struct memory_peak *memory)
{
    put(page, STYLE_BOLD, "Peak device memory: ");
    put_bytes(page, STYLE_BOLD, 0, memory->peak.bytes);
    if (memory->peak.cached_bytes > 0) {
        put(page, STYLE_PLAIN, " (");
        put_bytes(page, STYLE_PLAIN, 0, memory->peak.cached_bytes);
        put(page, STYLE_PLAIN, " reserved)");
    }
    put_step(page, memory->peak.step);
    if (memory->peak.pool != 0 && memory->peak.pool != POOL_DIRECT)
        put(page, STYLE_PLAIN, ", on cuda:%u", memory->peak.pool);
    if (page->analysis->ranks > 1 && memory->rank >= 0)
        put(page, STYLE_PLAIN, ", on rank %d", memory->rank);
    end_line(page);
    if (memory->examined_bytes < memory->peak.bytes) {
        guint64 limit = page->analysis->counts_only.from_step;
        put(page, STYLE_PLAIN, "  That step was not examined (%s). Shown: ",
            limit && memory->peak.step + 1 >= limit ? "it came after --max-size"
                                                    : "--detail all does");
        put_bytes(page, STYLE_PLAIN, 0, memory->examined_bytes);
        put_step(page, memory->examined_step);
        end_line(page);
    }
}

/* The largest category that is not yet shown, or MAX_CATEGORIES. */
static guint next_category(const struct memory_peak *memory, const gboolean *is_shown)
{
    guint largest = MAX_CATEGORIES;
    for (guint category = 0; category < MAX_CATEGORIES; category++)
        if (!is_shown[category] && memory->categories[category] > 0 &&
            (largest == MAX_CATEGORIES ||
             memory->categories[category] > memory->categories[largest]))
            largest = category;
    return largest;
}

static void put_shares(const struct page *page, const struct memory_peak *memory)
{
    gboolean is_shown[MAX_CATEGORIES] = {0};
    const char *separator = "  ";
    for (guint category; (category = next_category(memory, is_shown)) < MAX_CATEGORIES;) {
        put(page, STYLE_PLAIN, "%s%s ", separator,
            category_name(page->analysis->categories, category));
        put_bytes(page, STYLE_PLAIN, 0, memory->categories[category]);
        is_shown[category] = TRUE;
        separator = ", ";
    }
    if (memory->unattributed_bytes > 0) {
        put(page, STYLE_PLAIN, "%s%s ", separator,
            analysis_is_of_snapshots(page->analysis)          ? "with no stack"
            : page->analysis->sources.kinds == SOURCE_PROFILE ? "from before the profile"
                                                              : "from unexamined steps");
        put_bytes(page, STYLE_PLAIN, 0, memory->unattributed_bytes);
    }
    end_line(page);
}

static void put_site(const struct page *page, const struct memory_site *site)
{
    const struct origin *origin = site->origin;
    put_bytes(page, STYLE_PLAIN, 9, site->bytes);
    put(page, STYLE_PLAIN, "  %-9s  ", category_name(page->analysis->categories, origin->category));
    const char *dot = strrchr(origin->operation, '.');
    if (origin->operation[0])
        put(page, STYLE_DIM, "%s at ", dot ? dot + 1 : origin->operation);
    put_place(page, STYLE_PLAIN, origin);
    end_line(page);
}

void put_memory(const struct page *page)
{
    const struct memory_peak *memory = &page->analysis->memory;
    if (!memory->sites)
        return;
    end_line(page);
    put_peak(page, memory);
    put_shares(page, memory);
    for (guint i = 0; i < memory->sites->len && (i < SITES_SHOWN || page->options->all_rows); i++)
        put_site(page, &g_array_index(memory->sites, struct memory_site, i));
}
