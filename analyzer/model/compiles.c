/* Names the trace's compiles, and puts each in its step. */
#include "model/timeline_parts.h"

#define COMPILER_FILE "torch/_dynamo/convert_frame.py"
#define ENTRY_FILE "torch/_dynamo/eval_frame.py"
#define ENTRY_FUNCTION "compile_wrapper"

struct reader {
    Timeline *timeline;
    StackTable *table;
    GHashTable *by_id;    /* the latest compile with each: Dynamo starts again after a reset */
    GPtrArray *by_number; /* the trace's. NULL for deferred work. */
    gboolean has_tallied_runs;
    gboolean has_unread_compile; /* Dynamo traced a function, and the record does not say which */
};

static gboolean is_entry(const char *path, const char *function)
{
    return g_str_has_suffix(function, ENTRY_FUNCTION) && g_str_has_suffix(path, ENTRY_FILE);
}

static gboolean is_in_compiler(const struct stack *stack)
{
    while (stack && !g_str_has_suffix(stack->frame->path, COMPILER_FILE))
        stack = stack->caller;
    return stack != NULL;
}

static const struct stack *without_compiler(const struct stack *stack)
{
    while (stack && (stack->frame->kind != FRAME_PYTHON ||
                     g_str_has_suffix(stack->frame->path, COMPILER_FILE)))
        stack = stack->caller;
    return stack;
}

static const struct stack *outermost_entry(const struct stack *call)
{
    const struct stack *entry = call;
    for (const struct stack *at = call; at; at = at->caller)
        if (is_entry(at->frame->path, at->frame->function))
            entry = at->caller;
    return entry;
}

/* Dynamo's own stacks begin at the function that it compiles. */
static const struct stack *continue_call(const struct reader *reader, const struct compile *compile,
                                         guint32 traced)
{
    g_autoptr(GPtrArray) frames = stack_frames(reader->timeline->stacks->pdata[traced]);
    const struct stack *stack = compile->call;
    for (guint i = 0; i < frames->len; i++)
        stack = stack_table_push(reader->table, stack, frames->pdata[i]);
    return frames->len > 0 ? stack : NULL;
}

static void *key_of(struct compile_id id)
{
    return GSIZE_TO_POINTER((gsize)id.function << 32 | id.version);
}

static guint step_at(const Timeline *timeline, guint position)
{
    return position < timeline->events->len ? timeline_event(timeline, position)->step
                                            : timeline->steps->len;
}

static void add_compile(struct reader *reader, struct compile_record record, guint step)
{
    Timeline *timeline = reader->timeline;
    const struct stack *function = timeline->stacks->pdata[record.function];
    if (step < timeline->steps->len)
        timeline_step(timeline, step)->has_compile = TRUE;
    struct compile *compile = function ? g_new(struct compile, 1) : NULL;
    g_ptr_array_add(reader->by_number, compile);
    const struct stack *call = without_compiler(timeline->stacks->pdata[record.stack]);
    if (!compile) {
        reader->has_unread_compile |= is_in_compiler(timeline->stacks->pdata[record.stack]);
        return;
    }
    *compile = (struct compile){record,
                                step,
                                function->frame,
                                call,
                                outermost_entry(call),
                                timeline->stacks->pdata[record.optimizer],
                                g_array_new(FALSE, FALSE, sizeof(struct failed_guard))};
    g_ptr_array_add(timeline->compiles.all, compile);
    if (record.id.function)
        g_hash_table_insert(reader->by_id, key_of(record.id), compile);
}

static void add_guard(const struct reader *reader, const struct trace_compile_fact *fact)
{
    const struct compile *compile = reader->by_number->pdata[fact->guard.compile];
    if (!compile || compile->guards->len == TRACE_MAX_GUARDS)
        return;
    struct compile_id id = {compile->record.id.function, fact->guard.version};
    struct failed_guard guard = {g_hash_table_lookup(reader->by_id, key_of(id)), fact->strings[0],
                                 fact->guard.expected,
                                 continue_call(reader, compile, fact->guard.use)};
    g_array_append_val(compile->guards, guard);
}

static void add_break(const struct reader *reader, const struct trace_compile_fact *fact)
{
    const struct compile *compile = reader->by_number->pdata[fact->graph_break.compile];
    if (!compile)
        return;
    const struct stack *stack = continue_call(reader, compile, fact->graph_break.place);
    struct graph_break each = {
        compile,
        stack ? stack : stack_table_push(reader->table, compile->call, compile->function),
        fact->strings[0],
        fact->strings[1],
        fact->strings[2],
        (fact->graph_break.flags & BREAK_WENT_BACK) != 0};
    g_array_append_val(reader->timeline->compiles.breaks, each);
}

static void add_runs(struct reader *reader, struct compiled_runs_record tally, guint step)
{
    struct compiled_runs runs = {g_hash_table_lookup(reader->by_id, key_of(tally.id)), step,
                                 tally.runs};
    reader->has_tallied_runs = TRUE;
    if (runs.compile)
        g_array_append_val(reader->timeline->compiles.runs, runs);
}

static gboolean enters_compiled_code(const Trace *trace)
{
    for (guint i = 1; i < trace->frames->len; i++) {
        const struct trace_frame *frame = &g_array_index(trace->frames, struct trace_frame, i);
        if (is_entry(frame->file, frame->function))
            return TRUE;
    }
    return FALSE;
}

/* This notices a PyTorch whose compiles or runs no longer pass the recorder's hook points. */
static gboolean are_missing(const struct reader *reader, const Trace *trace)
{
    const GPtrArray *all = reader->timeline->compiles.all;
    for (guint i = 0; i < all->len && !reader->has_tallied_runs; i++) {
        const struct compile *compile = all->pdata[i];
        if (compile->record.outcome == COMPILE_DONE && compile->step < reader->timeline->steps->len)
            return enters_compiled_code(trace);
    }
    return all->len == 0 && (reader->has_unread_compile || enters_compiled_code(trace));
}

static void compile_free(void *compile)
{
    g_array_unref(((struct compile *)compile)->guards);
    g_free(compile);
}

void timeline_add_compiles(Timeline *timeline, const Trace *trace, StackTable *table)
{
    g_assert(timeline->steps);
    timeline->compiles =
        (struct compiles){g_ptr_array_new_with_free_func(compile_free),
                          g_array_new(FALSE, FALSE, sizeof(struct graph_break)),
                          g_array_new(FALSE, FALSE, sizeof(struct compiled_runs)), FALSE};
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) by_number = g_ptr_array_new();
    g_ptr_array_add(by_number, NULL);
    struct reader reader = {timeline, table, by_id, by_number, FALSE, FALSE};
    for (guint i = 0; i < trace->compile_facts->len; i++) {
        const struct trace_compile_fact *fact =
            &g_array_index(trace->compile_facts, struct trace_compile_fact, i);
        if (fact->type == RECORD_COMPILE)
            add_compile(&reader, fact->compile, step_at(timeline, fact->position));
        else if (fact->type == RECORD_FAILED_GUARD)
            add_guard(&reader, fact);
        else if (fact->type == RECORD_GRAPH_BREAK)
            add_break(&reader, fact);
        else
            add_runs(&reader, fact->runs, step_at(timeline, fact->position));
    }
    timeline->compiles.are_missing = are_missing(&reader, trace);
}

void compiles_clear(struct compiles *compiles)
{
    g_ptr_array_unref(compiles->all);
    g_array_unref(compiles->breaks);
    g_array_unref(compiles->runs);
}
