/* The loads and stores of interpreted kernels. They stay within the device's memory, and follow its
 * marks. stalltrace_values/ttir/memory.py calls them. */
#include <stdint.h>
#include <string.h>

#include "nulldev/core/device.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/kernels/triton.h"

/* The rest of the tensor that the last access fell in. */
struct window {
    uintptr_t start, end;
    bool has_marks;
    uintptr_t written_end;
};

const char null_triton_stray[] = "an access outside the device's memory";

size_t null_triton_reach(const void *address)
{
    if (null_replay_has_lost(address, 1))
        return 0;
    struct null_block block = null_find_block(address);
    if (null_block_is_on_device(block))
        return null_bytes_from(address);
    return block.kind ? (size_t)(block.start + block.size - (const char *)address) : 0;
}

static void close_window(const struct window *window)
{
    if (window->written_end > window->start)
        null_mark_partly_written((void *)window->start, window->written_end - window->start);
}

/* False if the element is outside the device's memory. */
static bool move_window(struct window *window, uintptr_t address, size_t size)
{
    if (window->start <= address && address < window->end && size <= window->end - address)
        return true;
    close_window(window);
    size_t reach = null_triton_reach((void *)address);
    *window = (struct window){address, address + reach, null_cause_of((void *)address, reach), 0};
    return size <= reach;
}

/* How many lanes from `first` touch one element after another, within the window. */
static size_t run_length(const struct null_lanes *lanes, size_t first, const struct window *window)
{
    uint64_t pointer = lanes->pointers[first];
    size_t length = 1;
    while (first + length < lanes->count && lanes->pointers[first + length] == pointer + length &&
           (!lanes->mask || lanes->mask[first + length]) &&
           (pointer + length + 1) * lanes->size <= window->end)
        length++;
    return length;
}

static const char *read_run(const struct window *window, char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
    return window->has_marks ? null_cause_of(from, size) : NULL;
}

static void write_run(struct window *window, char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
    if (window->has_marks)
        null_mark(to, size, NULL);
    else if ((uintptr_t)to + size > window->written_end)
        window->written_end = (uintptr_t)to + size;
}

const char *null_triton_access(const struct null_lanes *lanes, bool writes)
{
    struct window window = {0};
    const char *cause = NULL;
    for (size_t lane = 0, length; lane < lanes->count && !cause; lane += length) {
        length = 1;
        if (lanes->mask && !lanes->mask[lane])
            continue;
        uintptr_t address = lanes->pointers[lane] * lanes->size;
        if (!address || !move_window(&window, address, lanes->size))
            return null_triton_stray;
        length = run_length(lanes, lane, &window);
        char *values = lanes->values + lane * lanes->size;
        if (writes)
            write_run(&window, (char *)address, values, length * lanes->size);
        else
            cause = read_run(&window, values, (char *)address, length * lanes->size);
    }
    close_window(&window);
    return cause;
}
