/* The names and texts of the errors that the null libcudart or libcuda returns. */
#pragma once

#include <stddef.h>

struct error {
    int code;
    const char *name;
    const char *text; /* NULL for "not supported", whose text names the call that was refused */
};

// clang-format off
#define ERROR(name, text) {name, #name, text}
// clang-format on

/* NULL if the table does not have it. */
static inline const struct error *error_find(const struct error *table, size_t count, int code)
{
    for (size_t i = 0; i < count; i++)
        if (table[i].code == code)
            return &table[i];
    return NULL;
}
