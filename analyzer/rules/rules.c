#include "rules/rules.h"

#define ADDRESS(rule) &(rule),
const struct rule *const all_rules[] = {RULE_ROWS(ADDRESS) NULL};

const char **rule_names(void)
{
    const char **names = g_new0(const char *, G_N_ELEMENTS(all_rules));
    for (guint i = 0; all_rules[i]; i++)
        names[i] = all_rules[i]->name;
    return names;
}

const struct rule *rule_named(const char *name)
{
    const struct rule *const *rule = all_rules;
    while (*rule && !g_str_equal((*rule)->name, name))
        rule++;
    return *rule;
}
