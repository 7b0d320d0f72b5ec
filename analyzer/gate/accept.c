/* What the config accepts, and the uncomputed reads that it does not. */
#include "gate/judges.h"

/* Marks all that match as used. Returns the first, or -1. */
static int find_acceptance(const Config *config, gboolean *used, const char *rule,
                           const struct origin *origin)
{
    int first = -1;
    for (guint i = config->accepted->len; i-- > 0;) {
        const struct acceptance *each = &g_array_index(config->accepted, struct acceptance, i);
        if (acceptance_matches(each, rule, origin)) {
            used[i] = TRUE;
            first = (int)i;
        }
    }
    return first;
}

static void doubt_reads(Analysis *analysis, const Config *config, gboolean *used)
{
    const struct frame *first = NULL;
    guint others = 0;
    for (guint i = 0; i < analysis->uncomputed_reads->len; i++) {
        const struct uncomputed_read *read =
            &g_array_index(analysis->uncomputed_reads, struct uncomputed_read, i);
        if (find_acceptance(config, used, UNCOMPUTED_READ, read->origin) >= 0 ||
            read->count_in_steady_steps == 0)
            continue;
        others += first && first != read->origin->location;
        first = first ? first : read->origin->location;
    }
    if (first)
        notices_add(
            analysis->notices, "steady-uncomputed-read", EFFECT_INCONCLUSIVE,
            "The loop reads a value that was not computed, at %s:%u%s. If no branch depends "
            "on it, as with a logged loss, add this to %s: accept " UNCOMPUTED_READ
            " in %s:%s because REASON",
            first->file, first->line, others ? " and elsewhere" : "",
            config->path ? config->path : DEFAULT_CONFIG, first->file, first->function);
}

static int accepted_last(const void *left, const void *right)
{
    return (((const struct finding *)left)->accepted_by != NULL) -
           (((const struct finding *)right)->accepted_by != NULL);
}

void gate_accept(Analysis *analysis, const Config *config)
{
    g_autofree gboolean *used = g_new0(gboolean, config->accepted->len + 1);
    guint listed = analysis->findings->len;
    for (guint i = 0; i < listed + analysis->rank_findings->len; i++) {
        GArray *list = i < listed ? analysis->findings : analysis->rank_findings;
        struct finding *finding = &g_array_index(list, struct finding, i < listed ? i : i - listed);
        int index = find_acceptance(config, used, finding->rule->name, finding->origin);
        if (index < 0)
            continue;
        finding->accepted_by = &g_array_index(config->accepted, struct acceptance, index).statement;
        analysis->severities[finding->severity] -= i < listed;
    }
    g_array_sort(analysis->findings, accepted_last);
    doubt_reads(analysis, config, used);
    for (guint i = 0; i < config->accepted->len; i++)
        if (!used[i])
            notices_add(analysis->notices, "unused-accept", EFFECT_NONE,
                        "%s:%u accepts nothing that this run has.", config->path,
                        g_array_index(config->accepted, struct acceptance, i).statement.line);
}
