#include "track/host/blocks.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/config.h"
#include "base/hash.h"
#include "python/python_code.h"
#include "python/python_iteration.h"
#include "stack/stack.h"
#include "track/events/progress.h"
#include "track/host/gil_waits.h"
#include "write/recorder.h"

enum {
    SHORTEST_BLOCK_NS = 50 * 1000, /* a quicker call did its work without waiting */
    SITE_SLOTS = 512,
    MAX_SITES = SITE_SLOTS / 2,
    SPANS_PER_STEP = 16, /* later blocks are summed, however long */
};

/* One call at one Python stack. It is unwound once, when it first matters. */
struct site {
    uint64_t key;
    struct host_span_record sum; /* of the blocks that are not written yet */
};

/* Autograd's threads may block at the same time. One that finds this busy drops its block. */
static atomic_flag is_busy = ATOMIC_FLAG_INIT;
static struct site slots[SITE_SLOTS];
static struct site *sites[MAX_SITES];
static size_t site_count, spans_written;

static _Atomic uint64_t usual_mask; /* the signals that the trainer had blocked as its step began */
static THREAD_LOCAL bool is_in_block;

static void set_in_block(bool is_in)
{
    is_in_block = is_in;
    if (host_role == ROLE_TRAINER)
        atomic_store_explicit(&host_state.is_in_block, is_in, memory_order_relaxed);
}

uint64_t blocks_begin(void)
{
    if (recorder_is_entered || is_in_block || !host_clock_counts_thread() ||
        (host_clock_part() != HOST_RUNNING && host_clock_part() != HOST_INPUT))
        return 0;
    set_in_block(true);
    return elapsed_ns();
}

/* Autograd's threads wait for each other, and for work, while the pass runs on one of them.
 * No signal handler may wait on a condition variable, so the frames can be read. */
static bool is_engines_own_wait(const struct block *block)
{
    if (!block->is_native_wait || innermost_hook)
        return false;
    const struct python_runtime *python = python_runtime();
    struct python_call innermost;
    if (python_calls_read(python, &innermost, 1) == 0)
        return host_role == ROLE_AUTOGRAD || progress_phase() > 0;
    return python_code_file_ends_with(python->layout, innermost.code, "torch/autograd/graph.py");
}

static uint64_t blocked_signals(void)
{
    sigset_t mask = {0};
    uint64_t first_64;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    memcpy(&first_64, &mask, sizeof first_64);
    return first_64;
}

/* A handler may have interrupted Python as it pushes a frame. It runs with its own signal blocked.
 */
static bool may_be_in_signal_handler(void)
{
    return (blocked_signals() & ~usual_mask) != 0;
}

/* A child of vfork shares the trainer's variables. */
static bool is_safe_to_record(void)
{
    return recorder_owns_process() && !may_be_in_signal_handler() && stack_has_room();
}

static bool is_socket_or_pipe(int descriptor)
{
    struct stat file;
    return descriptor >= 0 && fstat(descriptor, &file) == 0 &&
           (S_ISSOCK(file.st_mode) || S_ISFIFO(file.st_mode));
}

static struct site *site_of(const struct block *block)
{
    uint64_t key = stack_python_position(TRACE_MAX_PYTHON_FRAMES, BY_INSTRUCTION);
    key = hash_word(hash_word(key, (uintptr_t)block->caller), progress_hook());
    key = hash_word(key, host_clock_part()) | 1;
    size_t slot = (key >> 1) % SITE_SLOTS;
    while (slots[slot].key && slots[slot].key != key)
        slot = (slot + 1) % SITE_SLOTS;
    if (!slots[slot].key) {
        slots[slot].key = key;
        sites[site_count++] = &slots[slot];
    }
    return &slots[slot];
}

static bool is_worth_writing(const struct host_span_record *span)
{
    return span->duration_ns >= TRACE_SHORTEST_SPAN_NS || span->flags & SPAN_ASKED_FOR;
}

static void add_to_sum(struct host_span_record *sum, const struct host_span_record *span)
{
    sum->time_ns = sum->count == 0 ? span->time_ns : sum->time_ns;
    sum->flags |= span->flags | (sum->count > 0 ? SPAN_SUMMED : 0);
    sum->duration_ns += span->duration_ns;
    sum->count++;
}

static void locate(struct site *site, const struct block *block)
{
    site->sum.stack = stack_capture(block->call);
    site->sum.asking_frames = python_asking_frames();
    site->sum.part = host_clock_part();
    site->sum.cause = is_socket_or_pipe(block->descriptor) ? SPAN_SOCKET : block->cause;
}

static void write_sums(void)
{
    for (size_t i = 0; i < site_count; i++) {
        struct host_span_record *sum = &sites[i]->sum;
        if (sum->stack && is_worth_writing(sum))
            recorder_write(RECORD_HOST_SPAN, sum, sizeof *sum);
        sum->count = sum->duration_ns = sum->flags = 0;
    }
    if (site_count == MAX_SITES) {
        memset(slots, 0, sizeof slots);
        site_count = 0;
    }
}

static void add_block(const struct block *block, uint64_t duration_ns)
{
    if (site_count == MAX_SITES)
        write_sums();
    struct site *site = site_of(block);
    struct host_span_record span = {.flags = (block->is_asked_for ? SPAN_ASKED_FOR : 0) |
                                             (progress_has_queued_work() ? SPAN_AFTER_WORK : 0),
                                    .time_ns = block->start_ns,
                                    .duration_ns = duration_ns,
                                    .count = 1};
    bool has_own_span = duration_ns >= TRACE_SHORTEST_SPAN_NS && spans_written < SPANS_PER_STEP;
    if (!has_own_span)
        add_to_sum(&site->sum, &span);
    if (!site->sum.stack && (has_own_span || is_worth_writing(&site->sum)))
        locate(site, block);
    if (!has_own_span)
        return;
    span.stack = site->sum.stack;
    span.part = site->sum.part;
    span.cause = site->sum.cause;
    span.asking_frames = site->sum.asking_frames;
    spans_written++;
    recorder_write(RECORD_HOST_SPAN, &span, sizeof span);
}

void blocks_end(const struct block *block)
{
    uint64_t duration_ns = elapsed_ns() - block->start_ns;
    if (block->most_ns && duration_ns > block->most_ns)
        duration_ns = block->most_ns;
    set_in_block(false);
    if ((duration_ns < SHORTEST_BLOCK_NS && !block->is_asked_for) || recorder_only_counts() ||
        !recorder_enter())
        return;
    if (!is_engines_own_wait(block) && is_safe_to_record() && !atomic_flag_test_and_set(&is_busy)) {
        if (block->cause != SPAN_GIL)
            add_block(block, duration_ns);
        else if (host_clock_part() == HOST_RUNNING)
            gil_waits_add(block->start_ns, duration_ns);
        atomic_flag_clear(&is_busy);
    }
    recorder_leave();
}

void blocks_write_sums(void)
{
    usual_mask = blocked_signals();
    set_in_block(false); /* a signal's handler may have jumped out of one */
    if (atomic_flag_test_and_set(&is_busy))
        return;
    write_sums();
    gil_waits_write();
    spans_written = 0;
    atomic_flag_clear(&is_busy);
}

/* The stacks' numbers belong to the parent's trace. */
void blocks_reset_after_fork(void)
{
    for (size_t i = 0; i < site_count; i++)
        *sites[i] = (struct site){0};
    site_count = spans_written = 0;
    is_in_block = false;
    host_state.is_in_block = false;
    gil_waits_reset_after_fork();
    atomic_flag_clear(&is_busy);
}
