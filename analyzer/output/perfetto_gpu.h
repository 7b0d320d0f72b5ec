/* A track for each stream of each of a rank's GPUs. */
#pragma once

#include "output/export.h"
#include "output/perfetto_packets.h"

void perfetto_write_gpu(Packets *packets, const Rules *rules, const struct rank *rank,
                        struct step_range steps);
