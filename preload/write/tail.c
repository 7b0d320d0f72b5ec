#include "write/tail.h"

#include "base/compiler.h"
#include "base/config.h"
#include "format/trace_tail.h"
#include "format/trace_waits.h"
#include "write/step_ends.h"

enum {
    /* Bytes kept for the record that passed the limit, the totals, gaps, late definitions and the
     * end. */
    RESERVE = 64 * 1024,
    LATE_DEFINITIONS = 256,
    /* The room for blocks is split into this many equal shares. The blocks of each share cover four
     * times as many steps as those of the one before. */
    SHARES = 16,
    /* The remaining rows are enough for every other sort of event. The traffic of further
     * collectives, or of groups past LATE_DEFINITIONS, is left out of cross_host_bytes. */
    COLLECTIVE_ROWS = 56,
};

static struct {
    size_t totals_offset; /* 0 until the tail begins */
    bool is_changed;
    uint64_t steps, blocks, last_end_ns;
    uint64_t pending[STEP_COUNTS]; /* since the last end of a step */
    size_t rows, collective_rows, late_definitions;
    struct totals_record totals;
} tail;

/* The thread's latest collective, which is subtracted again if it fails. */
static THREAD_LOCAL struct {
    struct total_row *row;
    uint64_t amount;
} collective;

bool tail_is_due(void)
{
    return trace_queue_total_size() > config.max_size / 4 * 3;
}

bool tail_begin(void)
{
    struct gap_record gap = {GAP_MAX_SIZE};
    return trace_queue_append(RECORD_GAP, &gap, sizeof gap,
                              (const char *[]){"the trace reached --max-size", NULL}) &&
           trace_queue_reserve(RECORD_TOTALS, sizeof tail.totals, &tail.totals_offset);
}

static bool same_sort(const struct total_row *a, const struct total_row *b)
{
    return a->kind == b->kind && a->operation == b->operation && a->group == b->group &&
           a->peer == b->peer;
}

static struct total_row *find_row(const struct total_row *sort)
{
    for (size_t i = 0; i < tail.rows; i++)
        if (same_sort(&tail.totals.rows[i], sort))
            return &tail.totals.rows[i];
    return NULL;
}

static struct total_row *row_for(const struct event_record *event)
{
    struct total_row sort = {.kind = event->kind, .operation = trace_wait_sort(event, true)};
    struct total_row exact = sort;
    if (event->kind == EVENT_COLLECTIVE && event->collective.group <= UINT16_MAX) {
        exact.operation = event->collective.operation;
        exact.group = (uint16_t)event->collective.group;
        exact.peer = exact.operation == COLLECTIVE_SEND ? (uint16_t)event->peer : 0;
    }
    struct total_row *row = find_row(&exact);
    if (!row && exact.group && tail.collective_rows < COLLECTIVE_ROWS) {
        tail.collective_rows++;
        sort = exact;
    }
    if (!row)
        row = find_row(&sort);
    if (row || tail.rows == TAIL_ROWS)
        return row;
    tail.totals.rows[tail.rows] = sort;
    return &tail.totals.rows[tail.rows++];
}

static void add_to_totals(const struct event_record *event, uint64_t count)
{
    /* A sample's calls are already in a tally, and a block free's amount is an address. */
    if (event->kind == EVENT_HOST_SAMPLE || event->kind == EVENT_BLOCK_FREE)
        return;
    struct total_row *row = row_for(event);
    if (!row)
        return;
    row->count += count;
    row->amount += event->amount;
    row->duration_ns += event->duration_ns;
    if (event->kind == EVENT_COLLECTIVE) {
        collective.row = row;
        collective.amount = event->amount;
    } else if (event->kind == EVENT_COLLECTIVE_FAILED && collective.row) {
        collective.row->count--;
        collective.row->amount -= collective.amount;
        collective.row = NULL;
    }
}

