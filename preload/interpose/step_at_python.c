/* Hears a Python function return. This is the only part of the recorder that calls into Python,
 * always from a callback that holds the GIL, and only under --step-at.
 *
 * From 3.12 it uses sys.monitoring and switches itself off in every other function. Before that
 * it is the main thread's profile function. */
#include <dlfcn.h>
#include <unistd.h>

#include "core/config.h"
#include "core/recorder.h"
#include "interpose/step_at.h"
#include "scope/steps.h"
#include "stack/python_code.h"
#include "stack/python_frames.h"

enum {
    PROFILE_RETURN = 3,      /* PyTrace_RETURN */
    FAST_CALL = 0x80,        /* METH_FASTCALL */
    MONITOR_RETURN = 1 << 2, /* sys.monitoring.events.PY_RETURN */
    MONITOR_YIELD = 1 << 3,  /* sys.monitoring.events.PY_YIELD */
    FIRST_UNRESERVED_TOOL = 3,
    LAST_UNRESERVED_TOOL = 4,
};

struct method_definition {
    const char *name;
    void *(*function)(void *self, void *const *arguments, ssize_t count);
    int flags;
    const char *documentation;
};

typedef int audit_fn(const char *event, void *arguments, void *data);
typedef int profile_fn(void *data, void *frame, int what, void *argument);

static struct {
    int (*add_audit_hook)(audit_fn *, void *);
    void (*set_profile)(profile_fn *, void *);
    void *(*sys_attribute)(const char *);
    void *(*attribute)(void *, const char *);
    void *(*call_method)(void *, const char *, const char *, ...);
    void *(*new_function)(struct method_definition *, void *, void *);
    void (*retain)(void *);
    void (*release)(void *);
    void (*clear_error)(void);
    void *none;
} api;

static const struct python_layout *layout;
static const char *wanted_name;
static size_t wanted_file_length; /* config.step_at may be FILE.py:NAME */
static void *stop_monitoring;

/* True if `text` is `tail`, or ends with `separator` and then `tail`. */
static bool ends_with_part(const char *text, const char *tail, size_t tail_length, char separator)
{
    size_t length = strlen(text);
    return length >= tail_length && memcmp(text + length - tail_length, tail, tail_length) == 0 &&
           (length == tail_length || text[length - tail_length - 1] == separator);
}

static bool is_wanted(const char *code)
{
    char text[TRACE_MAX_STRING];
    python_code_name(layout, code, text, sizeof text);
    if (!ends_with_part(text, wanted_name, strlen(wanted_name), '.'))
        return false;
    python_code_file(layout, code, text, sizeof text);
    return !wanted_file_length || ends_with_part(text, config.step_at, wanted_file_length, '/');
}

/* An override that calls its base class, or a recursive call, is still one step. */
static void end_step_if_outermost(void)
{
    struct python_stack stack;
    size_t active = 0;
    if (!recorder_enter())
        return;
    python_stack_read(python_runtime(), &stack);
    for (size_t i = 0; i < stack.frame_count; i++)
        active += is_wanted(stack.frames[i].code);
    if (active <= 1)
        steps_named_end(STEP_FROM_PYTHON);
    recorder_leave();
}

static void note_gap(const char *detail)
{
    if (recorder_enter()) {
        recorder_note_gap(GAP_STEP_AT, detail);
        recorder_leave();
    }
}

static void *on_monitored_return(void *self, void *const *arguments, ssize_t count)
{
    (void)self;
    bool wanted = count > 0 && is_wanted(arguments[0]);
    if (wanted)
        end_step_if_outermost();
    void *result = wanted ? api.none : stop_monitoring;
    api.retain(result);
    return result;
}

static int on_profile_event(void *data, void *frame, int what, void *argument)
{
    (void)data;
    if (what != PROFILE_RETURN || !argument) /* no argument: it raised */
        return 0;
    /* In 3.11 a frame object points to the interpreter's frame, after its back link. */
    const char *raw = layout->minor == 10 ? frame : pointer_at(frame, layout->object_size + 8U);
    if (is_wanted(pointer_at(raw, layout->frame_code)))
        end_step_if_outermost();
    return 0;
}

