/* Cleanups in C need these two functions of libgcc_s. Linking it would load the system's copy into
 * every job, ahead of a newer one that the job ships. They only run while an exception is in
 * flight, when the job's own copy is loaded, so they are forwarded to that. */
#include <stdlib.h>
#include <unwind.h>

#include "loader/forward.h"

typedef _Unwind_Reason_Code personality_fn(int, _Unwind_Action, _Unwind_Exception_Class,
                                           struct _Unwind_Exception *, struct _Unwind_Context *);
typedef void resume_fn(struct _Unwind_Exception *);

personality_fn forward_personality __asm__("__gcc_personality_v0");
resume_fn forward_resume __asm__("_Unwind_Resume");

_Unwind_Reason_Code forward_personality(int version, _Unwind_Action actions,
                                        _Unwind_Exception_Class exception_class,
                                        struct _Unwind_Exception *exception,
                                        struct _Unwind_Context *context)
{
    static struct forward forward = {.symbol = "__gcc_personality_v0", .library = "libgcc_s.so.1"};
    personality_fn *real = forward_target(&forward);
    /* Without it the cleanup is skipped, and the exception goes on its way. */
    return real ? real(version, actions, exception_class, exception, context)
                : _URC_CONTINUE_UNWIND;
}

void forward_resume(struct _Unwind_Exception *exception)
{
    static struct forward forward = {.symbol = "_Unwind_Resume", .library = "libgcc_s.so.1"};
    resume_fn *real = forward_target(&forward);
    if (real)
        real(exception);
    abort(); /* resuming never returns */
}
