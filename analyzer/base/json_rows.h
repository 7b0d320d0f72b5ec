/* JSON for people who read its diffs: a row on each line. Jansson would indent every level, or
 * none. */
#pragma once

#include <glib.h>
#include <jansson.h>

/* Appends a comma and one more field of the outermost object. It takes `section`, which is an array
 * or an object. An object's rows are sorted. */
void json_rows_append(GString *out, const char *name, json_t *section);
