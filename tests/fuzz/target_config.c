/* A config with its category rules, put to a recording's frames and findings. */
#include "pipeline.h"

static void add_seeds(GPtrArray *seeds)
{
    add_committed(seeds, "traces/*/" DEFAULT_CONFIG);
    add_committed(seeds, "fuzz/seeds/*.conf");
}

static void match_findings(const Config *config, const Categories *categories,
                           const GArray *findings)
{
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        for (guint j = 0; j < config->accepted->len; j++)
            acceptance_matches(&g_array_index(config->accepted, struct acceptance, j),
                               finding->rule->name, finding->origin);
        for (guint j = 0; j < categories->rules->len; j++)
            category_rule_matches(categories->rules->pdata[j], finding->origin->location);
    }
}

static gboolean run(const char *input, gsize size)
{
    const struct fixture *fixture = newest_fixture();
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_load(scratch_write("input", input, size), NULL, &error);
    g_assert_true((config == NULL) != (error == NULL));
    if (!config)
        return FALSE;
    g_autoptr(Categories) categories = categories_load(NULL, NULL);
    g_assert_true(categories_add_rules(categories, "input", config->category_rules->str,
                                       config->category_rules->len, NULL));
    match_findings(config, categories, fixture->run.analysis->findings);
    /* A budget's category must be one of the analysis's. */
    if (category_count(categories) == category_count(fixture->run.analysis->categories))
        pipeline_judge(fixture->baseline, fixture->run, config, pipeline_turn(input, size));
    return TRUE;
}

const struct target config_target = {"config", add_seeds, run, mutate_words, .rounds = 100};
