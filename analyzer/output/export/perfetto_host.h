#pragma once

#include "output/export/export.h"
#include "output/export/perfetto_packets.h"

/* The spans of the training thread. A rank with none gets no track. */
void perfetto_write_host(Packets *packets, const Categories *categories, const struct rank *rank,
                         struct step_range steps);
