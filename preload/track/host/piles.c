#include "track/host/piles.h"

#include <pthread.h>
#include <string.h>

#include "base/address_map.h"
#include "stack/stack.h"
#include "write/recorder.h"

enum {
    /* Every step is watched for this long after the start, and after a pile's latest high. */
    WATCHED_STEPS = 32,
    PROBE_PERIOD = 13, /* a prime, so that work done every 2nd or 10th step is seen in the end */

    /* A search takes stacks. It begins after this many new highs, and ends after as many more. */
    HIGHS_PER_SEARCH = 2,
    LONGEST_SEARCH = 2 * WATCHED_STEPS,
    SHORTEST_PAUSE = 4,
    PAUSE_DIVISOR = 8, /* searches get rarer, but a leak that begins late still meets one */
    STACKS_PER_STEP = 20000,

    MOST_THINGS = 1 << 19, /* in 16 MB */
    PART_BITS = 12,
    STEP_BITS = 12,
    BYTE_BITS = 40,
};

/* A thing's value in the map. It is never 0, since no part is. */
union entry {
    struct {
        uint64_t part : PART_BITS;
        uint64_t step : STEP_BITS;
        uint64_t bytes : BYTE_BITS;
    };
    uintptr_t value;
};

/* Signed, because an entry's step wraps round, and an old thing may then end as a young one. */
struct amount {
    int64_t count, bytes;
};

enum age {
    OF_THIS_STEP,
    OF_LAST_STEP,
    PILED,
    AGE_COUNT
};

struct part {
    struct amount live[AGE_COUNT], written;
    uint32_t stack, order;
};

enum {
    UNCOUNTED = 1,
    WHOLE = 2, /* it also counts the things of the parts after it, which have stacks */
};

struct plan {
    int64_t highest;
    uint64_t last_high_step, last_pause;
    uint64_t highs; /* since a search last began or ended */
    uint64_t search_start, search_end;
    bool is_searching, was_searching;
};

struct pile {
    pthread_mutex_t lock;
    struct address_map things, parts_by_stack;
    uint32_t part_count; /* after WHOLE */
    uint32_t made;       /* in this step */
    uint64_t old_ends;   /* since the whole pile's last record */
    struct plan plan;
    atomic_int stacks_left;
    atomic_bool is_enabled;
    bool is_full;
};

struct pile_state pile_states[PILE_KIND_COUNT];
static struct pile piles[PILE_KIND_COUNT];
static struct part parts[PILE_KIND_COUNT][1 << PART_BITS];
static _Atomic uint64_t steps;

static void count(enum pile_kind kind, union entry entry, int64_t sign)
{
    if (entry.part == UNCOUNTED)
        return;
    uint64_t steps_since = (steps - entry.step) % (1 << STEP_BITS);
    enum age age = steps_since < PILED ? (enum age)steps_since : PILED;
    parts[kind][WHOLE].live[age].count += sign;
    parts[kind][WHOLE].live[age].bytes += sign * (int64_t)entry.bytes;
    if (entry.part == WHOLE)
        return;
    parts[kind][entry.part].live[age].count += sign;
    parts[kind][entry.part].live[age].bytes += sign * (int64_t)entry.bytes;
}

static bool forget(enum pile_kind kind, uintptr_t thing)
{
    union entry entry = {.value = address_map_remove(&piles[kind].things, thing)};
    if (entry.value)
        count(kind, entry, -1);
    return entry.value != 0;
}

static uintptr_t part_of(enum pile_kind kind, uint32_t stack)
{
    struct pile *pile = &piles[kind];
    uintptr_t part = address_map_get(&pile->parts_by_stack, stack);
    if (!part) {
        part = WHOLE + pile->part_count + 1;
        if (part >= LENGTH(parts[kind]) || !address_map_put(&pile->parts_by_stack, stack, part))
            return WHOLE;
        pile->part_count++;
        parts[kind][part].stack = stack;
    }
    parts[kind][part].order = pile->made;
    return part;
}

static bool add(enum pile_kind kind, uintptr_t thing, size_t bytes, uint32_t stack, bool counts)
{
    struct pile *pile = &piles[kind];
    size_t most = kind == PILE_HOOKS ? MOST_PILED_HOOKS : MOST_THINGS;
    pthread_mutex_lock(&pile->lock);
    /* A node is announced once for each output. This also mends an end that was missed. */
    forget(kind, thing);
    uintptr_t part = stack ? part_of(kind, stack) : WHOLE;
    union entry entry = {.part = counts ? part : UNCOUNTED, .step = steps, .bytes = bytes};
    bool has_room = pile->things.count < most && address_map_put(&pile->things, thing, entry.value);
    if (has_room)
        count(kind, entry, 1);
    pile->is_full |= !has_room;
    pile->made++;
    pthread_mutex_unlock(&pile->lock);
    return has_room;
}

bool piles_add(enum pile_kind kind, uintptr_t thing, size_t bytes)
{
    atomic_int *stacks_left = &piles[kind].stacks_left;
    uint32_t stack = *stacks_left > 0 && (*stacks_left)-- > 0 ? stack_capture(NULL) : 0;
    return add(kind, thing, bytes, stack, true);
}

/* Blocks that do not count are held too, so that any other block that ends is known to be old.
 * Among them are those that the null device makes inside the recorder. */
