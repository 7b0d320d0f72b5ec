/* DDP marks each parameter as ready once in a pass: from the parameter's own hook, or because its
 * search did not reach it. One that only feeds an output which the loss ignores gets its hook, but
 * no gradient. It needs find_unused_parameters too, although PyTorch's warning says otherwise. */
#include "interpose/torch/unused_parameters.h"

#include "api/torch_settings.h"
#include "base/compiler.h"
#include "loader/forward.h"
#include "track/events/settings.h"
#include "write/recorder.h"

static THREAD_LOCAL bool has_gradient; /* which no mark has accounted for yet */
static atomic_bool was_any_unused, was_any_marked;

EXPORT void ddp_track_use(void *reducer) __asm__(TORCH_DDP_TRACK_USE);
EXPORT void ddp_mark_ready(void *reducer, size_t index) __asm__(TORCH_DDP_MARK_READY);

void unused_parameters_note_gradient(bool is_defined)
{
    has_gradient = is_defined;
}

/* With static_graph=True it does not, whatever find_unused_parameters says. */
static bool searches_in_every_pass(void *reducer)
{
    static struct forward forward = {.symbol = TORCH_DDP_FINDS_UNUSED,
                                     .library = TORCH_CPU_LIBRARY};
    bool (*ask)(void *) = forward_optional(&forward);
    return ask && ask(reducer);
}

void ddp_track_use(void *reducer)
{
    static struct forward forward = {.symbol = TORCH_DDP_TRACK_USE, .library = TORCH_CPU_LIBRARY};
    ((void (*)(void *))forward_required(&forward))(reducer);
    if (recorder_enter()) {
        settings_set(SETTING_FIND_UNUSED, switch_value(searches_in_every_pass(reducer)));
        recorder_leave();
    }
}

static void note_mark(bool is_unused)
{
    if (is_unused)
        was_any_unused = true;
    was_any_marked = true;
    settings_note(SETTING_HAS_UNUSED, switch_value(was_any_unused));
}

void ddp_mark_ready(void *reducer, size_t index)
{
    static struct forward forward = {.symbol = TORCH_DDP_MARK_READY, .library = TORCH_CPU_LIBRARY};
    bool is_news = has_gradient ? !was_any_marked : !was_any_unused;
    if (is_news && recorder_enter()) {
        if (searches_in_every_pass(reducer))
            note_mark(!has_gradient);
        recorder_leave();
    }
    has_gradient = false;
    ((void (*)(void *, size_t))forward_required(&forward))(reducer, index);
}
