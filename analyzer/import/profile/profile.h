/* The importer of PyTorch profiler traces, which Kineto writes as Chrome trace events. */
#pragma once

#include "import/common/importer.h"

extern const struct importer profile_importer;
