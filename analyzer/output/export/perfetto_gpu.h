/* A track for each stream of each of a rank's GPUs. */
#pragma once

#include "output/export/export.h"
#include "output/export/perfetto_packets.h"

void perfetto_write_gpu(Packets *packets, const Categories *categories, const struct rank *rank,
                        struct step_range steps);
