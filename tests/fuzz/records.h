/* A job as one input: its trace files, one after another. */
#pragma once

#include "format/trace_format.h"
#include "fuzz.h"

/* A record with its struct at full length, or with type 0 a file's header. */
struct piece {
    guint8 type;
    guint8 fixed_size;
    guint8 fields[G_MAXUINT8];
    guint16 strings_size;
    const char *strings; /* borrowed */
};

/* It stops at the first that is not whole. */
GArray *pieces_of(const char *input, gsize size);
GByteArray *pieces_join(const GArray *pieces);

/* The traces in a folder, as one input. */
GBytes *job_input(const char *folder);

/* Makes them the only traces in the scratch folder. */
void job_write(const char *input, gsize size);
