/* Comparisons for sorting the most costly first. */
#pragma once

#include "base/containers.h"

static inline int larger_first(double a, double b)
{
    return COMPARE(b, a);
}

/* Each pair is one cost of two items. The first pair that differs decides. */
static inline int costlier_first(const double pairs[][2], size_t count)
{
    int order = 0;
    for (size_t i = 0; i < count && order == 0; i++)
        order = larger_first(pairs[i][0], pairs[i][1]);
    return order;
}
