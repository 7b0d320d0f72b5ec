#include "track/compile/compiled_runs.h"

#include <stdatomic.h>

#include "base/hash.h"
#include "write/recorder.h"

enum {
    SLOTS = 8192,
    MAX_PROBES = 64,
};

/* Open addressing. A slot is never freed. */
static struct slot {
    _Atomic uint64_t key;
    _Atomic uint64_t runs;
} slots[SLOTS];

/* The slots that have a key, so that a tally need not walk them all. */
static struct slot *_Atomic used[SLOTS];
static atomic_uint used_count;
static atomic_bool has_overflowed;

static struct slot *slot_for(uint64_t key)
{
    uint64_t hash = hash_word(0, key);
    for (size_t i = 0; i < MAX_PROBES; i++) {
        struct slot *slot = &slots[(hash + i) % SLOTS];
        uint64_t found = atomic_load_explicit(&slot->key, memory_order_relaxed);
        if (found == 0 && atomic_compare_exchange_strong(&slot->key, &found, key)) {
            used[used_count++] = slot;
            return slot;
        }
        if (found == key)
            return slot;
    }
    return NULL;
}

void compiled_runs_add(struct compile_id id)
{
    if (id.function == 0)
        return;
    struct slot *slot = slot_for((uint64_t)id.function << 32 | id.version);
    if (slot)
        atomic_fetch_add_explicit(&slot->runs, 1, memory_order_relaxed);
    else
        has_overflowed = true;
}

void compiled_runs_write_tallies(void)
{
    for (unsigned i = 0; i < used_count; i++) {
        struct slot *slot = used[i]; /* NULL while another thread is adding it */
        if (!slot || slot->runs == 0)
            continue;
        struct compiled_runs_record tally = {{(uint32_t)(slot->key >> 32), (uint32_t)slot->key},
                                             atomic_exchange(&slot->runs, 0)};
        recorder_write(RECORD_COMPILED_RUNS, &tally, sizeof tally);
    }
    if (has_overflowed)
        recorder_note_gap(GAP_DYNAMO, "it compiled too many functions to count their runs");
}

void compiled_runs_reset_after_fork(void)
{
    for (unsigned i = 0; i < used_count; i++)
        if (used[i])
            used[i]->runs = 0;
}
