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

/* Device memory that a kernel is given, up to the end of its tensor. */
struct operand {
    const char *start;
    size_t size;
    bool is_read_only;
};

struct launch {
    const char *cause;
    bool found_output;
    struct null_graph *graph; /* that captures it, or NULL */
    struct operand *operands; /* of a captured launch, which its replays mark */
    size_t count;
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

static void mark_output(struct launch *launch, const void *start, size_t size)
{
    if (size == 0)
        return;
    launch->found_output = true;
    null_mark(start, size, launch->cause);
}

/* A kernel for many tensors may get their addresses in a tensor, and write through any of them. */
static void mark_table(struct launch *launch, const char *table, size_t size)
{
    if (size < sizeof table || null_bytes_from(pointer_at(table)) == 0)
        return;
    for (size_t at = 0; at + sizeof table <= size && at < LARGEST_POINTER_TABLE; at += sizeof table)
        mark_output(launch, pointer_at(table + at), null_bytes_from(pointer_at(table + at)));
}

static void mark_operand(struct launch *launch, struct operand operand)
{
    mark_table(launch, operand.start, operand.size);
    if (!operand.is_read_only)
        mark_output(launch, operand.start, operand.size);
}

/* A kernel with no output among its arguments may have been given one through a global variable, so
 * all unwritten tensors are marked. */
static void mark_unseen_outputs(const struct launch *launch)
{
    if (!launch->found_output)
        null_mark_all_unwritten(launch->cause);
}

static void replay_launch(void *data)
{
    const struct launch *captured = data;
    struct launch launch = {.cause = captured->cause};
    for (size_t i = 0; i < captured->count; i++)
        if (!null_replay_has_lost(captured->operands[i].start, captured->operands[i].size))
            mark_operand(&launch, captured->operands[i]);
    mark_unseen_outputs(&launch);
}

static void release_launch(void *data)
{
    struct launch *captured = data;
    free(captured->operands);
    free(captured);
}

static void keep_operand(struct launch *launch, struct operand operand)
{
    bool was_hidden = null_hide_work(true);
    struct operand *operands = realloc(launch->operands, (launch->count + 1) * sizeof operand);
    null_hide_work(was_hidden);
    if (operands) {
        operands[launch->count++] = operand;
        launch->operands = operands;
    } else {
        null_capture_spoil(launch->graph);
    }
}

static void keep_launch(const struct launch *launch)
{
    bool was_hidden = null_hide_work(true);
    struct launch *kept = malloc(sizeof *kept);
    null_hide_work(was_hidden);
    if (!kept) {
        free(launch->operands);
        null_capture_spoil(launch->graph);
        return;
    }
    *kept = *launch;
    if (!null_graph_add(launch->graph, (struct null_node){replay_launch, release_launch, kept}))
        release_launch(kept);
}

static struct launch begin(const struct null_kernel *kernel, const void *stream)
{
    return (struct launch){kernel ? kernel->cause : null_cause("a CUDA kernel, which did not run"),
                           .graph = null_capture_of(stream)};
}

static void add_operand(struct launch *launch, const char *start, bool is_read_only)
{
    struct operand operand = {start, null_bytes_from(start), is_read_only};
    if (!launch->graph)
        mark_operand(launch, operand);
    else if (operand.size > 0)
        keep_operand(launch, operand);
}

/* Any word of a structure may be a pointer. */
static void add_argument(struct launch *launch, const char *bytes, size_t size, bool is_read_only)
{
    for (size_t at = 0; at + sizeof bytes <= size; at += sizeof bytes)
        add_operand(launch, pointer_at(bytes + at), is_read_only);
}

static void add_every_tensor(struct launch *launch)
{
    struct null_block tensor = {0};
    while ((tensor = null_next_tensor(tensor.start + tensor.size)).kind)
        add_operand(launch, tensor.start, false);
}

static void finish(const struct launch *launch)
{
    if (launch->graph)
        keep_launch(launch);
    else
        mark_unseen_outputs(launch);
}

void null_launch(const struct null_kernel *kernel, void *const *arguments, const void *stream)
{
    struct launch launch = begin(kernel, stream);
    if (!kernel || !kernel->signature.has_sizes) {
        add_every_tensor(&launch);
    } else {
        for (size_t i = 0; arguments && i < kernel->signature.count; i++) {
            struct parameter parameter = kernel->signature.parameters[i];
            add_argument(&launch, arguments[i], parameter.size, parameter.is_read_only);
        }
    }
    finish(&launch);
}

void null_launch_packed(const struct null_kernel *kernel, const void *buffer, size_t size,
                        const void *stream)
{
    struct launch launch = begin(kernel, stream);
    add_argument(&launch, buffer, size, false);
    finish(&launch);
}
