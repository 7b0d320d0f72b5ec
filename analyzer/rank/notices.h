/* What a reader must know about a recording itself: above all, what it could not see. */
#pragma once

#include "model/roster.h"
#include "rank/steady.h"

enum effect {
    EFFECT_NONE,
    EFFECT_INCONCLUSIVE, /* the data is whole, but it cannot clear the job */
    EFFECT_INCOMPLETE,   /* data is missing, which is inconclusive too */
};

struct notice {
    const char *kind;
    enum effect effect;
    char *message;
    guint processes;
};

/* An array of struct notice. */
GPtrArray *notices_new(void);

/* A message that is already there is counted, not repeated. */
void notices_add(GPtrArray *notices, const char *kind, enum effect effect, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

enum effect notices_worst(const GPtrArray *notices);
gboolean notices_have(const GPtrArray *notices, const char *kind);

/* Ranks that are missing or superseded, and those in `unfinished`, an array of int. */
void notices_for_job(GPtrArray *notices, const Roster *roster, GArray *unfinished,
                     gboolean is_profile);

/* Says which files are only named like traces. */
void notices_for_directory(GPtrArray *notices, const char *directory);

/* Says which names could not be had or saved. Those of a running job are not to be saved: they
 * could replace the ones that `run` saves at its end, or call a source missing that it can see. */
void notices_for_names(GPtrArray *notices, const Names *names, gboolean saves);

/* These two are for a process whose work is reported: how its trace ends, then its gaps and its
 * failed calls. */
void notices_for_ending(GPtrArray *notices, const Trace *trace);
void notices_for_rank(GPtrArray *notices, const Trace *trace, const Timeline *timeline);

/* For a process that did no work that we saw, in a job where others did. */
void notices_for_bystander(GPtrArray *notices, const Trace *trace);

void notices_for_steps(GPtrArray *notices, const Trace *trace, const struct steady *steady);
