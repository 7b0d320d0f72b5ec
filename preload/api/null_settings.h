/* The null device's settings, which the command line checks and the device itself reads. */
#pragma once

#include <stddef.h>
#include <strings.h>

#include "format/trace_format.h"

struct null_gpu {
    const char *name;
    int major, minor;
    int memory_gib;
    int multiprocessors;
    int threads_per_multiprocessor, blocks_per_multiprocessor;
    int shared_kib_per_multiprocessor;
    int l2_mib;
};

/* The first is the default. */
// clang-format off
static const struct null_gpu null_gpus[] = {
    {"a100",      8,  0,  80, 108, 2048, 32, 164,  40},
    {"a100-40gb", 8,  0,  40, 108, 2048, 32, 164,  40},
    {"h100",      9,  0,  80, 132, 2048, 32, 228,  50},
    {"h200",      9,  0, 140, 132, 2048, 32, 228,  50},
    {"b200",      10, 0, 180, 148, 2048, 32, 228, 126},
    {"l40s",      8,  9,  48, 142, 1536, 24, 100,  96},
    {"l4",        8,  9,  24,  58, 1536, 24, 100,  48},
    {"a10",       8,  6,  24,  72, 1536, 16, 100,   6},
    {"t4",        7,  5,  16,  40, 1024, 16,  64,   4},
    {NULL,        0,  0,   0,   0,    0,  0,   0,   0},
};
// clang-format on

/* NULL if there is none of that name. No name means the default. */
static inline const struct null_gpu *null_gpu_named(const char *name)
{
    for (const struct null_gpu *gpu = null_gpus; gpu->name; gpu++)
        if (!name || !name[0] || strcasecmp(name, gpu->name) == 0)
            return gpu;
    return NULL;
}

#define NULL_VALUES_CHOICES "'true', 'small' or 'zeros'"

static inline const char *null_values_name(enum null_values values)
{
    return values == VALUES_TRUE ? "true" : values == VALUES_SMALL ? "small" : "zeros";
}

/* VALUES_COUNT if there is none of that name. No name means the default. */
static inline enum null_values null_values_named(const char *name)
{
    static const enum null_values choices[] = {VALUES_TRUE, VALUES_SMALL, VALUES_ZEROS};
    if (!name || !name[0])
        return VALUES_TRUE;
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
        if (strcasecmp(name, null_values_name(choices[i])) == 0)
            return choices[i];
    return VALUES_COUNT;
}
