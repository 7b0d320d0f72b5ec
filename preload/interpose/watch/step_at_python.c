#include "base/config.h"
#include "interpose/watch/step_at.h"
#include "python/python_frames.h"
#include "track/steps.h"
#include "track/tracing/step_tracer.h"
#include "write/recorder.h"

/* An override that calls its base class, or a recursive call, is still one step. */
static void end_step_if_outermost(const struct python_name *wanted)
{
    struct python_stack stack;
    size_t active = 0;
    if (!recorder_enter())
        return;
    python_stack_read(python_runtime(), &stack, TRACE_MAX_PYTHON_FRAMES);
    for (size_t i = 0; i < stack.frame_count; i++)
        active += python_name_matches(wanted, stack.frames[i].code);
    if (active <= 1)
        steps_named_end(STEP_FROM_PYTHON);
    step_tracer_update();
    recorder_leave();
}

bool step_at_python_return(const struct python_name *wanted, const char *code)
{
    bool is_wanted = config.step_at[0] && python_name_matches(wanted, code);
    if (is_wanted)
        end_step_if_outermost(wanted);
    return is_wanted;
}
