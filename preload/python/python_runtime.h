/* The CPython in this process, found by name at run time. */
#pragma once

#include <string.h>

#include "loader/modules.h"
#include "python/python_layout.h"

struct python_runtime {
    const struct python_layout *layout;
    struct address_range interpreter; /* the executable or libpython */
    const void *code_type;
    int (*is_initialized)(void);
    const char *(*this_thread_state)(void);
};

/* Looks for an interpreter, unless one was found. It calls the loader: hold no lock. */
void python_runtime_discover(void);

/* NULL while there is none whose layout is known. */
const struct python_runtime *python_runtime(void);

/* True if one was found whose layout is not known. That has been noted as a gap. */
bool python_runtime_is_unknown(void);

static inline const char *pointer_at(const char *object, size_t offset)
{
    const char *value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

static inline int32_t int_at(const char *object, size_t offset)
{
    int32_t value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

static inline size_t size_at(const char *object, size_t offset)
{
    return (size_t)pointer_at(object, offset);
}

static inline void *python_type_of(const struct python_layout *layout, const void *object)
{
    return (void *)pointer_at(object, layout->object_size - sizeof(void *));
}
