/* Markdown for a pull request: the verdict, what to fix, what got better, then the rest folded. */
#include "base/text.h"
#include "output/ci/markdown_remark.h"
#include "output/ci/markdown_text.h"

/* GitHub refuses a comment of more than 65,536 characters. Each part stops at its own mark, so
 * that the later ones have room. */
enum {
    NOTICES_END = 10000,
    REGRESSIONS_END = 35000,
    IMPROVEMENTS_END = 42000,
    FIGURES_END = 50000,
    COMMENT_END = 60000,
    REMARKS_IN_FULL = 10,
};

struct comment {
    struct page page;
    const Repository *repository;
    const GArray *remarks;
    guint left_out;
};

/* Takes back what was written after `start`, if it passed the mark. */
static void keep_if_room(struct comment *comment, gsize start, gsize mark)
{
    if (comment->page.out->len <= mark || comment->page.options->all_rows)
        return;
    g_string_truncate(comment->page.out, start);
    comment->left_out++;
}

static char *text_of(const struct comment *comment, void (*put_part)(const struct page *))
{
    struct page part = plain_page(comment->page.gate);
    part.options = comment->page.options;
    put_part(&part);
    return plain_page_text(&part);
}

static void append_verdict(const struct comment *comment)
{
    static const char *const signs[] = {
        [VERDICT_PASS] = "✅", [VERDICT_FAIL] = "❌", [VERDICT_INCONCLUSIVE] = "⚠️"};
    GString *out = comment->page.out;
    g_autofree char *line = text_of(comment, put_verdict);
    g_autoptr(GString) verdict = g_string_new(line);
    g_string_replace(verdict, "  ", ": ", 1);
    g_string_append_printf(out, "### %s stalltrace ", signs[comment->page.gate->verdict]);
    markdown_prose(out, verdict->str, IN_LINE);
    g_string_append(out, "\n\n");
}

static void append_notices(struct comment *comment, gboolean with_effect)
{
    GString *out = comment->page.out;
    const GPtrArray *notices = comment->page.gate->notices;
    for (guint i = 0; i < notices->len; i++) {
        const struct notice *notice = notices->pdata[i];
        gsize start = out->len;
        if ((notice->effect != EFFECT_NONE) != with_effect)
            continue;
        g_string_append_printf(out, "> **%s:** ", effect_label(notice->effect));
        markdown_prose(out, notice->message, IN_LINE);
        if (notice->processes > 1)
            g_string_append_printf(out, " (%u processes)", notice->processes);
        g_string_append(out, "\n\n");
        keep_if_room(comment, start, NOTICES_END);
    }
}

static void append_regressions(struct comment *comment)
{
    const struct page *page = &comment->page;
    for (guint i = 0; i < comment->remarks->len; i++) {
        const struct remark *remark = remark_at(comment->remarks, i);
        gsize start = page->out->len;
        if (remark->outcome != OUTCOME_REGRESSED)
            break;
        if (i == REMARKS_IN_FULL && !page->options->all_rows)
            g_string_append(page->out, "#### More to fix\n\n");
        if (i < REMARKS_IN_FULL || page->options->all_rows)
            markdown_remark(page, comment->repository, remark);
        else
            markdown_remark_item(page, comment->repository, remark);
        keep_if_room(comment, start, REGRESSIONS_END);
    }
}

static void end_block(GString *out)
{
    if (!g_str_has_suffix(out->str, "\n\n"))
        g_string_append_c(out, '\n');
}

static void append_improvements(struct comment *comment)
{
    GString *out = comment->page.out;
    for (guint i = 0, shown = 0; i < comment->remarks->len; i++) {
        const struct remark *remark = remark_at(comment->remarks, i);
        if (remark->outcome != OUTCOME_IMPROVED || remark->change->subject != SUBJECT_SITE)
            continue;
        if (shown++ == 0)
            g_string_append(out, "#### Improved\n\n");
        gsize start = out->len;
        markdown_remark_item(&comment->page, comment->repository, remark);
        keep_if_room(comment, start, IMPROVEMENTS_END);
    }
}

static void append_figures(struct comment *comment)
{
    static const char *const labels[] = {
        [OUTCOME_REGRESSED] = "❌ worse",
        [OUTCOME_IMPROVED] = "✅ better",
        [OUTCOME_ACCEPTED] = "accepted",
        [OUTCOME_SHOWN] = "not gated",
    };
    GString *out = comment->page.out;
    const Gate *gate = comment->page.gate;
    for (guint i = 0, shown = 0; i < gate->changes->len; i++) {
        const struct change *change = gate_change(gate, i);
        if (change->subject != SUBJECT_FIGURE)
            continue;
        if (shown++ == 0)
            g_string_append(out, "| | per step | before | now | where |\n|---|---|--:|--:|---|\n");
        gsize start = out->len;
        const char *const cells[] = {change->name, change->before, change->after,
                                     change->contributors};
        g_string_append_printf(out, "| %s |", labels[change->outcome]);
        for (size_t cell = 0; cell < G_N_ELEMENTS(cells); cell++) {
            g_string_append_c(out, ' ');
            (cell ? markdown_prose : markdown_code)(out, cells[cell] ? cells[cell] : "", IN_TABLE);
            g_string_append(out, " |");
        }
        g_string_append_c(out, '\n');
        keep_if_room(comment, start, FIGURES_END);
    }
}

