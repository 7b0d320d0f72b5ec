/* What `stalltrace run` and a plain LD_PRELOAD have to agree on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#define VARIABLE_OUT "STALLTRACE_OUT"
#define VARIABLE_DETAIL "STALLTRACE_DETAIL"
#define VARIABLE_GPU_TIMES "STALLTRACE_GPU_TIMES"
#define VARIABLE_MAX_SIZE "STALLTRACE_MAX_SIZE"
#define VARIABLE_STEP_AT "STALLTRACE_STEP_AT"
#define VARIABLE_NULL_DEVICE "STALLTRACE_NULL_DEVICE"
#define VARIABLE_VALUES "STALLTRACE_VALUES"
#define VARIABLE_GPU "STALLTRACE_GPU"
#define VARIABLE_GPUS_PER_HOST "STALLTRACE_GPUS_PER_HOST"
#define VARIABLE_NULL_TIMEOUT "STALLTRACE_NULL_TIMEOUT"         /* seconds */
#define VARIABLE_NULL_LATE_EVENTS "STALLTRACE_NULL_LATE_EVENTS" /* a seed */
#define VARIABLE_COUNT "STALLTRACE_COUNT"                       /* names, separated by commas */

enum {
    MAX_NAME_LENGTH = 511 /* of a function or range, in bytes */
};

#define DEFAULT_TRACE_DIRECTORY "stalltrace-out"

#define DEFAULT_MAX_SIZE "128M"
#define MAX_SIZE_CHOICES "a size from 1M to 1024G, such as 500M or 2G"

#define RECORDER_LIBRARY "libstalltrace.so"

/* Relative to the recorder's folder, and preloaded after it. */
#define NULL_DEVICE_LIBRARIES                                                              \
    "nulldev/libstalltrace-null.so", "nulldev/libcudart.so.13", "nulldev/libcudart.so.12", \
        "nulldev/libcuda.so.1", "nulldev/libcublas.so.13", "nulldev/libcublas.so.12",      \
        "nulldev/libcublasLt.so.13", "nulldev/libcublasLt.so.12", "nulldev/libcudnn.so.9", \
        "nulldev/libcupti.so.13", "nulldev/libcupti.so.12", "nulldev/libnccl.so.2",        \
        "nulldev/libnvidia-ml.so.1", "nulldev/libcufft.so.12", "nulldev/libcufft.so.11",   \
        "nulldev/libcusolver.so.12", "nulldev/libcusolver.so.11", "nulldev/libcusparse.so.12"

/* A whole number, and then perhaps K, M or G, in units of 1,024, with or without B or iB. Returns
 * bytes, or 0 unless it is one of MAX_SIZE_CHOICES. */
static inline uint64_t max_size_named(const char *text)
{
    static const char *const units[][3] = {
        {"", "B", "B"}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}};
    const uint64_t least = 1 << 20, most = (uint64_t)1 << 40;
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9' && number <= most; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    for (size_t unit = 0; unit < sizeof units / sizeof *units; unit++)
        for (size_t i = 0; i < sizeof *units / sizeof **units; i++)
            if (strcasecmp(text, units[unit][i]) == 0 && number <= most >> (10 * unit) &&
                number << (10 * unit) >= least)
                return number << (10 * unit);
    return 0;
}

static inline bool switch_is_on(const char *value)
{
    static const char *const off[] = {"", "0", "no", "off", "false"};
    for (size_t i = 0; value && i < sizeof off / sizeof *off; i++)
        if (strcasecmp(value, off[i]) == 0)
            return false;
    return value != NULL;
}
