/* A target gives any bytes to one of our readers. libFuzzer drives it in scripts/checks/fuzz, and a
 * seeded loop in the unit tests. A new one is a file target_NAME.c that defines NAME_target, and a
 * row in meson.build. */
#pragma once

#include <glib.h>

typedef void mutate_fn(GByteArray *input, GRand *random);

struct target {
    const char *name;
    void (*add_seeds)(GPtrArray *seeds); /* of GBytes, from committed files */

    /* Aborts on a fault. FALSE means that the reader refused the input, as it may. */
    gboolean (*run)(const char *input, gsize size);
    mutate_fn *mutate; /* a change that mostly keeps the input readable */
    guint rounds;      /* in the unit tests */
};

#define TARGET(name) extern const struct target name##_target;
FUZZ_TARGETS
#undef TARGET

extern const struct target *const targets[]; /* ends with NULL */
GPtrArray *target_seeds(const struct target *target);

mutate_fn mutate_bytes, mutate_words, mutate_json, mutate_records;

/* From 0 to `count`, which is left out; 0 if that is 0. */
guint pick(GRand *random, gsize count);

/* Small, or at the edge of some integer type. */
guint64 pick_number(GRand *random);

/* Text that some output format has to escape, or that a reader treats apart. */
const char *pick_text(GRand *random);

void replace_range(GByteArray *input, guint start, guint length, const void *bytes, gsize size);

/* The sorted paths of the committed files that match a pattern below tests/. */
GStrv committed_paths(const char *pattern);
GBytes *committed_file(const char *path);
void add_committed(GPtrArray *seeds, const char *pattern);

/* This process's own folder, and a file written in it. The paths are interned. */
const char *scratch_folder(void);
const char *scratch_write(const char *name, const char *bytes, gsize size);
void scratch_remove(void);
