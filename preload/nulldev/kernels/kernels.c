#include "nulldev/kernels/kernels.h"

#include <stdlib.h>
#include <string.h>

#include "nulldev/core/device.h"
#include "nulldev/core/graphs.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/kernels/signature.h"

enum {
    MAX_NAME = 160,
    LARGEST_POINTER_TABLE = 1 << 20,
};

struct launch {
    const char *cause;
    struct null_graph *graph; /* that captures it, or NULL */
    bool found_output;
};

struct null_kernel *null_kernel_new(const char *name, const void *image)
{
    bool was_hidden = null_hide_work(true);
    struct null_kernel *kernel = calloc(1, sizeof *kernel);
    if (kernel) {
        char plain_name[MAX_NAME];
        signature_from_image(&kernel->signature, name, image);
        signature_from_name(&kernel->signature, name, plain_name, sizeof plain_name);
        kernel->cause = null_cause("the %s kernel %s, which did not run",
                                   kernel->signature.is_triton ? "Triton" : "CUDA", plain_name);
    }
    null_hide_work(was_hidden);
    return kernel;
}

bool null_launch_is_opaque(void)
{
    return null_tracks_values() && !null_current_operation();
}

static const char *pointer_at(const char *bytes)
{
    const char *pointer;
    memcpy((void *)&pointer, bytes, sizeof pointer);
    return pointer;
}

static void mark_span(struct launch *launch, const void *start, size_t size)
{
    if (size == 0)
        return;
    launch->found_output = true;
    if (launch->graph)
        null_graph_add_write(launch->graph, start, size);
    else
        null_mark(start, size, launch->cause);
}

/* A kernel for many tensors may get their addresses in a tensor, and write through any of them. */
static void mark_table(struct launch *launch, const char *table)
{
    size_t size = null_bytes_from(table);
    if (size < sizeof table || null_bytes_from(pointer_at(table)) == 0)
        return;
    for (size_t at = 0; at + sizeof table <= size && at < LARGEST_POINTER_TABLE; at += sizeof table)
        mark_span(launch, pointer_at(table + at), null_bytes_from(pointer_at(table + at)));
}

/* Any word of a structure may be a pointer. */
static void mark_argument(struct launch *launch, const char *bytes, size_t size, bool is_read_only)
{
    for (size_t at = 0; at + sizeof bytes <= size; at += sizeof bytes) {
        const char *pointer = pointer_at(bytes + at);
        mark_table(launch, pointer);
        if (!is_read_only)
            mark_span(launch, pointer, null_bytes_from(pointer));
    }
}

static void mark_every_tensor(struct launch *launch)
{
    struct null_block tensor = {0};
    while ((tensor = null_next_tensor(tensor.start + tensor.size)).kind)
        mark_span(launch, tensor.start, tensor.size);
}

static struct launch begin(const struct null_kernel *kernel, const void *stream)
{
    return (struct launch){kernel ? kernel->cause : null_cause("a CUDA kernel, which did not run"),
                           null_capture_of(stream), false};
}

/* A kernel with no output among its arguments may have been given one through a global variable, so
 * all unwritten tensors are marked. */
static void finish(const struct launch *launch)
{
    if (!launch->found_output)
        null_mark_all_unwritten(launch->cause);
}

void null_launch(const struct null_kernel *kernel, void *const *arguments, const void *stream)
{
    struct launch launch = begin(kernel, stream);
    if (!kernel || !kernel->signature.has_sizes) {
        mark_every_tensor(&launch);
        return;
    }
    for (size_t i = 0; arguments && i < kernel->signature.count; i++) {
        struct parameter parameter = kernel->signature.parameters[i];
        mark_argument(&launch, arguments[i], parameter.size, parameter.is_read_only);
    }
    finish(&launch);
}

void null_launch_packed(const struct null_kernel *kernel, const void *buffer, size_t size,
                        const void *stream)
{
    struct launch launch = begin(kernel, stream);
    mark_argument(&launch, buffer, size, false);
    finish(&launch);
}
