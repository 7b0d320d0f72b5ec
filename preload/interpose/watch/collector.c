#include "interpose/watch/collector.h"

#include "base/config.h"
#include "python/python_api.h"
#include "track/host/gil_waits.h"
#include "track/host/host_clock.h"
#include "write/recorder.h"

enum {
    FAST_CALL = 0x80,               /* METH_FASTCALL */
    FAST_CALL_WITH_KEYWORDS = 0x82, /* and METH_KEYWORDS */
    OLDEST_GENERATION = 2,
    /* From this version, an automatic collection takes the old objects a part at a time. */
    FIRST_INCREMENTAL_MINOR = 14,
};

typedef void *collect_fn(void *module, void *const *arguments, ssize_t count, void *keywords);

static collect_fn *real_collect;
static THREAD_LOCAL bool is_called;
static THREAD_LOCAL struct host_scope scope;

static void *on_collect(void *module, void *const *arguments, ssize_t count, void *keywords)
{
    is_called = true;
    void *result = real_collect(module, arguments, count, keywords);
    is_called = false;
    return result;
}

static long generation_of(void *info)
{
    static void *_Atomic key;
    void *number = python_is_exactly(info, py.dict_type) && python_string(&key, "generation")
                       ? py.dict_item(info, key)
                       : NULL;
    return python_is_exactly(number, py.integer_type) ? py.as_long(number) : 0;
}

static bool takes_old_objects(long generation)
{
    return generation >= OLDEST_GENERATION - (py.layout->minor >= FIRST_INCREMENTAL_MINOR);
}

/* The null device's own Python is hidden, and so are the collections that it sets off. */
static void start_collection(long generation)
{
    if (recorder_is_entered)
        return;
    if (host_clock_counts_thread())
        scope = host_clock_enter(HOST_GC, elapsed_ns());
    else if (takes_old_objects(generation))
        gil_waits_note_collection(true);
}

static void stop_collection(long generation)
{
    gil_waits_note_collection(false);
    if (!scope.is_open)
        return;
    bool is_compilers = scope.outer == HOST_COMPILE;
    struct host_span_record span = host_clock_leave(&scope, elapsed_ns());
    span.cause = SPAN_COLLECTION;
    span.flags |= is_called && generation == OLDEST_GENERATION ? SPAN_ASKED_FOR : 0;
    bool is_long = takes_old_objects(generation) && span.duration_ns >= TRACE_SHORTEST_SPAN_NS;
    if ((is_long || span.flags & SPAN_ASKED_FOR) && !is_compilers && recorder_enter()) {
        host_clock_write_span(span, is_called ? "gc.collect" : "automatic collection");
        recorder_leave();
    }
}

static void *on_collection(void *self, void *const *arguments, ssize_t count)
{
    (void)self;
    bool is_valid = count == 2 && python_is_exactly(arguments[0], py.string_type);
    const char *phase = is_valid ? py.utf8(arguments[0]) : "";
    if (phase && strcmp(phase, "start") == 0)
        start_collection(generation_of(arguments[1]));
    else if (phase && strcmp(phase, "stop") == 0)
        stop_collection(generation_of(arguments[1]));
    py.retain(py.none);
    return phase ? py.none : NULL;
}

/* A callback is not told who asked. So gc.collect is given a copy of its definition, in which only
 * the C function differs. */
static void watch_calls(void *function)
{
    static struct python_method copy;
    if (!function || strcmp(python_type_name(function), "builtin_function_or_method") != 0)
        return;
    struct python_method **definition = (void *)((char *)function + py.layout->object_size);
    if ((*definition)->flags != FAST_CALL_WITH_KEYWORDS)
        return;
    copy = **definition;
    memcpy((void *)&real_collect, (void *)&copy.function, sizeof real_collect);
    memcpy((void *)&copy.function, (void *)&(collect_fn *){on_collect}, sizeof copy.function);
    *definition = &copy;
}

void collector_watch(void)
{
    static struct python_method method = {"stalltrace_gc", on_collection, FAST_CALL, NULL};
    static void *_Atomic callbacks_name, *_Atomic collect_name;
    static atomic_bool is_watching;
    void *module = is_watching ? NULL : py.dict_named_item(py.modules(), "gc");
    if (!module || atomic_exchange(&is_watching, true))
        return;
    void *callbacks = python_own_attribute(module, python_string(&callbacks_name, "callbacks"));
    if (!python_is_exactly(callbacks, py.list_type))
        return;
    void *callback = py.new_function(&method, NULL, NULL);
    if (!callback || py.list_append(callbacks, callback) != 0)
        py.clear_error();
    py.release(callback);
    watch_calls(python_own_attribute(module, python_string(&collect_name, "collect")));
}
