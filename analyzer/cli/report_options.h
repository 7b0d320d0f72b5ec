/* What `report` and `check` have in common: their options, the analysis and its output. */
#pragma once

#include "detect/analysis.h"

/* Returns FALSE, having complained, if there is no report to give. */
gboolean write_report(int argc, char **argv, const char *summary, enum verdict *verdict);
