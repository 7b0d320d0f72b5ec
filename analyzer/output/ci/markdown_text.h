/* Writes any bytes into Markdown so that they stay text. GitHub finds mentions, references and
 * links after it has undone backslash escapes, so only a code span keeps them from being linked. */
#pragma once

#include <glib.h>

enum markdown_context {
    IN_LINE,
    IN_TABLE,
};

void markdown_code(GString *out, const char *bytes, enum markdown_context context);

/* A sentence, in which all but plain words and numbers become code. It must not start a line with
 * the user's text, which could read as a list's marker. */
void markdown_prose(GString *out, const char *bytes, enum markdown_context context);

/* A fenced block, and a blank line. `lines` must be printable, apart from line ends. */
void markdown_block(GString *out, const char *language, const char *lines);
