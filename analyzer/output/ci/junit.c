/* JUnit XML: a failure for each cause, and an error if the run is inconclusive. */
#include <string.h>

#include "base/text.h"
#include "output/ci/remarks.h"

enum result {
    RESULT_PASSED,
    RESULT_FAILURE,
    RESULT_ERROR,
    RESULT_SKIPPED,
    RESULT_COUNT
};

struct suite {
    GString *cases;
    guint results[RESULT_COUNT];
};

/* `text` is printable, but for line ends. */
static void append_escaped(GString *out, const char *before, const char *text, const char *after)
{
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    g_string_append_printf(out, "%s%s%s", before, escaped, after);
}

/* GitLab shows an element's text, and other readers its message, so the first line is in both. */
static void add_case(struct suite *suite, enum result result, const char *name, const char *text,
                     const struct repository_line *line)
{
    static const char *const elements[] = {
        [RESULT_PASSED] = "system-out",
        [RESULT_FAILURE] = "failure",
        [RESULT_ERROR] = "error",
        [RESULT_SKIPPED] = "skipped",
    };
    GString *out = suite->cases;
    suite->results[result]++;
    append_escaped(out, "    <testcase classname=\"stalltrace\" name=\"", name, "\" time=\"0\"");
    if (line && line->path) {
        g_autofree char *path = text_printable(line->path);
        append_escaped(out, " file=\"", path, "\"");
        g_string_append_printf(out, " line=\"%u\"", line->line);
    }
    g_string_append_printf(out, ">\n      <%s", elements[result]);
    if (result != RESULT_PASSED) {
        g_autofree char *first_line = g_strndup(text, strcspn(text, "\n"));
        append_escaped(out, " message=\"", first_line, "\"");
    }
    append_escaped(out, ">", text, "");
    g_string_append_printf(out, "</%s>\n    </testcase>\n", elements[result]);
}

static void add_remarks(struct suite *suite, const Gate *gate)
{
    static const enum result results[] = {[OUTCOME_REGRESSED] = RESULT_FAILURE,
                                          [OUTCOME_IMPROVED] = RESULT_PASSED,
                                          [OUTCOME_ACCEPTED] = RESULT_SKIPPED};
    g_autoptr(Repository) repository = repository_find();
    g_autoptr(GArray) remarks = remarks_of(gate, repository);
    for (guint i = 0; i < remarks->len; i++) {
        const struct remark *remark = remark_at(remarks, i);
        if (remark->outcome == OUTCOME_SHOWN)
            continue;
        g_autofree char *title = remark_title(remark);
        g_autofree char *text = remark_text(gate, remark);
        add_case(suite, results[remark->outcome], title, text, &remark->line);
    }
}

static void append_totals(GString *out, const char *element, const struct suite *suite)
{
    const guint *results = suite->results;
    g_string_append_printf(
        out, "%s name=\"stalltrace\" tests=\"%u\" failures=\"%u\" errors=\"%u\" time=\"0\"",
        element,
        results[RESULT_PASSED] + results[RESULT_FAILURE] + results[RESULT_ERROR] +
            results[RESULT_SKIPPED],
        results[RESULT_FAILURE], results[RESULT_ERROR]);
}

void output_junit(GString *out, const Gate *gate, const struct output_options *options)
{
    g_autoptr(GString) cases = g_string_new(NULL);
    g_autoptr(GString) report = g_string_new(NULL);
    g_autofree char *inconclusive = inconclusive_text(gate);
    struct suite suite = {.cases = cases};
    struct output_options plain = *options;
    plain.colour = FALSE;
    output_text(report, gate, &plain);
    add_case(&suite, inconclusive ? RESULT_ERROR : RESULT_PASSED, "the run is conclusive",
             inconclusive ? inconclusive : "", NULL);
    add_remarks(&suite, gate);

    g_string_append(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    append_totals(out, "<testsuites", &suite);
    append_totals(out, ">\n  <testsuite", &suite);
    g_string_append_printf(out, " skipped=\"%u\">\n%s", suite.results[RESULT_SKIPPED], cases->str);
    append_escaped(out, "    <system-out>", report->str, "</system-out>\n");
    g_string_append(out, "  </testsuite>\n</testsuites>\n");
}
