/* Tells which native frames are calls of Python's evaluator, where Python frames are merged in.
 *
 * Symbols cannot: optimised interpreters split, inline and strip the evaluator. A frame is the
 * evaluator's if it contains one of the anchors, and that is learned once per return address. */
#pragma once

#include "stack/python_frames.h"

/* `address` is a return address inside the interpreter, on the calling thread's stack. */
bool is_evaluator_frame(uintptr_t address, const struct python_stack *stack);
