#pragma once

#include <jansson.h>

#define RULE_INCONCLUSIVE "inconclusive"

/* A new reportingDescriptor, for a rule, a count or any other name that a change can have. */
json_t *sarif_rule(const char *rule);
