/* Writes JSON with one row on each line, so that its diffs are easy to read. Jansson can only
 * indent every level or none. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* Appends a comma and one more field of the outermost object. `section` is an array or an object,
 * and its reference is stolen. An object's rows are sorted by key. */
void json_rows_append(GString *out, const char *name, json_t *section);
