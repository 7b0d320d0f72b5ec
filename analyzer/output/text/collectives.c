/* The text report's collectives, the ranks that differ, and each rank's last collective. */
#include "model/collectives.h"
#include "base/text.h"
#include "output/text/terminal.h"

static void put_size(const struct page *page, double bytes, gboolean is_known)
{
    g_autofree char *text = bytes > 0 ? text_bytes(bytes) : g_strdup("-");
    put(page, STYLE_PLAIN, " %10s", is_known ? text : "?");
}

static void put_count_if_known(const struct page *page, guint count)
{
    g_autofree char *text = text_number(count);
    put(page, STYLE_PLAIN, " %5s", count ? text : "?");
}

static void put_row(const struct page *page, const struct collective_row *row)
{
    g_autofree char *calls = text_number(row->calls);
    put(page, STYLE_PLAIN, "%-22s", collective_name(row->operation));
    put_count_if_known(page, row->group_size);
    put_count_if_known(page, row->hosts);
    put(page, STYLE_PLAIN, " %6s", calls);
    put_size(page, row->bytes, !row->lacks_size);
    put_size(page, row->near_bytes, !row->lacks_size && row->hosts);
    put_size(page, row->far_bytes, !row->lacks_size && row->hosts);
    put(page, STYLE_PLAIN, "  ");
    put_place(page, STYLE_PLAIN, row->origin);
    end_line(page);
}

void put_collectives(const struct page *page)
{
    const GArray *rows = page->analysis->collectives.rows;
    if (rows->len == 0)
        return;
    end_line(page);
    put(page, STYLE_DIM, "%-22s %5s %5s %6s %10s %10s %10s",
        page->analysis->steady_steps ? "collectives, per step" : "collectives, whole run", "ranks",
        "hosts", "calls", "size", "in host", "across");
    end_line(page);
    for (guint i = 0; i < rows_shown(page, rows->len); i++)
        put_row(page, &g_array_index(rows, struct collective_row, i));
    put_hidden(page, rows->len);
}

void put_outliers(const struct page *page)
{
    const GArray *outliers = page->analysis->outliers;
    if (outliers->len == 0)
        return;
    end_line(page);
    put(page, STYLE_BOLD, "Ranks that differ, per step:");
    end_line(page);
    for (guint i = 0; i < rows_shown(page, outliers->len); i++) {
        const struct outlier *outlier = &g_array_index(outliers, struct outlier, i);
        put(page, STYLE_YELLOW, "  %s %s", text_rank_noun(outlier->ranks), outlier->ranks);
        put(page, STYLE_PLAIN, ": %s %" G_GUINT64_FORMAT ", against %" G_GUINT64_FORMAT,
            count_table[outlier->counter].name, outlier->value, outlier->usual);
        end_line(page);
    }
    put_hidden(page, outliers->len);
}

static void put_last(const struct page *page, const struct last_collective *last)
{
    g_autofree char *ranks = text_ranges(last->ranks);
    g_autofree char *size = text_bytes((double)last->bytes);
    put(page, STYLE_BOLD, "  %s %s", text_rank_noun(ranks ? ranks : ""), ranks ? ranks : "unknown");
    put(page, STYLE_PLAIN, "%s: ", last->ended_well ? ", which ended well" : "");
    if (last->origin)
        put(page, STYLE_PLAIN, "%s of %s, call %u on a group of %u, in step %u",
            collective_name(last->operation), size, last->number, last->group_size, last->step + 1);
    else
        put(page, STYLE_PLAIN, "none");
    end_line(page);
    for (const struct stack *at = last->origin ? last->origin->stack : NULL; at; at = at->caller) {
        gboolean is_worth_showing =
            at->frame == last->origin->location ||
            (at->frame->kind == FRAME_PYTHON &&
             !classifier_match(page->analysis->classifier, at->frame, TRAIT_WRAPPER));
        if (!is_worth_showing && !page->options->stacks)
            continue;
        put(page, STYLE_PLAIN, "    ");
        put_frame(page, at->frame->is_installed ? STYLE_DIM : STYLE_PLAIN, at->frame);
        end_line(page);
    }
}

void put_last_collectives(const struct page *page)
{
    const GArray *all = page->analysis->collectives.last;
    if (all->len == 0)
        return;
    end_line(page);
    put(page, STYLE_BOLD,
        "The job failed, or is still running. Each rank's last recorded collective:");
    end_line(page);
    for (guint i = 0; i < rows_shown(page, all->len); i++)
        put_last(page, &g_array_index(all, struct last_collective, i));
    put_hidden(page, all->len);
}
