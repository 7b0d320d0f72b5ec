/* Text for people. Functions that return char * return a new string. */
#pragma once

#include <glib.h>

/* Spells bytes that are not UTF-8 as \xNN. */
char *text_valid(const char *bytes);

/* The same, and also every character that could move a cursor or break a line. */
char *text_printable(const char *bytes);

/* Formats the text and escapes it as text_valid does. The result is interned: do not free it. */
const char *text_intern(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* "4 B", "1.5 KB": in units of 1,024. */
char *text_bytes(double bytes);

/* "512 FLOP", "7.1 TFLOP" */
char *text_flops(double flops);

/* "50,257". It is interned, and not new. */
const char *text_thousands(guint64 number);

/* "3", "0.1": whole numbers exactly, others to two digits. */
char *text_number(double value);

/* "39%", "under 1%" or "over 99%", of a share from 0 to 1. It is interned, and not new. */
const char *text_share(double share);

/* "0-63, 65", from an array of int, which it sorts. NULL if it is empty or holds a negative one. */
char *text_ranges(GArray *numbers);

/* The same, but interned, and not new. */
const char *text_interned_ranges(GArray *numbers);

/* Whether a result of text_ranges includes the number. */
gboolean text_ranges_hold(const char *ranges, guint number);

/* "rank" or "ranks", to go before a result of text_ranges. */
const char *text_rank_noun(const char *ranges);

/* "" for one, else "s". */
const char *text_plural(guint64 count);

/* Whether `word` is one of `words`, which are separated by spaces. */
gboolean text_has_word(const char *words, const char *word);

/* How many letters must be added, removed or replaced, whatever the case. */
size_t text_edit_distance(const char *a, const char *b);

/* The candidate that is the fewest edits from `word`, whatever the case. The list ends in NULL. */
const char *text_nearest(const char *word, const char *const *candidates);
