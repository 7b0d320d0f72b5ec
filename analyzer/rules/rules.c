#include "rules/rules.h"

#define ADDRESS(rule) &(rule),
const struct rule *const all_rules[] = {RULE_ROWS(ADDRESS) NULL};

const struct rule *rule_named(const char *name)
{
    const struct rule *const *rule = all_rules;
    while (*rule && !g_str_equal((*rule)->name, name))
        rule++;
    return *rule;
}