static void append_update_command(struct comment *comment)
{
    GString *out = comment->page.out;
    gsize start = out->len;
    g_autofree char *command = text_printable(comment->page.gate->update_command);
    g_string_append_printf(out, "%s:\n\n", gate_update_advice(comment->page.gate));
    markdown_block(out, "sh", command);
    keep_if_room(comment, start, COMMENT_END);
}

enum fold {
    FOLD_WARNINGS,
    FOLD_NOTES,
    FOLD_ACCEPTED,
    FOLD_UNCHANGED,
    FOLD_NONE
};

static enum fold fold_of(const struct remark *remark)
{
    if (!remark->finding || outcome_gates(remark->outcome))
        return FOLD_NONE;
    if (remark->finding->accepted_by)
        return FOLD_ACCEPTED;
    if (!remark->change)
        return FOLD_UNCHANGED;
    return remark->finding->severity == SEVERITY_NOTE ? FOLD_NOTES : FOLD_WARNINGS;
}

static void append_fold(struct comment *comment, enum fold fold)
{
    static const char *const titles[] = {
        [FOLD_WARNINGS] = "Warnings",
        [FOLD_NOTES] = "Notes",
        [FOLD_ACCEPTED] = "Accepted findings",
        [FOLD_UNCHANGED] = "Findings that the baseline has too",
    };
    GString *out = comment->page.out;
    guint count = 0;
    for (guint i = 0; i < comment->remarks->len; i++)
        count += fold_of(remark_at(comment->remarks, i)) == fold;
    if (count == 0)
        return;
    g_string_append_printf(out, "<details><summary>%s (%u)</summary>\n\n", titles[fold], count);
    for (guint i = 0; i < comment->remarks->len; i++) {
        gsize start = out->len;
        if (fold_of(remark_at(comment->remarks, i)) != fold)
            continue;
        markdown_remark(&comment->page, comment->repository, remark_at(comment->remarks, i));
        keep_if_room(comment, start, COMMENT_END);
    }
    g_string_append(out, "</details>\n\n");
}

/* These are the text report's own, whose columns a block keeps in line. */
static void append_tables(struct comment *comment)
{
    static const struct {
        const char *title;
        void (*put)(const struct page *page);
    } tables[] = {
        {"Counts by category", put_categories},
        {"GPU time", put_gpu_times},
        {"Ranks that differ", put_outliers},
        {"Collectives", put_collectives},
        {"Peak memory", put_memory},
        {"Hooks", put_hooks},
        {"Counted functions", put_counted_calls},
        {"Last collectives", put_last_collectives},
    };
    GString *out = comment->page.out;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autofree char *text = text_of(comment, tables[i].put);
        gsize start = out->len;
        if (!text[0])
            continue;
        g_string_append_printf(out, "<details><summary>%s</summary>\n\n", tables[i].title);
        markdown_block(out, "text", text + (text[0] == '\n'));
        g_string_append(out, "</details>\n\n");
        keep_if_room(comment, start, COMMENT_END);
    }
}

static void append_run(const struct comment *comment)
{
    g_autofree char *text = text_of(comment, put_run);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 2);
    g_autofree char *sentences = g_strjoinv(". ", lines);
    g_string_append(comment->page.out, "<sub>");
    markdown_prose(comment->page.out, sentences, IN_LINE);
    g_string_append(comment->page.out, "</sub>\n");
}

void output_markdown(GString *out, const Gate *gate, const struct output_options *options)
{
    g_autoptr(Repository) repository = repository_find();
    g_autoptr(GArray) remarks = remarks_of(gate, repository);
    struct output_options plain = *options;
    plain.colour = FALSE;
    struct comment comment = {{out, gate->now.analysis, &plain, gate}, repository, remarks, 0};
    void (*const parts[])(struct comment *) = {append_regressions, append_improvements,
                                               append_figures};
    append_verdict(&comment);
    append_notices(&comment, TRUE);
    append_notices(&comment, FALSE);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        parts[i](&comment);
        end_block(out);
    }
    if (gate->update_command)
        append_update_command(&comment);
    for (enum fold fold = 0; fold < FOLD_NONE; fold++)
        append_fold(&comment, fold);
    if (gate->now.analysis)
        append_tables(&comment);
    if (comment.left_out > 0)
        g_string_append_printf(out, "%u more did not fit in a comment: `--all` shows them.\n\n",
                               comment.left_out);
    if (gate->now.analysis)
        append_run(&comment);
}
