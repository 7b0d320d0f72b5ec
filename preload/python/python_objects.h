/* Reads the parts of objects that never change: no GIL, no allocation, no reference counts.
 *
 * The caller keeps the object alive, as one of its own running frames does. */
#pragma once

#include "python/python_runtime.h"

/* Offsets in a type, after the object header. */
enum {
    TYPE_NAME = 8,
    TYPE_BASIC_SIZE = 16,
    TYPE_BASE = 240,
};

/* If the object's type is the C type with that name, or derives from it: the size of that type's
 * instances. Otherwise, or if `object` is NULL, 0. */
static inline size_t python_base_size(const struct python_layout *layout, const void *object,
                                      const char *name)
{
    size_t header = layout->object_size;
    for (const char *type = object ? python_type_of(layout, object) : NULL; type;
         type = pointer_at(type, header + TYPE_BASE))
        if (strcmp(pointer_at(type, header + TYPE_NAME), name) == 0)
            return size_at(type, header + TYPE_BASIC_SIZE);
    return 0;
}

static inline size_t python_tuple_size(const struct python_layout *layout, const void *tuple)
{
    return size_at(tuple, layout->object_size);
}

static inline const char *python_tuple_at(const struct python_layout *layout, const void *tuple,
                                          size_t index)
{
    return pointer_at(tuple, layout->tuple_items + index * sizeof(void *));
}
