#include "track/compile/first_optimizer.h"

#include "python/python_api.h"
#include "python/python_code.h"
#include "python/python_frames.h"
#include "stack/stack.h"
#include "track/compile/dynamo_text.h"

static void *reference;          /* a weak one */
static struct python_stack made; /* it owns its code objects */

void first_optimizer_note(void)
{
    void *locals = reference ? NULL : py.locals();
    void *self = locals ? py.dict_named_item(locals, "self") : NULL;
    void *weak = self ? py.weak_reference(self, NULL) : NULL;
    if (!weak) {
        py.clear_error();
        return;
    }
    python_stack_read(python_runtime(), &made, TRACE_MAX_PYTHON_FRAMES);
    for (size_t i = 0; i < made.frame_count; i++)
        py.retain((void *)made.frames[i].code);
    reference = weak;
}

bool first_optimizer_is(const void *object)
{
    void *optimizer = reference && object != py.none ? py.call(reference) : NULL;
    py.release(optimizer);
    return optimizer && optimizer == object;
}

uint32_t first_optimizer_stack(void)
{
    uint32_t stack = 0;
    struct text_frame text;
    for (size_t i = made.frame_count; i-- > 0;) {
        const struct python_frame *frame = &made.frames[i];
        python_code_file(py.layout, frame->code, text.file, sizeof text.file);
        python_code_name(py.layout, frame->code, text.function, sizeof text.function);
        stack = stack_push_line(stack, text.file, text.function,
                                python_code_line(py.layout, frame->code, frame->instruction));
    }
    return stack;
}
