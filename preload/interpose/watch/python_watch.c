/* From 3.12 this uses sys.monitoring, and switches itself off in every function that is not named.
 * Before that it is each thread's profile function. */
#include "interpose/watch/python_watch.h"

#include <unistd.h>

#include "base/config.h"
#include "interpose/watch/step_at.h"
#include "python/python_api.h"
#include "python/python_code.h"
#include "python/python_frames.h"
#include "track/host/counted_calls.h"
#include "write/recorder.h"

enum {
    FAST_CALL = 0x80, /* METH_FASTCALL */
    /* sys.monitoring.events.PY_START, PY_RETURN and PY_YIELD */
    MONITOR_START = 1 << 0,
    MONITOR_RETURN = 1 << 2,
    MONITOR_YIELD = 1 << 3,
    FIRST_UNRESERVED_TOOL = 3,
    LAST_UNRESERVED_TOOL = 4,
};

static struct python_name step_function; /* --step-at */
static void *stop_monitoring;
static bool is_profiling, is_setting_profile; /* under the GIL */

static void note_gap(bool affects_steps, const char *detail)
{
    if (!recorder_enter())
        return;
    if (config.step_at[0] && affects_steps)
        recorder_note_gap(GAP_STEP_AT, detail);
    if (config.counted_count > 0)
        recorder_note_gap(GAP_COUNTED_CALLS, detail);
    recorder_leave();
}

static void *continue_or_disable(bool is_wanted)
{
    void *result = is_wanted ? py.none : stop_monitoring;
    py.retain(result);
    return result;
}

static void *on_monitored_start(void *self, void *const *arguments, ssize_t count)
{
    (void)self;
    return continue_or_disable(count > 0 && counted_calls_add(arguments[0]));
}

static void *on_monitored_return(void *self, void *const *arguments, ssize_t count)
{
    (void)self;
    return continue_or_disable(count > 0 && step_at_python_return(&step_function, arguments[0]));
}

static bool succeeded(void *result)
{
    if (result)
        py.release(result);
    else
        py.clear_error();
    return result != NULL;
}

static bool register_callback(void *monitoring, int tool, int event, struct python_method *method)
{
    void *callback = py.new_function(method, NULL, NULL);
    return succeeded(
        callback ? py.call_method(monitoring, "register_callback", "iiN", tool, event, callback)
                 : NULL);
}

static bool start_monitoring(void)
{
    static struct python_method start = {"stalltrace_count", on_monitored_start, FAST_CALL, NULL};
    static struct python_method end = {"stalltrace_step_at", on_monitored_return, FAST_CALL, NULL};
    static void *_Atomic disable;
    int events = (config.counted_count > 0 ? MONITOR_START : 0) |
                 (config.step_at[0] ? MONITOR_RETURN | MONITOR_YIELD : 0);
    void *monitoring = py.sys_attribute("monitoring");
    if (monitoring && python_string(&disable, "DISABLE"))
        stop_monitoring = py.attribute(monitoring, disable);
    if (!stop_monitoring)
        return succeeded(NULL);
    for (int tool = LAST_UNRESERVED_TOOL; tool >= FIRST_UNRESERVED_TOOL; tool--)
        if (succeeded(py.call_method(monitoring, "use_tool_id", "is", tool, "stalltrace")))
            return register_callback(monitoring, tool, MONITOR_START, &start) &&
                   register_callback(monitoring, tool, MONITOR_RETURN, &end) &&
                   register_callback(monitoring, tool, MONITOR_YIELD, &end) &&
                   succeeded(py.call_method(monitoring, "set_events", "ii", tool, events));
    return false;
}

static python_trace_fn on_profile_event;

/* A native thread builds its state without the GIL. The state is only touched once its cframe is
 * set, which is done late. */
static bool lacks_profile_function(const char *thread)
{
    return thread && !pointer_at(thread, py.layout->thread_trace - sizeof(void *)) &&
           pointer_at(thread, py.layout->thread_cframe);
}

static void set_profile_function(char *thread)
{
    if (!lacks_profile_function(thread))
        return;
    is_setting_profile = true;
    if (py.set_profile(thread, on_profile_event, NULL) != 0)
        py.clear_error();
    is_setting_profile = false;
}

/* The call that starts a thread creates its state, at the head of the list. So there are new
 * threads only if the first one is new. */
static void watch_new_threads(void)
{
    char *thread = py.first_thread(py.interpreter());
    if (!lacks_profile_function(thread))
        return;
    for (; thread; thread = py.next_thread(thread))
        set_profile_function(thread);
}

static int on_profile_event(void *data, void *object, int event, void *argument)
{
    (void)data;
    struct python_frame frame = python_frame_of(py.layout, object);
    if (event == PYTHON_CALL && config.counted_count > 0 &&
        python_frame_is_starting(py.layout, frame))
        counted_calls_add(frame.code);
    else if (event == PYTHON_RETURN && argument) /* no argument: it raised */
        step_at_python_return(&step_function, frame.code);
    else if (event == PYTHON_C_RETURN)
        watch_new_threads();
    return 0;
}

static void start_watching(void)
{
    step_function = python_name_parse(py.layout, config.step_at);
    counted_calls_begin(py.layout);
    is_profiling = py.layout->minor < 12;
    if (is_profiling && !lacks_profile_function(py.thread()))
        note_gap(true, "another profiler holds the profile function; Python 3.12 avoids this");
    if (is_profiling)
        set_profile_function(py.thread());
    else if (!start_monitoring())
        note_gap(true, "sys.monitoring has no free tool id");
}

/* An audit hook is the one callback that can be installed before Python starts. */
static int on_audit_event(const char *event, void *arguments, void *data)
{
    (void)arguments, (void)data;
    static bool has_started;
    if (!has_started && strncmp(event, "cpython.run_", strlen("cpython.run_")) == 0) {
        has_started = true;
        start_watching();
    } else if (is_profiling && !is_setting_profile && strcmp(event, "sys.setprofile") == 0) {
        note_gap(recorder_thread_id() == (uint32_t)getpid(),
                 "another profiler replaced the profile function; Python 3.12 avoids this");
    }
    return 0;
}

void python_watch_this_thread(void)
{
    if (is_profiling)
        set_profile_function(py.thread());
}

void python_watch_install(void)
{
    if (python_api_bind())
        py.add_audit_hook(on_audit_event, NULL);
}
