/* Plain data from a Python pickle of protocol 2 to 5. Nothing is executed, imported or constructed:
 * an opcode that would do so is refused. Reading takes time in proportion to the input, and does
 * not recurse.
 *
 * Values may be shared and may contain themselves, so whoever walks them must bound the walk. */
#pragma once

#include "import/common/source.h"

typedef struct pickle Pickle;

/* A reference to a value. Two references to one object are equal. 0 means no value, and every
 * function here accepts it. */
typedef guint32 pickle_value;

enum pickle_type {
    PICKLE_MISSING,
    PICKLE_NONE,
    PICKLE_BOOL,
    PICKLE_INT,
    PICKLE_FLOAT,
    PICKLE_BIG_INT, /* past 64 bits. Its bytes are two's complement, the lowest first. */
    PICKLE_STRING,
    PICKLE_BYTES,
    PICKLE_TUPLE,
    PICKLE_LIST,
    PICKLE_SET,
    PICKLE_DICT, /* its items are keys and values in turn */
};

enum {
    PICKLE_MOST_MEGABYTES = 4096,
    PICKLE_MOST_MARKS = 4096, /* open at once */
    PICKLE_MOST_KEYS = 256,   /* that pickle_get looks at */
};

gboolean pickle_begins(const guint8 *start, gsize size);

/* Reads up to the first STOP, into at most `megabytes` of memory. For messages, `expected` is what
 * the pickle should be: "a memory snapshot". */
Pickle *pickle_read(Source *source, guint megabytes, const char *expected, GError **error);
void pickle_free(Pickle *pickle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pickle, pickle_free)

pickle_value pickle_root(const Pickle *pickle);

/* Every value that has bytes or items is below this number. */
guint32 pickle_object_count(const Pickle *pickle);

enum pickle_type pickle_type(const Pickle *pickle, pickle_value value);
const char *pickle_type_name(enum pickle_type type); /* "a list" */

/* Of its bytes or its items; otherwise 0. */
guint32 pickle_length(const Pickle *pickle, pickle_value value);

/* For a value of another type, these give `otherwise`, 0, "" and 0. A bool is an integer. */
gint64 pickle_integer(const Pickle *pickle, pickle_value value, gint64 otherwise);
double pickle_float(const Pickle *pickle, pickle_value value);
const char *pickle_bytes(const Pickle *pickle, pickle_value value); /* a NUL follows them */
pickle_value pickle_item(const Pickle *pickle, pickle_value value, guint32 index);

/* The value of a string key, or 0. */
pickle_value pickle_get(const Pickle *pickle, pickle_value dict, const char *key);

static inline gint64 pickle_get_integer(const Pickle *pickle, pickle_value dict, const char *key,
                                        gint64 otherwise)
{
    return pickle_integer(pickle, pickle_get(pickle, dict, key), otherwise);
}

static inline const char *pickle_get_text(const Pickle *pickle, pickle_value dict, const char *key)
{
    return pickle_bytes(pickle, pickle_get(pickle, dict, key));
}
