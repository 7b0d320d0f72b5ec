/* Imports what torch.cuda.memory._dump_snapshot writes. */
#pragma once

#include "import/common/importer.h"

extern const struct importer snapshot_importer;
