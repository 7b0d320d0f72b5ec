/* The present value of each setting of format/trace_settings.h. Any thread, inside the recorder.
 *
 * A change is written only when an event follows it. So it creates no trace, and a value that lasts
 * for no event costs nothing. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "format/trace_settings.h"

extern _Atomic uint32_t settings_due; /* a bit for each that the next event must be preceded by */

/* The calling thread's code has just set it. This may call the loader: hold no lock. */
void settings_set(enum setting_name name, const char *value);

/* It has this value, which no line is known to have set. */
void settings_note(enum setting_name name, const char *value);

static inline const char *switch_value(bool is_on)
{
    return is_on ? SETTING_ON : SETTING_OFF;
}

void settings_write_due(void);

static inline void settings_before_event(void)
{
    if (atomic_load_explicit(&settings_due, memory_order_relaxed))
        settings_write_due();
}

/* Has the next event bring the trace up to date. */
void settings_end_step(void);

void settings_reset_after_fork(void);
