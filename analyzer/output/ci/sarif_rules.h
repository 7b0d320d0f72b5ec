#pragma once

#include <jansson.h>

#define RULE_INCONCLUSIVE "inconclusive"

/* A new reportingDescriptor, for a detector's rule or any other that a change can have. */
json_t *sarif_rule(const char *rule);
