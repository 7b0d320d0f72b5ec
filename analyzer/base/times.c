#include "base/times.h"

static int compare_times(const void *left, const void *right)
{
    guint64 a = *(const guint64 *)left, b = *(const guint64 *)right;
    return (a > b) - (a < b);
}

void times_sort(GArray *array)
{
    g_array_sort(array, compare_times);
}

guint times_until(const GArray *array, guint64 time_ns)
{
    gsize size = g_array_get_element_size((GArray *)array);
    guint low = 0, high = array->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (*(const guint64 *)(array->data + middle * size) <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
