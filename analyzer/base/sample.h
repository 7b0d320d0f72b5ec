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

/* How a count per step is spread. All three are one value unless it really varies. */
struct spread {
    double least, usual, most;
};

/* A value that three quarters of the sample have stands for all of it. */
struct spread sample_spread(struct sample *sample);

static inline struct spread spread_exact(double value)
{
    return (struct spread){value, value, value};
}

static inline struct spread spread_worst(struct spread a, struct spread b)
{
    return (struct spread){MAX(a.least, b.least), MAX(a.usual, b.usual), MAX(a.most, b.most)};
}

void sample_clear(struct sample *sample);
