#include "track/hooks/repeated_allocs.h"

#include "base/hash.h"
#include "track/host/host_allocs.h"

enum {
    SLOTS = 1024,
    MAX_PROBES = 8,
};

/* A slot is free unless it belongs to the current round. */
static struct slot {
    uint64_t round;
    uint64_t key;
    uint32_t count;
} slots[SLOTS];
static uint64_t round_number = 1;
static uint32_t most;

static void on_allocation(size_t size, uintptr_t stack_depth)
{
    uint64_t key = hash_word(hash_word(0, size), stack_depth);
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

uint32_t repeated_allocs_take(void)
{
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
