#include "stack/saved_stack.h"

#include "python/python_code.h"
#include "stack/stack.h"

enum {
    FILE_SIZE = 1024,
    FUNCTION_SIZE = 256,
};

static __attribute__((noinline)) void read_frames(struct saved_stack *saved)
{
    const struct python_runtime *python = python_runtime();
    struct python_stack stack;
    python_stack_read(python, &stack, SAVED_FRAMES);
    size_t used = 0;
    for (size_t i = 0;
         i < stack.frame_count && used + FILE_SIZE + FUNCTION_SIZE <= sizeof saved->text; i++) {
        const struct python_frame *frame = &stack.frames[i];
        saved->frames[i].file = (uint16_t)used;
        python_code_file(python->layout, frame->code, saved->text + used, FILE_SIZE);
        used += strlen(saved->text + used) + 1;
        saved->frames[i].function = (uint16_t)used;
        python_code_name(python->layout, frame->code, saved->text + used, FUNCTION_SIZE);
        used += strlen(saved->text + used) + 1;
        saved->frames[i].line = python_code_line(python->layout, frame->code, frame->instruction);
        saved->count = i + 1;
    }
}

void saved_stack_take(struct saved_stack *saved)
{
    saved->count = 0;
    if (stack_has_room())
        read_frames(saved);
}

uint32_t saved_stack_write(const struct saved_stack *saved)
{
    uint32_t stack = 0;
    for (size_t i = saved->count; i-- > 0;)
        stack = stack_push_line(stack, saved->text + saved->frames[i].file,
                                saved->text + saved->frames[i].function, saved->frames[i].line);
    return stack;
}