static bool succeeded(void *result)
{
    if (result)
        api.release(result);
    else
        api.clear_error();
    return result != NULL;
}

static bool start_monitoring(void)
{
    static struct method_definition definition = {"stalltrace_step_at", on_monitored_return,
                                                  FAST_CALL, NULL};
    void *monitoring = api.sys_attribute("monitoring");
    void *callback = api.new_function(&definition, NULL, NULL);
    stop_monitoring = monitoring && callback ? api.attribute(monitoring, "DISABLE") : NULL;
    if (!stop_monitoring)
        return succeeded(NULL);
    for (int tool = LAST_UNRESERVED_TOOL; tool >= FIRST_UNRESERVED_TOOL; tool--)
        if (succeeded(api.call_method(monitoring, "use_tool_id", "is", tool, "stalltrace")))
            return succeeded(api.call_method(monitoring, "register_callback", "iiO", tool,
                                             MONITOR_RETURN, callback)) &&
                   succeeded(api.call_method(monitoring, "register_callback", "iiO", tool,
                                             MONITOR_YIELD, callback)) &&
                   succeeded(api.call_method(monitoring, "set_events", "ii", tool,
                                             MONITOR_RETURN | MONITOR_YIELD));
    return false;
}

/* An audit hook is the one callback that can be installed before Python starts. */
static int on_audit_event(const char *event, void *arguments, void *data)
{
    (void)arguments, (void)data;
    static bool starting, profiling;
    if (!starting && strncmp(event, "cpython.run_", strlen("cpython.run_")) == 0) {
        starting = true;
        if (layout->minor < 12) {
            api.set_profile(on_profile_event, NULL);
            profiling = true;
        } else if (!start_monitoring()) {
            note_gap("sys.monitoring has no free tool id");
        }
    } else if (profiling && strcmp(event, "sys.setprofile") == 0 &&
               recorder_thread_id() == (uint32_t)getpid()) {
        note_gap("another profiler replaced the profile function; Python 3.12 avoids this");
    }
    return 0;
}

static bool bind_api(void)
{
    return (api.add_audit_hook = dlsym(RTLD_DEFAULT, "PySys_AddAuditHook")) &&
           (api.set_profile = dlsym(RTLD_DEFAULT, "PyEval_SetProfile")) &&
           (api.sys_attribute = dlsym(RTLD_DEFAULT, "PySys_GetObject")) &&
           (api.attribute = dlsym(RTLD_DEFAULT, "PyObject_GetAttrString")) &&
           (api.call_method = dlsym(RTLD_DEFAULT, "PyObject_CallMethod")) &&
           (api.new_function = dlsym(RTLD_DEFAULT, "PyCFunction_NewEx")) &&
           (api.retain = dlsym(RTLD_DEFAULT, "Py_IncRef")) &&
           (api.release = dlsym(RTLD_DEFAULT, "Py_DecRef")) &&
           (api.clear_error = dlsym(RTLD_DEFAULT, "PyErr_Clear")) &&
           (api.none = dlsym(RTLD_DEFAULT, "_Py_NoneStruct"));
}

void step_at_watch_python(void)
{
    python_runtime_discover();
    if (!python_runtime() || !bind_api())
        return;
    layout = python_runtime()->layout;
    const char *file_end = strstr(config.step_at, ".py:");
    wanted_name = file_end ? file_end + strlen(".py:") : config.step_at;
    wanted_file_length = file_end ? (size_t)(wanted_name - 1 - config.step_at) : 0;
    const char *dot = strrchr(wanted_name, '.');
    if (dot && layout->minor == 10) /* its code objects have no qualified name */
        wanted_name = dot + 1;
    api.add_audit_hook(on_audit_event, NULL);
}
