#include "track/hooks/repeated_allocs.h"

#include "base/hash.h"
#include "track/host/host_allocs.h"

enum {
    SLOTS = 1024,
    MAX_PROBES = 8,
    MOST_PENDING = 32,
};

/* A slot is free unless it belongs to the current round. */
static struct slot {
    uint64_t round;
    uint64_t key;
    uint32_t count;
} slots[SLOTS];
static uint64_t round_number = 1;
static uint32_t most;

/* The latest allocations wait here, since they may yet turn out not to be the job's. */
static uint64_t pending[MOST_PENDING];
static size_t pending_begin, pending_end;

static void count_oldest_pending(void)
{
    uint64_t key = pending[pending_begin++ % MOST_PENDING];
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        struct slot *slot = &slots[(key + probe) % SLOTS];
        if (slot->round != round_number)
            *slot = (struct slot){round_number, key, 0};
        if (slot->key == key) {
            slot->count++;
            most = slot->count > most ? slot->count : most;
            return;
        }
    }
}

static void on_allocation(size_t size, uintptr_t stack_depth)
{
    if (pending_end - pending_begin == MOST_PENDING)
        count_oldest_pending();
    pending[pending_end++ % MOST_PENDING] = hash_word(hash_word(0, size), stack_depth);
}

void repeated_allocs_forget(unsigned count)
{
    if (host_allocs_thread.watcher == on_allocation)
        pending_end -= count < pending_end - pending_begin ? count : pending_end - pending_begin;
}

uint32_t repeated_allocs_take(void)
{
    while (pending_begin < pending_end)
        count_oldest_pending();
    uint32_t taken = most;
    most = 0;
    round_number++;
    return taken;
}

void repeated_allocs_begin(void)
{
    repeated_allocs_take();
    host_allocs_watch(on_allocation);
}

void repeated_allocs_end(void)
{
    host_allocs_watch(NULL);
}
