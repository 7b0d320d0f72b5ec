#pragma once

#include "classify/origin.h"
#include "output/export/perfetto_packets.h"

/* Gives the next slice or instant its category, its line and its call. */
void perfetto_describe_origin(Packets *packets, const char *category, const struct origin *origin);
