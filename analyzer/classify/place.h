/* Identifies a line of source in a way that survives moved lines, rebuilds and other machines. */
#pragma once

#include "classify/origin.h"

enum {
    CALLERS_KEPT = 3
};

/* Strings are interned UTF-8. */
struct place {
    const char *file, *function;
    const char *code;            /* a hash of the line's text. NULL in a baseline of version 1. */
    const struct origin *origin; /* these two are NULL in a baseline file */
    const struct frame *frame;
};

struct place place_at(const struct frame *frame, const struct origin *origin);

/* By file, function and code. */
int place_compare(const struct place *a, const struct place *b);

/* Fills in the functions that call it, innermost first. Entries past the last caller are not
 * changed. */
void place_find_callers(const struct place *place, Classifier *classifier,
                        const char *callers[CALLERS_KEPT]);

static inline gboolean in_same_function(const struct place *a, const struct place *b)
{
    return a->file == b->file && a->function == b->function;
}
