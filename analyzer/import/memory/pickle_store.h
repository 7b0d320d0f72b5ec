/* Where a pickle's values are kept, for its reader. A reference takes 4 bytes, and an object 16. */
#pragma once

#include "import/memory/pickle.h"

/* Bytes that grow within their pickle's limit. Growing may move them. */
struct pickle_area {
    void *data;
    gsize size, room;
};

struct pickle {
    struct pickle_area objects, items, bytes;
    guint64 bytes_left;
    pickle_value root;
};

/* Each of these fails, with NULL, 0 or FALSE, only for want of memory. */
Pickle *pickle_new(guint megabytes);

/* Returns the new bytes, which are not set. What an area once held is not counted again. */
void *pickle_grow(Pickle *pickle, struct pickle_area *area, gsize size);

/* None, or an empty container. */
pickle_value pickle_add(Pickle *pickle, enum pickle_type type);
pickle_value pickle_add_integer(Pickle *pickle, enum pickle_type type, gint64 number);
pickle_value pickle_add_float(Pickle *pickle, double number);

/* Its bytes are those that `bytes` has from `start` on. */
pickle_value pickle_add_bytes(Pickle *pickle, enum pickle_type type, gsize start);

gboolean pickle_append(Pickle *pickle, pickle_value container, const pickle_value *items,
                       gsize count);
