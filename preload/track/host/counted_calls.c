#include "track/host/counted_calls.h"

#include <stdatomic.h>

#include "base/config.h"
#include "python/python_name.h"
#include "write/recorder.h"

static struct python_name names[TRACE_MAX_COUNTED];
static _Atomic uint64_t calls[TRACE_MAX_COUNTED];
static atomic_bool began;

void counted_calls_begin(const struct python_layout *layout)
{
    for (size_t i = 0; i < config.counted_count; i++)
        names[i] = python_name_parse(layout, config.counted[i]);
    began = true;
}

bool counted_calls_began(void)
{
    return began;
}

bool counted_calls_add(const char *code)
{
    bool is_named = false;
    for (size_t i = 0; began && i < config.counted_count; i++) {
        if (python_name_matches(&names[i], code)) {
            atomic_fetch_add_explicit(&calls[i], 1, memory_order_relaxed);
            is_named = true;
        }
    }
    return is_named;
}

void counted_calls_write_tallies(void)
{
    for (uint32_t i = 0; i < config.counted_count; i++) {
        struct counted_tally_record tally = {i + 1, 0, atomic_exchange(&calls[i], 0)};
        if (tally.calls > 0)
            recorder_write(RECORD_COUNTED_TALLY, &tally, sizeof tally);
    }
}

void counted_calls_reset_after_fork(void)
{
    for (size_t i = 0; i < config.counted_count; i++)
        calls[i] = 0;
}
