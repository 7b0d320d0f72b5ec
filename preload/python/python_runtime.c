#include "python/python_runtime.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "write/recorder.h"

static struct python_runtime found;
static atomic_bool claimed, ready, is_unknown;

static bool read_version(unsigned *major, unsigned *minor)
{
    const unsigned long *number = dlsym(RTLD_DEFAULT, "Py_Version"); /* from 3.11 */
    const char *(*get_text)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    if (number) {
        *major = (*number >> 24) & 0xff;
        *minor = (*number >> 16) & 0xff;
    } else if (get_text) {
        char *dot;
        *major = (unsigned)strtoul(get_text(), &dot, 10);
        *minor = *dot ? (unsigned)strtoul(dot + 1, NULL, 10) : 0;
    }
    return number || get_text;
}

static void bind_interpreter(unsigned major, unsigned minor)
{
    bool free_threaded = dlsym(RTLD_DEFAULT, "_Py_DecRefShared");
    /* Builds with Py_TRACE_REFS have a longer object header. */
    bool traces_references = dlsym(RTLD_DEFAULT, "PyModule_Create2TraceRefs");
    struct python_runtime python = {
        .layout = traces_references ? NULL : python_layout_for(major, minor, free_threaded),
        .code_type = dlsym(RTLD_DEFAULT, "PyCode_Type"),
        .is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized"),
        .this_thread_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState"),
    };
    python.interpreter = module_range((uintptr_t)python.this_thread_state);
    if (atomic_exchange(&claimed, true))
        return;
    if (python.layout && python.code_type && python.is_initialized && python.this_thread_state) {
        found = python;
        ready = true;
        return;
    }
    is_unknown = true;
    char version[32];
    snprintf(version, sizeof version, "%u.%u%s", major, minor, free_threaded ? "t" : "");
    recorder_note_gap(GAP_UNKNOWN_PYTHON, version);
}

void python_runtime_discover(void)
{
    unsigned major, minor;
    if (claimed)
        return;
    if (read_version(&major, &minor))
        bind_interpreter(major, minor);
}

const struct python_runtime *python_runtime(void)
{
    return ready ? &found : NULL;
}

bool python_runtime_is_unknown(void)
{
    return is_unknown;
}
