/* Where a pickle's values are kept, for its reader. A reference takes 4 bytes, and an object 16. */
#pragma once

#include "import/memory/pickle.h"

/* A growable buffer that counts against its pickle's memory limit. Growing may move it. */
struct pickle_area {
    void *data;
    gsize size, capacity;
};

struct pickle {
    struct pickle_area objects, items, bytes;
    guint64 bytes_left;
    pickle_value root;
};

/* These return NULL, 0 or FALSE only when memory runs out. */
Pickle *pickle_new(guint megabytes);

/* Adds `size` uninitialised bytes to the area, and returns them. Only capacity counts against the
 * limit, so an area can shrink and grow again at no cost. */
void *pickle_grow(Pickle *pickle, struct pickle_area *area, gsize size);

/* None, or an empty container. */
pickle_value pickle_add(Pickle *pickle, enum pickle_type type);
pickle_value pickle_add_integer(Pickle *pickle, enum pickle_type type, gint64 number);
pickle_value pickle_add_float(Pickle *pickle, double number);

/* The new value's bytes are those from `start` to the end of the `bytes` area. */
pickle_value pickle_add_bytes(Pickle *pickle, enum pickle_type type, gsize start);

gboolean pickle_append(Pickle *pickle, pickle_value container, const pickle_value *items,
                       gsize count);
