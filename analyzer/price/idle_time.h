/* Prices each blocking site in the GPU idle time that fixing it could give back. */
#pragma once

#include "detect/finding.h"
#include "gpu/times.h"

/* `findings` are the rank's own, and `figures` those of its busiest device. */
void price_in_idle_time(const GpuActivity *activity, const struct gpu_figures *figures,
                        GArray *findings);
