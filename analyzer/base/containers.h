/* Small operations that GLib's containers lack. */
#pragma once

#include <glib.h>

/* -1, 0 or 1, for a sort's comparison function. Subtracting could overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline GArray *array_new_zeroed(guint element_size, guint length)
{
    return g_array_set_size(g_array_new(FALSE, TRUE, element_size), length);
}

/* Binary search in an array that is sorted by `key_of`: the number of elements whose key is at
 * most `key`, which is also the index of the first element with a greater one. */
static inline guint array_upper_bound(const GArray *array, guint64 (*key_of)(const void *element),
                                      guint64 key)
{
    gsize size = g_array_get_element_size((GArray *)array);
    guint low = 0, high = array->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (key_of(array->data + middle * size) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The value for `key`. If there is none, `size` zeroed bytes are allocated and inserted, so the
 * table must free its values with g_free. */
static inline void *table_get_or_add(GHashTable *table, const void *key, gsize size)
{
    void *value = g_hash_table_lookup(table, key);
    if (!value) {
        value = g_malloc0(size);
        g_hash_table_insert(table, (void *)key, value);
    }
    return value;
}
