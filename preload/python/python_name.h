/* A Python function as a user names it: NAME, Class.NAME or FILE.py:NAME. */
#pragma once

#include <stddef.h>

#include "python/python_layout.h"

struct python_name {
    const struct python_layout *layout;
    const char *file;
    size_t file_length;
    const char *function;
};

/* The result points into `text`. */
struct python_name python_name_parse(const struct python_layout *layout, const char *text);

bool python_name_matches(const struct python_name *name, const char *code);
