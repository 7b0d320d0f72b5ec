/* The PyTorch operations in progress, as reported by the dispatcher hook
 * (stalltrace_values/hook.cpp).
 *
 * The hook computes an operation's values on the CPU, and runs its CUDA implementation only for the
 * calls that it makes. So a kernel that is launched inside an operation marks nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct null_operation {
    const char *cause; /* why its results will not be right, or NULL */
    bool drops_writes; /* its copies and memsets must leave device memory alone */
    int64_t count;     /* the length of its result, if its kernels count that; else -1 */
    struct null_operation *outer;
};

/* These are for the calling thread. The operation must stay alive until it is left. */
void null_operation_enter(struct null_operation *operation);
void null_operation_leave(void);
struct null_operation *null_current_operation(void);
bool null_drops_writes(void);

/* Subtracts, from the recorder's count, allocations that the hook caused but could not hide. */
void null_discount_host_allocs(unsigned count);

/* Large spans of device memory are zeroed by giving their pages back. Marks are left alone. */
void null_fill(void *start, int value, size_t size);

bool null_is_pinned(const void *address);

/* Whether PyTorch's current stream is being captured. An operation must then compute nothing, and
 * defer its work to the replays. What it launches or copies adds nothing to the graph. */
bool null_is_capturing(void);

/* Adds host work to the capture in progress; each replay calls run(data) at that place in the
 * order, hidden, with no lock held. release(data) is called when the last graph that has it is
 * gone. */
bool null_graph_defer(void (*run)(void *), void (*release)(void *), void *data);

/* For deferred work: whether any of this memory has been given back to the system since the
 * capture. It must then be left alone, and what depends on it be marked with this cause. */
bool null_replay_has_lost(const void *start, size_t size);
extern const char null_lost_memory[];

/* For deferred work: makes the graph's launch return an error, and prints where it failed. */
void null_replay_fail(const char *reason);

/* Where a captured kernel finds its random numbers. PyTorch writes the generator's seed and offset
 * to the device before each replay. */
struct null_draws {
    const uint64_t *seed, *offset;
    uint64_t offset_in_graph;
};

/* Those of the first kernel that this thread has captured since it last asked. All NULL if none. */
struct null_draws null_take_draws(void);
