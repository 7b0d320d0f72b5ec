/* Reads a job's traces into an analysis, one process at a time. */
#pragma once

#include "job/analysis.h"

/* Fails if no trace can be read. */
gboolean job_read(Analysis *analysis, const struct analysis_request *request, GError **error);
