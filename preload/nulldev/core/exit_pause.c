/* After a backward pass, PyTorch's autograd thread may need the GIL to free the graph, and aborts
 * the process if Python has begun to finalise by then. With no GPU to wait for, a script can end
 * that soon, above all on a busy CI runner. So Python is made to sleep briefly before it exits. */
#include <dlfcn.h>

#include "nulldev/core/device.h"

static const double pause_seconds = 0.1;

/* Runs on Python's main thread, with the GIL: atexit.register(time.sleep, pause_seconds). */
static int register_pause(void *data)
{
    (void)data;
    void *(*import)(const char *) = dlsym(RTLD_DEFAULT, "PyImport_ImportModule");
    void *(*attribute)(void *, const char *) = dlsym(RTLD_DEFAULT, "PyObject_GetAttrString");
    void *(*call)(void *, const char *, const char *, ...) =
        dlsym(RTLD_DEFAULT, "PyObject_CallMethod");
    void (*clear_error)(void) = dlsym(RTLD_DEFAULT, "PyErr_Clear");
    if (!import || !attribute || !call || !clear_error)
        return 0;
    /* The references are kept: these objects live until exit anyway. */
    void *atexit = import("atexit");
    void *time = atexit ? import("time") : NULL;
    void *sleep = time ? attribute(time, "sleep") : NULL;
    if (!sleep || !call(atexit, "register", "Od", sleep, pause_seconds))
        clear_error();
    return 0;
}

void null_pause_before_python_exits(void)
{
    static atomic_bool is_arranged;
    if (is_arranged || atomic_exchange(&is_arranged, true))
        return;
    int (*is_initialized)(void) = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    int (*add_pending_call)(int (*)(void *), void *) = dlsym(RTLD_DEFAULT, "Py_AddPendingCall");
    if (is_initialized && add_pending_call && is_initialized())
        add_pending_call(register_pause, NULL);
}
