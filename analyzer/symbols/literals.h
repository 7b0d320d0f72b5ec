/* Finds the string literals and comments of Python, C and C++. Any text is accepted. Positions are
 * byte offsets into it. */
#pragma once

#include <glib.h>

/* What lies between a literal's quotes, or between the fields of an f-string. */
struct text_piece {
    gsize start, end;
    guint string; /* the same for pieces that are joined into one string, from 1 */
    guint quote_size;
    gboolean is_f_string;
    gboolean is_unterminated; /* it has no closing quote */
};

struct comment {
    gsize start, text_start, end;
    gboolean interrupts_statement; /* it is inside brackets, or on a decorator's line */
};

struct literals {
    GArray *pieces;   /* struct text_piece, those quoted in comments included */
    GArray *comments; /* struct comment */
    guint strings;
};

/* `path` tells the language. */
struct literals literals_find(const char *path, const char *text);
void literals_clear(struct literals *literals);
