#include "rank/spread.h"

#include "base/text.h"

/* A count that varies is higher only if one run's usual step is beyond every step of the other. */
static gboolean is_above(struct spread high, struct spread low, struct tolerance tolerance)
{
    return high.usual > low.most * (1 + tolerance.share) + tolerance.amount ||
           high.least > low.usual * (1 + tolerance.share) + tolerance.amount;
}

int spread_compare(struct spread before, struct spread now, struct tolerance tolerance)
{
    return is_above(now, before, tolerance) - is_above(before, now, tolerance);
}

const char *unit_text(enum unit unit, double value)
{
    g_autofree char *text = unit == UNIT_BYTES ? text_bytes(value) : text_number(value);
    return text_intern("%s%s", text, unit == UNIT_MILLISECONDS ? " ms" : "");
}

const char *spread_text(enum unit unit, struct spread spread)
{
    const char *usual = unit_text(unit, spread.usual);
    if (spread.least == spread.most)
        return usual;
    return text_intern("%s (%s to %s)", usual, unit_text(unit, spread.least),
                       unit_text(unit, spread.most));
}
