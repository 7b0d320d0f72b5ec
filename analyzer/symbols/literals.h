/* Finds the string literals and comments of Python, C and C++. Any text is accepted, and places
 * are offsets into it. */
#pragma once

#include <glib.h>

/* What lies between a literal's quotes, or between the fields of an f-string. */
struct text_piece {
    gsize start, end;
    guint string; /* the same for pieces that are joined into one string, from 1 */
    guint quote_size;
    gboolean is_formatted;
    gboolean is_cut; /* it has no closing quote */
};

struct comment {
    gsize start, text_start, end;
    gboolean interrupts_statement; /* it ends a line inside brackets, or a decorator's */
};

struct literals {
    GArray *pieces;   /* struct text_piece, those quoted in comments included */
    GArray *comments; /* struct comment */
    guint strings;
};

/* `path` tells the language. */
struct literals literals_find(const char *path, const char *text);
void literals_clear(struct literals *literals);
