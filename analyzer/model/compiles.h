/* What torch.compile did in one process, with named stacks and by step. See trace_compile.h. */
#pragma once

#include "format/trace_compile.h"
#include "model/stacks.h"

/* The compile of one version of a function. */
struct compile {
    struct compile_record record;
    guint step;
    const struct frame *function;  /* its first line */
    const struct stack *call;      /* that called the function */
    const struct stack *entry;     /* that called what torch.compile returned */
    const struct stack *optimizer; /* that made the function's optimizer, or NULL */
    GArray *guards;                /* struct failed_guard */
};

struct failed_guard {
    const struct compile *version; /* that it belongs to; NULL if the trace lacks that */
    const char *check;
    guint32 expected;
    const struct stack *use; /* down to the line that needed it, or NULL */
};

struct graph_break {
    const struct compile *compile;
    const struct stack *stack; /* down to the line that broke */
    const char *kind, *callee, *home;
    gboolean went_back;
};

struct compiled_runs {
    const struct compile *compile;
    guint step;
    guint64 runs;
};

/* Strings belong to the trace. */
struct compiles {
    GPtrArray *all; /* struct compile, in order. Deferred work is left out. */
    GArray *breaks; /* struct graph_break */
    GArray *runs;   /* struct compiled_runs, in order */
    /* Compiled code ran, and the trace does not say what was compiled or how often it ran. */
    gboolean are_missing;
};

void compiles_clear(struct compiles *compiles);
