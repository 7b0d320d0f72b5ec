/* Small text files that people edit, however their editor saved them. */
#pragma once

#include <glib.h>

enum {
    MAX_LINE_BYTES = 4096
};

/* UTF-8 with plain line ends and no byte order mark, or NULL if it is not text. */
GString *text_file_normalise(const char *bytes, gsize size);

/* The same for a file. `kind` names it in messages: "rules file". */
GString *text_file_read(const char *path, const char *kind, guint max_megabytes, GError **error);

/* The words of a line, with those of its comment unless `stop_at_comment`. */
GStrv text_file_words(const char *line, gboolean stop_at_comment);

/* The index of `word` in a NULL-terminated list, ignoring case; or -1. */
int text_file_find_word(const char *word, const char *const *words);
