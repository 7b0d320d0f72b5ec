/* The text report's budgets, and what changed against a baseline. */
#include <string.h>

#include "output/terminal.h"

static const struct {
    const char *label;
    enum style style;
} looks[OUTCOME_COUNT] = {
    [OUTCOME_REGRESSED] = {"worse", STYLE_RED},
    [OUTCOME_IMPROVED] = {"better", STYLE_GREEN},
    [OUTCOME_ACCEPTED] = {"accepted", STYLE_DIM},
    [OUTCOME_SHOWN] = {"not gated", STYLE_DIM},
};

static void put_where(const struct page *page, const struct change *change)
{
    const struct place *place = &change->place;
    if (!place->file)
        return;
    put(page, STYLE_PLAIN, "  ");
    if (place->origin)
        put_place(page, STYLE_BOLD, place->origin);
    else if (place->frame)
        put_frame(page, STYLE_BOLD, place->frame);
    else
        put(page, STYLE_BOLD, "%s in %s", place->file, place->function);
    if (change->operation && change->operation[0])
        put(page, STYLE_DIM, "   %s", change->operation);
    end_line(page);
}

/* The baseline cannot tell which of a function's like lines is the new one. */
static void put_like_lines(const struct page *page, const struct change *change)
{
    const GArray *sites = page->gate->now.snapshot->sites;
    for (guint i = 0; i < sites->len; i++) {
        const struct gate_site *site = &g_array_index(sites, struct gate_site, i);
        if (site->finding == change->finding || !change_shares_key(change, site) ||
            site->is_rare != change->finding->is_rare)
            continue;
        const struct frame *line = site->place.frame;
        put(page, STYLE_PLAIN, "  Counted together with line %u", line->line);
        put(page, STYLE_CYAN, "%s%s", line->source ? ": " : "", line->source ? line->source : "");
        end_line(page);
    }
}

static void put_site_or_budget(const struct page *page, const struct change *change)
{
    gboolean is_whole = change->finding && change->outcome != OUTCOME_IMPROVED;
    end_line(page);
    if (is_whole && !change->before) {
        put(page, looks[change->outcome].style, "%snew ",
            change->outcome == OUTCOME_SHOWN ? "not gated: " : "");
    } else {
        put(page, looks[change->outcome].style, "%s",
            change->subject == SUBJECT_BUDGET ? "over budget" : looks[change->outcome].label);
        put(page, STYLE_BOLD, "  %s", change->summary);
        end_line(page);
    }
    if (is_whole) {
        put_finding(page, change->finding);
        put_like_lines(page, change);
    } else {
        put_where(page, change);
    }
}

static void put_figures(const struct page *page)
{
    const Gate *gate = page->gate;
    int name = (int)strlen("per step"), before = (int)strlen("before"), after = before;
    guint rows = 0;
    for (guint i = 0; i < gate->changes->len; i++) {
        const struct change *change = gate_change(gate, i);
        if (change->subject != SUBJECT_FIGURE)
            continue;
        name = MAX(name, (int)strlen(change->name));
        before = MAX(before, (int)strlen(change->before));
        after = MAX(after, (int)strlen(change->after));
    }
    for (guint i = 0; i < gate->changes->len; i++) {
        const struct change *change = gate_change(gate, i);
        if (change->subject != SUBJECT_FIGURE)
            continue;
        if (rows++ == 0) {
            end_line(page);
            put(page, STYLE_DIM, "%-9s  %-*s  %*s  %*s", "", name, "per step", before, "before",
                after, "now");
            end_line(page);
        }
        put(page, looks[change->outcome].style, "%-9s", looks[change->outcome].label);
        put(page, STYLE_PLAIN, "  %-*s  %*s  %*s", name, change->name, before, change->before,
            after, change->after);
        if (change->causes)
            put(page, STYLE_PLAIN, "  %s", change->causes);
        end_line(page);
    }
}

void put_changes(const struct page *page)
{
    const Gate *gate = page->gate;
    for (guint i = 0; i < gate->changes->len; i++) {
        const struct change *change = gate_change(gate, i);
        if (change->subject == SUBJECT_BUDGET ||
            (change->subject == SUBJECT_SITE && gate->is_compared))
            put_site_or_budget(page, change);
    }
    put_figures(page);
    if (!gate->update_command)
        return;
    end_line(page);
    put(page, STYLE_PLAIN, "%s: ", gate_update_advice(gate));
    put(page, STYLE_BOLD, "%s", gate->update_command);
    end_line(page);
}
