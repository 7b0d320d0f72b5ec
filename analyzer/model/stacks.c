#include "model/stacks.h"

struct stack_table {
    GStringChunk *strings;
    GHashTable *frames;
    GHashTable *stacks;
};

static guint hash_frame(const void *key)
{
    const struct frame *frame = key;
    return (g_direct_hash(frame->function) * 31 + g_direct_hash(frame->file)) * 31 + frame->line;
}

static gboolean frames_equal(const void *left, const void *right)
{
    const struct frame *a = left;
    const struct frame *b = right;
    return a->kind == b->kind && a->function == b->function && a->path == b->path &&
           a->file == b->file && a->library == b->library && a->line == b->line;
}

static guint hash_stack(const void *key)
{
    const struct stack *stack = key;
    return g_direct_hash(stack->frame) * 8191 + g_direct_hash(stack->caller);
}

static gboolean stacks_equal(const void *left, const void *right)
{
    const struct stack *a = left;
    const struct stack *b = right;
    return a->frame == b->frame && a->caller == b->caller;
}

StackTable *stack_table_new(void)
{
    StackTable *table = g_new(StackTable, 1);
    table->strings = g_string_chunk_new(1 << 16);
    table->frames = g_hash_table_new_full(hash_frame, frames_equal, g_free, NULL);
    table->stacks = g_hash_table_new_full(hash_stack, stacks_equal, g_free, NULL);
    return table;
}

void stack_table_free(StackTable *table)
{
    g_hash_table_unref(table->stacks);
    g_hash_table_unref(table->frames);
    g_string_chunk_free(table->strings);
    g_free(table);
}

static const void *intern(GHashTable *set, const void *value, gsize size)
{
    void *known = g_hash_table_lookup(set, value);
    if (!known) {
        known = g_memdup2(value, size);
        g_hash_table_add(set, known);
    }
    return known;
}

const struct frame *stack_table_frame(StackTable *table, struct frame frame)
{
    const char **texts[] = {&frame.function, &frame.path, &frame.file, &frame.library};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_string_chunk_insert_const(table->strings, *texts[i] ? *texts[i] : "");
    if (frame.source)
        frame.source = g_string_chunk_insert_const(table->strings, frame.source);
    return intern(table->frames, &frame, sizeof frame);
}

const struct stack *stack_table_push(StackTable *table, const struct stack *caller,
                                     const struct frame *frame)
{
    struct stack stack = {frame, caller};
    return intern(table->stacks, &stack, sizeof stack);
}

GPtrArray *stack_frames(const struct stack *stack)
{
    gint depth = 0;
    for (const struct stack *at = stack; at; at = at->caller)
        depth++;
    GPtrArray *frames = g_ptr_array_new();
    g_ptr_array_set_size(frames, depth);
    for (; stack; stack = stack->caller)
        frames->pdata[--depth] = (void *)stack->frame;
    return frames;
}

gboolean stack_is_in_function(const struct stack *stack, const struct frame *frame)
{
    while (stack && !frames_in_same_function(stack->frame, frame))
        stack = stack->caller;
    return stack != NULL;
}
