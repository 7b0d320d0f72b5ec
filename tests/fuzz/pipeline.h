/* What the verbs do after reading, with checks of what they write. No library or source file that
 * an input names is opened, and no names are saved. */
#pragma once

#include "fuzz.h"
#include "gate/gate.h"

/* Analyses and exports a folder. It aborts unless it has either a result or a message. */
Analysis *pipeline_analyse(const char *folder, const Config *config);

/* Writing every format for every input would be several times slower, so they take turns. */
guint pipeline_turn(const char *input, gsize size);

/* Judges, and writes the format whose turn it is. */
void pipeline_judge(struct side before, struct side now, const Config *config, guint turn);

/* The baseline of a snapshot, written and read again; NULL if it is refused. */
Digest *pipeline_round_trip(const Digest *digest);

/* Everything, for the scratch folder: alone, or against the newest fixture. */
gboolean pipeline_run(guint turn);

/* Imports a file, and runs everything on it unless it is refused. */
gboolean pipeline_import(const char *input, gsize size);

/* The newest committed recording, with its own config and baseline. They are loaded once. */
struct fixture {
    const char *folder;
    Config *config;
    struct side baseline, run;
};

const struct fixture *newest_fixture(void);
