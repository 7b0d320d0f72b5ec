#include "base/decimal.h"

enum {
    MAX_DIGITS = 19 /* of a gint64 */
};

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

static gint64 append_digit(gint64 value, int digit)
{
    return value > (G_MAXINT64 - digit) / 10 ? G_MAXINT64 : value * 10 + digit;
}

static gint64 exponent_at(const char *at, const char *end)
{
    if (at == end || (*at != 'e' && *at != 'E') || ++at == end)
        return 0;
    gboolean is_negative = *at == '-';
    if (is_negative || *at == '+')
        at++;
    gint64 exponent = 0;
    for (const char *last = skip_digits(at, end); at < last; at++)
        exponent = MIN(append_digit(exponent, *at - '0'), G_MAXINT32);
    return is_negative ? -exponent : exponent;
}

gint64 decimal_scaled(const char *text, gsize length, int scale)
{
    const char *end = text + length;
    gboolean is_negative = length > 0 && *text == '-';
    const char *at = is_negative ? text + 1 : text;
    const char *point = skip_digits(at, end);
    const char *last = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
    gint64 whole_digits = (point - at) + scale + exponent_at(last, end);
    gint64 value = 0;
    for (; at < last && whole_digits > 0; at++) {
        if (at != point) {
            value = append_digit(value, *at - '0');
            whole_digits--;
        }
    }
    for (whole_digits = MIN(whole_digits, MAX_DIGITS); whole_digits > 0; whole_digits--)
        value = append_digit(value, 0);
    return is_negative ? -value : value;
}