static void add_to_step(const struct event_record *event, uint64_t count)
{
    if (wait_sort_is_steady(trace_wait_sort(event, true)))
        tail.pending[STEP_SYNCS] += count;
    switch (event->kind) {
    case EVENT_COPY_H2D:
        tail.pending[STEP_H2D_COPIES] += count;
        break;
    case EVENT_COPY_D2H:
        tail.pending[STEP_D2H_COPIES] += count;
        break;
    case EVENT_LAUNCH:
        tail.pending[STEP_LAUNCHES] += count;
        break;
    case EVENT_TENSOR_ALLOC:
        tail.pending[STEP_TENSOR_ALLOCS] += count;
        break;
    case EVENT_COLLECTIVE:
        tail.pending[STEP_COLLECTIVES] += count;
        break;
    case EVENT_COLLECTIVE_FAILED:
        if (tail.pending[STEP_COLLECTIVES] > 0)
            tail.pending[STEP_COLLECTIVES]--;
        break;
    default:
        break;
    }
}

/* The fewest steps that the next block must have. Once the room is used up, the last block takes
 * all remaining steps. */
static uint64_t least_width(void)
{
    size_t block_size = sizeof(struct record_header) + sizeof(struct block_record);
    uint64_t share = tail.blocks / ((config.max_size / 4 - RESERVE) / block_size / SHARES);
    return share < SHARES ? (uint64_t)1 << (2 * share) : UINT64_MAX;
}

static bool fold_latest_step(void)
{
    struct block_record *open = &tail.totals.open;
    bool written = true;
    if (open->steps >= least_width() && !blocks_are_one_run(open, &tail.totals.latest)) {
        written = trace_queue_append(RECORD_BLOCK, open, sizeof *open, NULL);
        tail.blocks++;
        open->steps = 0;
    }
    block_merge(open, &tail.totals.latest);
    return written;
}

static bool end_step(enum step_end end, uint64_t now_ns)
{
    struct block_record *latest = &tail.totals.latest;
    bool written = true;
    if (end == ENDS_NEW_STEP && tail.totals_offset) {
        if (latest->steps > 0)
            written = fold_latest_step();
        *latest = (struct block_record){.first_step = tail.steps++, .steps = 1};
    }
    for (size_t i = 0; i < STEP_COUNTS; i++) {
        struct count_range *range = &latest->counts[i];
        range->sum += tail.pending[i];
        range->least = range->most = range->sum < UINT32_MAX ? (uint32_t)range->sum : UINT32_MAX;
        tail.pending[i] = 0;
    }
    if (now_ns > tail.last_end_ns) {
        latest->duration_ns += now_ns - tail.last_end_ns;
        tail.last_end_ns = now_ns;
    }
    return written;
}

static bool add_event(const struct event_record *event, uint64_t count)
{
    add_to_step(event, count);
    if (tail.totals_offset)
        add_to_totals(event, count);
    enum step_end end = step_ends_judge(event);
    return end == ENDS_NOTHING || end_step(end, event->time_ns);
}

static void add_memory(const struct memory_record *memory)
{
    struct tail_peak *peak =
        memory->pool == POOL_DIRECT ? &tail.totals.direct : &tail.totals.tensors;
    if (memory->peak_bytes > peak->memory.peak_bytes)
        *peak = (struct tail_peak){*memory, tail.steps};
    else if (memory->pool == peak->memory.pool)
        peak->memory.cached_bytes = memory->cached_bytes;
}

bool tail_add(enum record_type type, const void *fixed)
{
    const struct tally_record *tally = fixed;
    const struct counted_tally_record *counted = fixed;
    tail.is_changed = true;
    if (type == RECORD_EVENT)
        return add_event(fixed, 1);
    if (type == RECORD_TALLY)
        return add_event(
            &(struct event_record){.kind = (uint16_t)tally->kind, .amount = tally->amount},
            tally->count);
    if (type == RECORD_MEMORY && tail.totals_offset)
        add_memory(fixed);
    if (type == RECORD_COUNTED_TALLY && tail.totals_offset)
        tail.totals.counted_calls[counted->function - 1] += counted->calls;
    return true;
}

bool tail_admits(enum record_type type)
{
    return (type == RECORD_GROUP || type == RECORD_NULL_DEVICE || type == RECORD_SETTING) &&
           tail.late_definitions++ < LATE_DEFINITIONS;
}

struct trace_batch tail_take_queue(void)
{
    if (tail.is_changed && tail.totals_offset) {
        tail.is_changed = false;
        trace_queue_rewrite(tail.totals_offset, &tail.totals,
                            offsetof(struct totals_record, rows) +
                                tail.rows * sizeof(struct total_row));
    }
    return trace_queue_take();
}

void tail_reset(void)
{
    tail = (__typeof__(tail)){0};
    collective.row = NULL;
    step_ends_reset();
}
