/* What `report`, `check` and `diff` have in common: their options, the gate and its output. */
#pragma once

#include "cli/formats.h"

/* Returns FALSE, having complained, if there is no report to give. */
gboolean write_report(int argc, char **argv, enum verb_kind verb, const char *summary,
                      enum verdict *verdict);
