/* For the log of a GitHub Actions step: the text report, then workflow commands that annotate. */
#include "base/text.h"
#include "output/ci/remarks.h"

enum {
    MAX_ANNOTATIONS_PER_LEVEL = 10, /* GitHub drops any more in one step */
    MAX_TITLE_CHARACTERS = 255
};

static void append_escaped(GString *out, const char *text, gboolean is_property)
{
    for (; *text; text++) {
        if (*text == '%' || *text == '\n' || (is_property && (*text == ':' || *text == ',')))
            g_string_append_printf(out, "%%%02X", *text);
        else
            g_string_append_c(out, *text);
    }
}

/* The title and the text are printable, but for the text's line ends. */
static void annotate(GString *out, enum severity severity, const struct repository_line *line,
                     const char *title, const char *text)
{
    static const char *const commands[] = {
        [SEVERITY_NOTE] = "notice", [SEVERITY_WARNING] = "warning", [SEVERITY_ERROR] = "error"};
    g_string_append_printf(out, "::%s ", commands[severity]);
    if (line && line->path) {
        g_autofree char *path = text_printable(line->path);
        g_string_append(out, "file=");
        append_escaped(out, path, TRUE);
        g_string_append_printf(out, ",line=%u,", line->line);
    }
    g_autofree char *whole_title = g_strconcat("stalltrace: ", title, NULL);
    if (g_utf8_strlen(whole_title, -1) > MAX_TITLE_CHARACTERS)
        *g_utf8_offset_to_pointer(whole_title, MAX_TITLE_CHARACTERS) = '\0';
    g_string_append(out, "title=");
    append_escaped(out, whole_title, TRUE);
    g_string_append(out, "::");
    append_escaped(out, text, FALSE);
    g_string_append_c(out, '\n');
}

/* Regressions are annotated, and so are warnings if there is no baseline. What the baseline has
 * too, or the config accepts, is not this pull request's doing. */
static gboolean gets_annotation(const Gate *gate, const struct remark *remark)
{
    return remark->outcome == OUTCOME_REGRESSED ||
           (!gate->is_compared && remark_severity(remark) == SEVERITY_WARNING);
}

/* If there are more than `room`, the last annotation says how many were left out. */
static void annotate_level(GString *out, const Gate *gate, const Repository *repository,
                           const GArray *remarks, enum severity severity, guint room)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (guint i = 0; i < remarks->len; i++) {
        const struct remark *remark = remark_at(remarks, i);
        if (gets_annotation(gate, remark) && remark_severity(remark) == severity)
            g_ptr_array_add(chosen, (void *)remark);
    }
    guint shown = chosen->len > room ? room - 1 : chosen->len;
    for (guint i = 0; i < shown; i++) {
        const struct remark *remark = chosen->pdata[i];
        g_autofree char *title = remark_title(remark);
        g_autofree char *text = remark_text(gate, remark);
        struct repository_line line = repository_reviewed_line(repository, &remark->line);
        annotate(out, severity, &line, title, text);
    }
    if (shown < chosen->len) {
        g_autofree char *title = g_strdup_printf("%u more", chosen->len - shown);
        annotate(out, severity, NULL, title, "The step's log has them all.");
    }
}

void output_github(GString *out, const Gate *gate, const struct output_options *options)
{
    g_autoptr(Repository) repository = repository_find();
    g_autoptr(GArray) remarks = remarks_of(gate, repository);
    g_autofree char *inconclusive = inconclusive_text(gate);
    output_text(out, gate, options);
    if (inconclusive)
        annotate(out, SEVERITY_ERROR, NULL, "inconclusive", inconclusive);
    annotate_level(out, gate, repository, remarks, SEVERITY_ERROR,
                   MAX_ANNOTATIONS_PER_LEVEL - (inconclusive != NULL));
    annotate_level(out, gate, repository, remarks, SEVERITY_WARNING, MAX_ANNOTATIONS_PER_LEVEL);
    if (gate->update_command && gate->verdict == VERDICT_PASS) {
        g_autofree char *command = text_printable(gate->update_command);
        g_autofree char *text = g_strdup_printf("%s: %s", gate_update_advice(gate), command);
        annotate(out, SEVERITY_NOTE, NULL,
                 gate->outcomes[OUTCOME_IMPROVED] ? "improved" : "update the baseline", text);
    }
}
