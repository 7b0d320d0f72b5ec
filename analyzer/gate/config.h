/* The config file: budgets, tolerances, accepted findings and category rules. It is lines of words,
 * because it shares its parser with the files of category rules. */
#pragma once

#include "job/analysis.h"

#define DEFAULT_CONFIG "stalltrace.conf"
#define UNCOMPUTED_READ "uncomputed-read" /* `accept` takes this in place of a rule */

/* Where a line of the config is, and the reason that it gives. Strings are interned. */
struct statement {
    const char *file;
    guint line;
    const char *reason; /* or NULL */
};

/* A limit on a rule's findings, on a function's calls, or else on a count. */
struct budget {
    struct statement statement;
    const struct rule *rule;
    const char *function;
    gboolean is_per_backward;
    enum counter count;
    const char *category; /* or NULL */
    double limit;
};

struct acceptance {
    struct statement statement;
    const char *rule;
    const char *operation; /* or NULL */
                           /* Globs in lower case. */
    const char *file, *function;
    gboolean is_either; /* the config gave one glob with no colon, which may match either */
};

/* A `tolerance` statement, which overrides the count's own policy. */
struct tolerance_setting {
    gboolean is_set, is_off;
    struct tolerance tolerance;
};

typedef struct config {
    const char *path;        /* NULL if there is no file */
    GString *category_rules; /* the file, with every line blank that is not a category rule */
    GArray *budgets;         /* struct budget */
    GArray *accepted;        /* struct acceptance */
    struct tolerance_setting tolerances[COUNT_TABLE_SIZE];
} Config;

/* With no `path`, the config is empty. A budget may name a category from the files `rule_paths`. */
Config *config_load(const char *path, const char *const *rule_paths, GError **error);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

gboolean acceptance_matches(const struct acceptance *acceptance, const char *rule,
                            const struct origin *origin);