void piles_add_watched_block(enum pile_kind kind, uintptr_t block, size_t bytes)
{
    if (block && recorder_is_entered)
        add(kind, block, bytes, 0, false);
    if (!block || !recorder_enter())
        return;
    if (bytes >= TRACE_SMALLEST_PILED_BLOCK && piles_want(kind))
        piles_add(kind, block, bytes);
    else
        add(kind, block, bytes, 0, false);
    recorder_leave();
}

void piles_remove_if_held(enum pile_kind kind, uintptr_t thing)
{
    struct pile *pile = &piles[kind];
    if (!recorder_is_on()) {
        pile_states[kind].is_watched = pile_states[kind].wants_ends = false;
        return;
    }
    /* The null device makes and frees its own tensors inside the recorder. */
    bool may_be_old = thing && !recorder_is_entered && pile_states[kind].is_watched;
    pthread_mutex_lock(&pile->lock);
    if (!forget(kind, thing) && may_be_old)
        pile->old_ends++;
    if (pile->things.count == 0 && !pile_states[kind].is_watched)
        atomic_store_explicit(&pile_states[kind].wants_ends, false, memory_order_relaxed);
    pthread_mutex_unlock(&pile->lock);
}

void piles_enable(enum pile_kind kind)
{
    piles[kind].is_enabled = true;
}

uint64_t piles_steps(void)
{
    return steps;
}

static void age_and_write(enum pile_kind kind, struct part *part, uint8_t flags)
{
    struct amount *piled = &part->live[PILED];
    piled->count += part->live[OF_LAST_STEP].count;
    piled->bytes += part->live[OF_LAST_STEP].bytes;
    part->live[OF_LAST_STEP] = part->live[OF_THIS_STEP];
    part->live[OF_THIS_STEP] = (struct amount){0};
    if (!flags && piled->count == part->written.count && piled->bytes == part->written.bytes)
        return;
    part->written = *piled;
    struct pile_record record = {.stack = part->stack,
                                 .kind = kind,
                                 .flags = flags,
                                 .count = (uint32_t)piled->count,
                                 .order = part->order,
                                 .bytes = (uint64_t)piled->bytes};
    if (!part->stack) {
        uint64_t *old_ends = &piles[kind].old_ends;
        record.old_ends = *old_ends < UINT16_MAX ? (uint16_t)*old_ends : UINT16_MAX;
        *old_ends = 0;
    }
    recorder_write(RECORD_PILE, &record, sizeof record);
}

/* A pile that has stopped rising for twice as long as it used to pause is a buffer that is full. */
static bool search_is_idle(const struct plan *plan)
{
    return steps >= plan->search_start + LONGEST_SEARCH ||
           steps > plan->last_high_step + 2 * plan->last_pause + 1;
}

static void plan_search(struct plan *plan, struct amount piled)
{
    int64_t level = piled.bytes ? piled.bytes : piled.count;
    bool is_high = level > plan->highest;
    if (is_high) {
        plan->highest = level;
        plan->last_pause = steps - plan->last_high_step;
        plan->last_high_step = steps;
        plan->highs++;
    }
    plan->was_searching = plan->is_searching;
    if (plan->is_searching) {
        /* What the search's first step shows was made before it. */
        if (plan->highs <= HIGHS_PER_SEARCH && !search_is_idle(plan))
            return;
        plan->search_end = steps;
    } else {
        uint64_t pause = plan->search_end ? SHORTEST_PAUSE + plan->search_end / PAUSE_DIVISOR : 0;
        if (!is_high || plan->highs < HIGHS_PER_SEARCH || steps < plan->search_end + pause)
            return;
        plan->search_start = steps;
    }
    plan->is_searching = !plan->is_searching;
    plan->highs = 0;
}

static void end_step(enum pile_kind kind)
{
    struct pile *pile = &piles[kind];
    struct plan *plan = &pile->plan;
    age_and_write(kind, &parts[kind][WHOLE],
                  (plan->was_searching ? PILE_SEARCHED : 0) | (pile->is_full ? PILE_FULL : 0));
    for (size_t i = 1; i <= pile->part_count; i++)
        age_and_write(kind, &parts[kind][WHOLE + i], 0);
    plan_search(plan, parts[kind][WHOLE].live[PILED]);
    bool is_watched = plan->is_searching || steps < plan->last_high_step + WATCHED_STEPS ||
                      steps % PROBE_PERIOD == 0;
    pile_states[kind].is_watched = is_watched && pile->is_enabled && !recorder_only_counts();
    pile_states[kind].wants_ends = pile_states[kind].is_watched || pile->things.count > 0;
    pile->stacks_left = plan->is_searching ? STACKS_PER_STEP : 0;
    pile->made = 0;
    pile->is_full = false;
}

void piles_end_step(void)
{
    for (enum pile_kind kind = 0; kind < PILE_KIND_COUNT; kind++)
        pthread_mutex_lock(&piles[kind].lock);
    steps++;
    for (enum pile_kind kind = 0; kind < PILE_KIND_COUNT; kind++) {
        end_step(kind);
        pthread_mutex_unlock(&piles[kind].lock);
    }
}

void piles_reset_after_fork(void)
{
    for (enum pile_kind kind = 0; kind < PILE_KIND_COUNT; kind++) {
        memset(&parts[kind][WHOLE], 0, (piles[kind].part_count + 1) * sizeof(struct part));
        piles[kind] = (struct pile){.is_enabled = piles[kind].is_enabled};
        pile_states[kind].is_watched = pile_states[kind].wants_ends = false;
    }
    steps = 0;
}
