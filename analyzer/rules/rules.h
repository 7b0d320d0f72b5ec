/* All rules, from the list in meson.build. A rule's own file includes this. */
#pragma once

#include "detect/rule.h"
#include "rules/rule_rows.h"

#define DECLARE_RULE(name) extern const struct rule name;
RULE_ROWS(DECLARE_RULE)

/* Ends with NULL. */
extern const struct rule *const all_rules[];

/* NULL if there is none, as for a rule in the baseline of a later release. */
const struct rule *rule_named(const char *name);
