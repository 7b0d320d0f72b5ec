/* What a reader must know about an imported memory snapshot. */
#pragma once

#include "detect/rank.h"

/* Which rules could run, and where the job ran out of memory. */
void memory_notices_for_snapshot(const struct rank *rank);
