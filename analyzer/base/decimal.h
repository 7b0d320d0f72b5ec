#pragma once

#include <glib.h>

/* Parses a JSON number, multiplies it by 10^scale and truncates it to an integer. It does not go
 * through a double, so no digit is lost. It saturates on overflow, and stops at the first character
 * that is not part of a number. */
gint64 decimal_scaled(const char *text, gsize length, int scale);
