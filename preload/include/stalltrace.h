/* stalltrace's C API, for programs that have no PyTorch optimizer to mark their steps.
 *
 * There is nothing to link: the call does nothing unless the recorder is preloaded. */
#ifndef STALLTRACE_H
#define STALLTRACE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Ends the current step. Call it from any thread, once per iteration. */
void stalltrace_step(void) __attribute__((weak, visibility("default")));

static inline void stalltrace_step_if_loaded(void)
{
    if (stalltrace_step)
        stalltrace_step();
}

#define stalltrace_step() stalltrace_step_if_loaded()

#ifdef __cplusplus
}
#endif

#endif
