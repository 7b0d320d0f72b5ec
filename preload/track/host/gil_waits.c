#include "track/host/gil_waits.h"

#include "base/config.h"
#include "format/trace_host.h"
#include "stack/saved_stack.h"
#include "stack/stack.h"
#include "write/recorder.h"

enum {
    POSITION_FRAMES = 4
};

/* Python waits in turns of a few milliseconds. The turns in a row at one place are one wait, and a
 * step's sum has the stack of its longest. */
struct waits {
    uint64_t first_ns, total_ns, count;
    uint64_t position, current_ns, longest_ns;
    uint64_t saved_position;
    struct saved_stack stack;
};

static struct waits for_code, for_collector;
static atomic_bool is_collecting;
static _Atomic uint64_t collection_end_ns;

void gil_waits_note_collection(bool is_running)
{
    if (atomic_load_explicit(&is_collecting, memory_order_relaxed) == is_running)
        return;
    collection_end_ns = elapsed_ns();
    is_collecting = is_running;
}

static void add(struct waits *waits, uint64_t start_ns, uint64_t duration_ns)
{
    uint64_t position = stack_python_position(POSITION_FRAMES, BY_INSTRUCTION);
    if (waits->count == 0)
        waits->first_ns = start_ns;
    if (waits->count == 0 || position != waits->position) {
        waits->position = position;
        waits->current_ns = 0;
        waits->count++;
    }
    waits->total_ns += duration_ns;
    waits->current_ns += duration_ns;
    if (waits->current_ns <= waits->longest_ns)
        return;
    waits->longest_ns = waits->current_ns;
    if (position != waits->saved_position)
        saved_stack_take(&waits->stack);
    waits->saved_position = position;
}

void gil_waits_add(uint64_t start_ns, uint64_t duration_ns)
{
    bool met_collection = is_collecting || collection_end_ns > start_ns;
    add(met_collection ? &for_collector : &for_code, start_ns, duration_ns);
}

static void write_sum(struct waits *waits, enum span_cause cause, uint16_t flags)
{
    if (waits->total_ns >= TRACE_SHORTEST_SPAN_NS) {
        struct host_span_record span = {.stack = saved_stack_write(&waits->stack),
                                        .cause = cause,
                                        .flags = flags | (waits->count > 1 ? SPAN_SUMMED : 0),
                                        .time_ns = waits->first_ns,
                                        .duration_ns = waits->total_ns,
                                        .count = waits->count};
        recorder_write(RECORD_HOST_SPAN, &span, sizeof span);
    }
    waits->total_ns = waits->count = waits->longest_ns = 0;
}

void gil_waits_write(void)
{
    write_sum(&for_code, SPAN_GIL, 0);
    write_sum(&for_collector, SPAN_COLLECTION, SPAN_OTHER_THREAD);
}

void gil_waits_reset_after_fork(void)
{
    for_code.total_ns = for_code.count = for_code.longest_ns = 0;
    for_collector.total_ns = for_collector.count = for_collector.longest_ns = 0;
    is_collecting = false;
}
