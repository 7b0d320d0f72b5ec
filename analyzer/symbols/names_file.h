/* The inside of a Names, shared by its look-ups and the file that keeps them:
 *
 *   {"version": 1,
 *    "modules": {"IDENTITY PATH": {"HEX ADDRESS": [[function, file, line], ...]}},
 *    "sources": {"PATH": {"LINE": text or null}}} */
#pragma once

#include <jansson.h>

#include "symbols/names.h"

struct names {
    char *directory;
    json_t *root;
    json_t *modules;
    json_t *sources;
    gboolean changed;
    char *load_error; /* why a saved file could not be read, or NULL */
    GPtrArray *problems;
    GHashTable *wanted_modules, *wanted_sources; /* until they are looked up */
};

/* Fills in the directory and what is saved. */
void names_file_read(Names *names, const char *directory);

/* The object under `key`, which is created if it is missing. */
json_t *names_member(json_t *parent, const char *key);
