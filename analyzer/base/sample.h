/* A multiset of counts. Runs of one value take one entry, and most steps repeat the last. */
#pragma once

#include <glib.h>

/* Zero it to start. */
struct sample {
    GArray *runs;
    guint64 size;
};

void sample_add(struct sample *sample, guint64 value, guint64 times);

/* Of two middle values, the higher: it is a value that occurred. 0 for an empty sample. */
guint64 sample_median(struct sample *sample);

/* Rounded down. 0 for an empty sample. */
guint64 sample_mean(const struct sample *sample);

/* The most frequent value; of several, the lowest. */
guint64 sample_mode(struct sample *sample);

void sample_clear(struct sample *sample);
