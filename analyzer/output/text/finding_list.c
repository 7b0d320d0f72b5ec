/* Which findings the text report opens with, and which follow its tables. */
#include "base/text.h"
#include "output/text/terminal.h"

enum {
    /* Either many fits in about 30 lines of 100 columns. */
    MOST_LEADING_IN_FULL = 3,
    MOST_LEADING = 6,
    NOTES_SHOWN = 10,
};

static const struct finding *finding_at(const Analysis *analysis, guint index)
{
    return &g_array_index(analysis->findings, struct finding, index);
}

/* The errors and warnings that are not accepted. They come first in the list. */
static guint count_alarms(const Analysis *analysis)
{
    return analysis->severities[SEVERITY_ERROR] + analysis->severities[SEVERITY_WARNING];
}

guint count_leading_findings(const Analysis *analysis)
{
    if (analysis->findings->len <= MOST_LEADING_IN_FULL)
        return analysis->findings->len;
    return MIN(count_alarms(analysis), MOST_LEADING);
}

static guint count_of_rule(const Analysis *analysis, guint first, const struct rule *rule)
{
    guint count = 0;
    for (guint i = first; i < count_alarms(analysis); i++)
        count += finding_at(analysis, i)->rule == rule;
    return count;
}

/* Every rule with an error or a warning is named, so that one rule cannot crowd out another. */
static void put_other_alarms(const struct page *page, guint first)
{
    const Analysis *analysis = page->analysis;
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    for (guint i = first; i < count_alarms(analysis); i++) {
        const struct rule *rule = finding_at(analysis, i)->rule;
        if (g_hash_table_add(named, (void *)rule))
            put(page, STYLE_BOLD, "%s %u %s", i == first ? "Also:" : ",",
                count_of_rule(analysis, i, rule), rule->name);
    }
    if (first < count_alarms(analysis))
        put(page, STYLE_BOLD, ". ");
}

void put_leading_findings(const struct page *page)
{
    guint count = count_leading_findings(page->analysis);
    if (count <= MOST_LEADING_IN_FULL) {
        for (guint i = 0; i < count; i++) {
            end_line(page);
            put_finding(page, finding_at(page->analysis, i));
        }
        return;
    }
    end_line(page);
    for (guint i = 0; i < count; i++)
        put_finding_in_short(page, finding_at(page->analysis, i));
    end_line(page);
    put_other_alarms(page, count);
    put(page, STYLE_DIM, "Each finding is explained after the tables.");
    end_line(page);
}

/* Only notes are ever hidden. Accepted findings come after them, and are always shown. */
void put_other_findings(const struct page *page)
{
    guint leading = count_leading_findings(page->analysis), notes = 0, hidden = 0;
    for (guint i = leading <= MOST_LEADING_IN_FULL ? leading : 0; i < page->analysis->findings->len;
         i++) {
        const struct finding *finding = finding_at(page->analysis, i);
        gboolean is_note = finding->severity == SEVERITY_NOTE && !finding->accepted_by;
        if (is_note && ++notes > NOTES_SHOWN && !page->options->all_rows) {
            hidden++;
            continue;
        }
        end_line(page);
        put_finding(page, finding);
    }
    if (hidden > 0) {
        end_line(page);
        put(page, STYLE_DIM, "%u more note%s: --all shows them.", hidden, text_plural(hidden));
        end_line(page);
    }
}
