/* A thread's Python frames, kept as text. Unlike stack_capture, saving them writes nothing, and so
 * creates no trace in a process that may never need one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    SAVED_FRAMES = 32
};

struct saved_stack {
    struct {
        uint16_t file, function; /* offsets in `text` */
        uint32_t line;
    } frames[SAVED_FRAMES]; /* innermost first */
    size_t count;
    char text[8192];
};

/* Keeps as many of the innermost frames as fit. There are none until Python has been discovered. */
void saved_stack_take(struct saved_stack *saved);

/* Returns the trace's number for it, or 0 if it has no frames. */
uint32_t saved_stack_write(const struct saved_stack *saved);
