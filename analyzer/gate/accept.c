/* Applies the config's `accept` statements to findings and to uncomputed reads. */
#include "gate/judges.h"

/* Marks every matching acceptance as used. Returns the index of the first, or -1. */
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

static void note_unaccepted_reads(Analysis *analysis, const Config *config, gboolean *used)
{
    const struct frame *first = NULL;
    gboolean has_others = FALSE;
    for (guint i = 0; i < analysis->uncomputed_reads->len; i++) {
        const struct uncomputed_read *read =
            &g_array_index(analysis->uncomputed_reads, struct uncomputed_read, i);
        if (find_acceptance(config, used, UNCOMPUTED_READ, read->origin) >= 0 ||
            read->count_in_steady_steps == 0)
            continue;
        if (!first)
            first = read->origin->location;
        else if (first != read->origin->location)
            has_others = TRUE;
    }
    if (first)
        notices_add(analysis->notices, NOTICE_STEADY_UNCOMPUTED_READ, first->file, first->line,
                    has_others ? " and elsewhere" : "",
                    config->path ? config->path : DEFAULT_CONFIG, first->file, first->function);
}

struct acceptor {
    const Config *config;
    gboolean *used; /* for each acceptance */
};

static const struct statement *accept_finding(const struct finding *finding, void *data)
{
    const struct acceptor *acceptor = data;
    const Config *config = acceptor->config;
    int index = find_acceptance(config, acceptor->used, finding->rule->name, finding->origin);
    if (index < 0 && finding->stands_for)
        index = find_acceptance(config, acceptor->used, finding->stands_for->name, finding->origin);
    return index < 0 ? NULL : &g_array_index(config->accepted, struct acceptance, index).statement;
}

Analysis *analyse_with_config(struct analysis_request request, const Config *config, GError **error)
{
    g_autofree gboolean *used = g_new0(gboolean, config->accepted->len + 1);
    request.more_rules = config->path ? config->category_rules : NULL;
    request.more_rules_name = config->path;
    request.accept = accept_finding;
    request.accept_data = &(struct acceptor){config, used};
    Analysis *analysis = analyse_job(&request, error);
    if (!analysis)
        return NULL;
    note_unaccepted_reads(analysis, config, used);
    for (guint i = 0; i < config->accepted->len; i++)
        if (!used[i])
            notices_add(analysis->notices, NOTICE_UNUSED_ACCEPT, config->path,
                        g_array_index(config->accepted, struct acceptance, i).statement.line);
    return analysis;
}
