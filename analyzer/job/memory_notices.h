#pragma once

#include "rank/rank.h"

/* Says where the rank ran out of memory, which only a memory snapshot tells. */
void memory_notices_add_failures(const struct rank *rank);
