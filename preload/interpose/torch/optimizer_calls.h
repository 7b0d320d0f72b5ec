/* Finds where an optimizer's step ends. Any thread may call these, outside the recorder.
 *
 * PyTorch wraps each step in a range, which Dynamo drops. If Dynamo compiles the wrapper, the range
 * of that compiled function takes its place. If it inlines the whole step, all that is left is a
 * compiled region that writes to parameters. */
#pragma once

#include "format/trace_compile.h"

/* `range` is an at::RecordFunction, or the object that holds one. */
void optimizer_calls_begin_range(const void *range);
void optimizer_calls_end_range(const void *range);

/* Dynamo has compiled `code`, as that function. Hold the GIL. */
void optimizer_calls_note_compile(struct compile_id id, const char *code);
void optimizer_calls_begin_region(struct compile_id id, const void *range);

/* For any tensor that is written in place. */
void optimizer_calls_note_write(void *const *tensor);

void optimizer_calls_reset_after_fork(void);
