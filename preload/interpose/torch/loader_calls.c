/* An iterator with workers begins its __init__ by making a queue, which opens a semaphore, and ends
 * it by giving PyTorch's C++ the workers' ids. It holds the GIL in both, whatever the start method.
 * It does not hold it where a batch's range begins and ends. */
#include "interpose/torch/loader_calls.h"

#include <dlfcn.h>
#include <errno.h>

#include "api/torch_symbols.h"
#include "base/config.h"
#include "interpose/torch/bindings.h"
#include "python/python_code.h"
#include "python/python_frames.h"
#include "python/python_values.h"
#include "track/host/host_clock.h"
#include "track/host/loaders.h"
#include "write/recorder.h"

#define WORKERS_BINDING "_set_worker_pids"

enum {
    PYTHON_TAKES_TUPLE = 1, /* METH_VARARGS */
    SEARCHED_FRAMES = 8,
};

typedef void *binding_fn(void *module, void *arguments);
typedef void *sem_open_fn(const char *name, int flags, unsigned mode, unsigned value);

/* The outermost. A dataset may itself read from a DataLoader. */
static THREAD_LOCAL struct {
    const void *range, *iterator;
    bool has_workers;
    struct host_scope scope;
} batch;

static THREAD_LOCAL struct host_scope start;
static binding_fn *set_worker_pids;

/* The innermost call of a DataLoader's method with that name. Its `code` is NULL if there is none.
 */
static struct python_call find_method(const char *name)
{
    const struct python_runtime *python = python_runtime();
    struct python_call calls[SEARCHED_FRAMES];
    size_t count = python_calls_read(python, calls, SEARCHED_FRAMES);
    for (size_t i = 0; i < count; i++)
        if (python_code_name_ends_with(python->layout, calls[i].code, name) &&
            python_code_file_ends_with(python->layout, calls[i].code, "dataloader.py"))
            return calls[i];
    return (struct python_call){0};
}

static void *parameter_of(struct python_call call, size_t index)
{
    const struct python_layout *layout = call.code ? python_runtime()->layout : NULL;
    return layout && index < python_code_local_count(layout, call.code)
               ? python_call_local(layout, call, index)
               : NULL;
}

void loader_calls_drop_failed_start(void)
{
    if (start.is_open)
        host_clock_leave(&start, elapsed_ns());
}

void loader_calls_begin_range(const char *name, const void *range)
{
    if (batch.range || strncmp(name, LOADER_RANGE_PREFIX, strlen(LOADER_RANGE_PREFIX)) != 0)
        return;
    loader_calls_drop_failed_start();
    if (!recorder_enter())
        return;
    batch.range = range;
    batch.has_workers = strstr(name, LOADER_CLASS_WITH_WORKERS) != NULL;
    batch.iterator = parameter_of(find_method("__next__"), 0);
    batch.scope = host_clock_enter(HOST_INPUT, elapsed_ns());
    recorder_leave();
}

void loader_calls_end_range(const void *range)
{
    if (!batch.range || !torch_range_is_in(range, batch.range))
        return;
    batch.range = NULL;
    struct host_span_record span = host_clock_leave(&batch.scope, elapsed_ns());
    if (recorder_enter()) {
        loaders_add_batch(batch.iterator, batch.has_workers, span);
        recorder_leave();
    }
}

static void begin_start(void)
{
    if (start.is_open || batch.range || !set_worker_pids || !host_clock_counts_thread() ||
        !recorder_enter())
        return;
    if (find_method("__init__").code)
        start = host_clock_enter(HOST_INPUT, elapsed_ns());
    recorder_leave();
}

EXPORT sem_open_fn open_semaphore __asm__("sem_open");

/* The last two arguments are optional. They are in registers, so passing them on is harmless. */
void *open_semaphore(const char *name, int flags, unsigned mode, unsigned value)
{
    static sem_open_fn *_Atomic next;
    if (!next)
        next = dlsym(RTLD_NEXT, "sem_open");
    if (!next) {
        errno = ENOSYS;
        return NULL;
    }
    begin_start();
    return next(name, flags, mode, value);
}

static bool is_true(void *value)
{
    return value && (strcmp(python_type_name(value), "bool") == 0 ? py.as_long(value) > 0
                                                                  : python_number(value) > 0);
}

/* An object has only one plain weak reference. So the reference identifies a loader where its
 * address would not, since a new loader may get the address of one that was freed. */
static bool was_started_before(void *loader)
{
    static void *references[LOADERS_KEPT];
    static size_t count;
    void *reference = loader ? py.weak_reference(loader, NULL) : NULL;
    py.clear_error();
    for (size_t i = 0; reference && i < LOADERS_KEPT; i++) {
        if (references[i] == reference) {
            py.release(reference);
            return true;
        }
    }
    size_t slot = __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED) % LOADERS_KEPT;
    py.release(__atomic_exchange_n(&references[slot], reference, __ATOMIC_RELAXED));
    return false;
}

/* `ids` is the tuple of the workers' process ids. */
static void end_start(void *ids, struct host_span_record span)
{
    struct python_call call = find_method("__init__");
    void *iterator = python_through_cell(parameter_of(call, 0));
    if (!iterator)
        return;
    void *loader = python_through_cell(parameter_of(call, 1));
    void *dataset = python_field(iterator, "_dataset");
    struct loader_record facts = {
        .flags = (is_true(python_field(iterator, "_persistent_workers")) ? LOADER_PERSISTENT : 0) |
                 (was_started_before(loader) ? LOADER_RESTARTED : 0),
        .workers = (uint32_t)python_tuple_length(ids)};
    loaders_add_start(iterator, facts, dataset ? python_type_name(dataset) : "", span);
}

static void *on_set_worker_pids(void *module, void *arguments)
{
    void *result = set_worker_pids(module, arguments);
    struct host_span_record span = host_clock_leave(&start, elapsed_ns());
    if (!result || !recorder_enter())
        return result;
    if (python_api_bind() && python_tuple_length(arguments) == 2)
        end_start(py.tuple_item(arguments, 1), span);
    recorder_leave();
    return result;
}

void loader_calls_watch_bindings(struct python_method *methods)
{
    struct python_method watcher = {WORKERS_BINDING, (void *)on_set_worker_pids,
                                    .flags = PYTHON_TAKES_TUPLE};
    bindings_replace(methods, watcher, (void **)&set_worker_pids);
}

/* A worker is forked in the middle of a start. */
void loader_calls_reset_after_fork(void)
{
    batch.range = NULL;
    start.is_open = batch.scope.is_open = false;
}
