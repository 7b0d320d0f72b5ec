/* The importer of PyTorch profiler traces, which Kineto writes as Chrome trace events. */
#pragma once

#include "import/import.h"

extern const struct importer profile_importer;
