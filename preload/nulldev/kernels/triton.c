#include "nulldev/kernels/triton.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "nulldev/core/graphs.h"
#include "nulldev/core/marks.h"
#include "nulldev/kernels/modules.h"

/* A copy of all that a launch needs, since a graph may outlive its kernels. */
struct saved_launch {
    struct null_kernel kernel;
    unsigned grid[3];
    void *arguments[]; /* their bytes follow */
};

struct python_error {
    void *type, *value, *traceback;
};

static struct {
    int (*take_gil)(void);
    void (*drop_gil)(int);
    void *(*call)(void *, const char *, ...);
    void (*release)(void *);
    void (*fetch_error)(void **, void **, void **);
    void (*restore_error)(void *, void *, void *);
    int (*call_soon)(int (*)(void *), void *);
} python;

static void find_python(void)
{
    python.take_gil = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    python.drop_gil = dlsym(RTLD_DEFAULT, "PyGILState_Release");
    python.call = dlsym(RTLD_DEFAULT, "PyObject_CallFunction");
    python.release = dlsym(RTLD_DEFAULT, "Py_DecRef");
    python.fetch_error = dlsym(RTLD_DEFAULT, "PyErr_Fetch");
    python.restore_error = dlsym(RTLD_DEFAULT, "PyErr_Restore");
    python.call_soon = dlsym(RTLD_DEFAULT, "Py_AddPendingCall");
}

void null_triton_attach(const void *handle, void *interpreter)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    struct null_kernel *kernel = (struct null_kernel *)null_kernel_of(handle);
    if (kernel && kernel->signature.has_sizes)
        kernel->interpreter = interpreter;
}

static int raise_error(void *data)
{
    struct python_error *error = data;
    python.restore_error(error->type, error->value, error->traceback);
    free(error);
    return -1;
}

/* A kernel's failed assertion, or what a signal's handler raised, cannot pass through CUDA's
 * interface. So the main thread raises it when it next runs Python. */
static void pass_error_on(void)
{
    struct python_error fetched, *error = malloc(sizeof *error);
    python.fetch_error(&fetched.type, &fetched.value, &fetched.traceback);
    if (!error)
        return;
    *error = fetched;
    if (python.call_soon(raise_error, error) != 0)
        free(error);
}

/* The interpreter writes NULL or a better cause over the kernel's own. */
static const char *interpret(const struct saved_launch *launch)
{
    const char *cause = launch->kernel.cause;
    int state = python.take_gil();
    void *result = python.call(launch->kernel.interpreter, "(III)KK", launch->grid[0],
                               launch->grid[1], launch->grid[2],
                               (unsigned long long)launch->arguments, (unsigned long long)&cause);
    if (result)
        python.release(result);
    else
        pass_error_on();
    python.drop_gil(state);
    return cause;
}

static void run(void *data)
{
    const struct saved_launch *launch = data;
    const char *cause = interpret(launch);
    if (!cause)
        return;
    struct null_kernel uncomputed = launch->kernel;
    uncomputed.cause = cause;
    null_launch(&uncomputed, launch->arguments, NULL);
}

static struct saved_launch *save(const struct null_kernel *kernel, const unsigned grid[3],
                                 void *const *arguments)
{
    const struct signature *signature = &kernel->signature;
    size_t size = sizeof(struct saved_launch);
    for (size_t i = 0; i < signature->count; i++)
        size += sizeof(void *) + signature->parameters[i].size;
    struct saved_launch *launch = malloc(size);
    if (!launch)
        return NULL;
    launch->kernel = *kernel;
    memcpy(launch->grid, grid, sizeof launch->grid);
    char *bytes = (char *)&launch->arguments[signature->count];
    for (size_t i = 0; i < signature->count; i++) {
        launch->arguments[i] = memcpy(bytes, arguments[i], signature->parameters[i].size);
        bytes += signature->parameters[i].size;
    }
    return launch;
}

bool null_triton_launch(const struct null_kernel *kernel, const unsigned grid[3],
                        void *const *arguments, const void *stream)
{
    if (!kernel || !kernel->interpreter || !arguments)
        return false;
    bool was_hidden = null_hide_work(true);
    struct saved_launch *launch = save(kernel, grid, arguments);
    bool is_taken = launch != NULL;
    struct null_graph *graph = null_capture_of(stream);
    if (launch && !graph)
        run(launch);
    if (launch && !(graph && null_graph_add(graph, (struct null_node){run, free, launch})))
        free(launch);
    null_hide_work(was_hidden);
    return is_taken;
}
