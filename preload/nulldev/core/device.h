/* The null device's core: the state that its thin libraries share. Thread-safe.
 *
 * Device memory is host memory, copies copy at once, and kernels do nothing. Values come from
 * PyTorch's CPU kernels: see operations.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api/null_settings.h"
#include "api/null_status.h"
#include "base/compiler.h"

#define NULL_DEVICE_NAME "stalltrace null device"

enum {
    NULL_MAX_DEVICES = 64,
    /* Newer than any runtime, so that none complains of an old driver. */
    NULL_DRIVER_VERSION = 13990,
    /* What every kernel is said to use: too few to limit how many blocks run at once. */
    NULL_KERNEL_REGISTERS = 32,
};

extern struct null_status stalltrace_null_status;

/* Says on standard error, once for each calling library, that `call` is missing, and tells the
 * recorder. `call` must live for ever. */
void null_report_unimplemented(const char *call, const void *caller);

/* For an error string: names the call that this thread was last refused. */
const char *null_refusal_message(void);

/* A distinct non-null value, for handles that need no state. */
void *null_new_handle(void);

/* The model of GPU that the device imitates. */
const struct null_gpu *null_gpu(void);
size_t null_capacity(void);
int null_architecture(void); /* 80 for sm_80 */

/* How many blocks of this many threads one multiprocessor runs at once. */
int null_resident_blocks(int threads);

int null_device_count(void);
int null_current_device(void);
bool null_set_device(int device);

static inline bool null_device_exists(int device)
{
    return device >= 0 && device < null_device_count();
}

/* The runtime and the driver number their attributes alike. False for one that is not known. */
bool null_device_attribute(int attribute, int *value);

enum null_memory {
    NULL_MEMORY_NONE = 0,
    NULL_MEMORY_DEVICE,
    NULL_MEMORY_MANAGED,
    NULL_MEMORY_PINNED,
    NULL_MEMORY_REGISTERED,
};

struct null_block {
    char *start;
    size_t size;
    enum null_memory kind;
    int device;
};

static inline bool null_block_is_on_device(struct null_block block)
{
    return block.kind == NULL_MEMORY_DEVICE || block.kind == NULL_MEMORY_MANAGED;
}

/* Zeroed memory, or NULL if the current device is full. */
void *null_allocate(size_t size, enum null_memory kind);

/* False if it overlaps a known block. */
bool null_register(void *start, size_t size);

/* False unless a block of this kind starts there. Managed blocks count as device blocks. */
bool null_release(void *start, enum null_memory kind);

/* Keeps a device block's memory for a graph. If the block is released meanwhile, it counts against
 * its device no longer, and goes when the last hold ends. False if no block starts there. */
bool null_hold(void *start);
void null_end_hold(void *start);

/* The block that holds `address`, or one of kind NULL_MEMORY_NONE. */
struct null_block null_find_block(const void *address);

size_t null_free_bytes(void);

/* For the driver's virtual memory, which counts against a device before it has an address. */
bool null_charge(int device, size_t size);
void null_refund(int device, size_t size);

/* Turns reserved addresses into zeroed device memory, and back. Neighbours make one block. */
bool null_map(void *start, size_t size, int device);
void null_unmap(void *start, size_t size);

/* A tensor is a part of a block that PyTorch has handed out. */
void null_tensor_allocated(void *start, size_t size, bool is_zeroed);
void null_tensor_freed(void *start, size_t size);

/* For a capture that begins: has its replays see the tensors that there are now. */
struct null_graph;
void null_capture_tensors(struct null_graph *graph);

/* Drops all that is known of memory which goes back to the system. */
void null_forget_memory(const void *start, size_t size);

/* The first tensor at or after `address`, or a block of kind NULL_MEMORY_NONE. */
struct null_block null_next_tensor(const void *address);

/* The definition of a function that the null device interposes, or NULL. */
void *null_find_original(const char *library, const char *symbol);

/* Call once PyTorch uses the device, from any thread. Later calls do nothing. */
void null_pause_before_python_exits(void);
