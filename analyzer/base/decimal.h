#pragma once

#include <glib.h>

/* A number as JSON spells it, times ten to the power of `scale`, cut to a whole one. No digit is
 * lost to a double. It saturates, and stops at a character that is no part of a number. */
gint64 decimal_scaled(const char *text, gsize length, int scale);
