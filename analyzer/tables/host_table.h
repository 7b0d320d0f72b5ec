/* Where each rank's training thread spent the mean steady step. */
#pragma once

#include "rank/host_sites.h"
#include "rank/rank.h"

/* A part of the host's step, as reports show it. */
struct host_part_kind {
    enum host_part part;
    guint needs;       /* enum evidence: without all of it, the part is not known */
    const char *name;  /* in JSON, before "_ms" */
    const char *label; /* for people */
};

enum {
    HOST_PARTS_SHOWN = HOST_PART_COUNT - 1 /* all but the stand-in's */
};

extern const struct host_part_kind host_part_kinds[HOST_PARTS_SHOWN]; /* in a report's order */

const char *host_part_label(enum host_part part);

struct host_row {
    int rank;       /* or -1 */
    guint evidence; /* enum evidence */
    guint steady_steps;
    gboolean is_on_null_device;
    struct host_means means;
    double whole_compile_ns; /* in all steps, steady or not */
};

struct host_table {
    GArray *rows;  /* struct host_row, in order. NULL if no rank has any. */
    guint slowest; /* the row that waits least for the others, and so sets their pace */
};

/* Whether it is a training process whose time was recorded. */
gboolean rank_has_host_time(const struct rank *rank);

/* It leaves out a rank that has no steady step. */
void host_table_add_rank(struct host_table *table, const struct rank *rank);
void host_table_clear(struct host_table *table);

/* The row that stands for the job, or NULL. */
const struct host_row *host_table_headline(const struct host_table *table);

static inline gboolean host_row_knows(const struct host_row *row, const struct host_part_kind *kind)
{
    return evidence_covers(row->evidence, kind->needs);
}

/* The time that is in no part that the row knows. */
double host_row_other_ns(const struct host_row *row);
