/* Starts the Python package stalltrace_values, which installs the dispatcher hook, at the moment
 * when PyTorch starts CUDA. So nothing is put on Python's path, and a process that only imports
 * PyTorch pays nothing. With zeros, the package only prepares for compiling. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/torch_symbols.h"
#include "format/launch.h"
#include "nulldev/core/device.h"
#include "nulldev/core/marks.h"

enum {
    PY_FILE_INPUT = 257
};

static const char bootstrap[] =
    "import importlib.machinery, importlib.util, os, sys\n"
    "folder = os.path.dirname(os.path.abspath(os.fsdecode(library)))\n"
    "spec = importlib.machinery.PathFinder.find_spec('stalltrace_values', [folder])\n"
    "sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)\n"
    "spec.loader.exec_module(package)\n"
    "package.start(values)\n";

typedef const void *cuda_generator_fn(int8_t device);

cuda_generator_fn cuda_generator __asm__(TORCH_CUDA_GENERATOR);

/* The package answers with one of these two. */
void null_values_began(enum null_values values);
void null_values_failed(const char *reason);

void null_values_began(enum null_values values)
{
    stalltrace_null_status.values = values;
}

void null_values_failed(const char *reason)
{
    stalltrace_null_status.why_zeros = null_cause("%s", reason);
    fprintf(stderr,
            "stalltrace: the null device's values are zeros: %s. This run cannot pass a check: "
            "put that right, or choose zeros with --values zeros\n",
            reason);
}

static enum null_values wanted_values(void)
{
    const char *name = getenv(VARIABLE_VALUES);
    enum null_values values = null_values_named(name);
    if (values == VALUES_COUNT)
        fprintf(stderr, "stalltrace: ignoring %s=%s: it is " NULL_VALUES_CHOICES "\n",
                VARIABLE_VALUES, name);
    return values == VALUES_COUNT ? VALUES_TRUE : values;
}

static void run_bootstrap(enum null_values values)
{
    void *(*build)(const char *, ...) = dlsym(RTLD_DEFAULT, "Py_BuildValue");
    void *(*run)(const char *, int, void *, void *, void *) =
        dlsym(RTLD_DEFAULT, "PyRun_StringFlags");
    void (*clear_error)(void) = dlsym(RTLD_DEFAULT, "PyErr_Clear");
    Dl_info self;
    if (!build || !run || !clear_error || !dladdr(bootstrap, &self))
        return;
    void *names = build("{sysi}", "library", self.dli_fname, "values", (int)values);
    if (!names || !run(bootstrap, PY_FILE_INPUT, names, names, NULL))
        clear_error();
}

static void start_values(void)
{
    if (stalltrace_null_status.values_were_started)
        return;
    int (*is_initialized)(void) = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    int (*holds_gil)(void) = dlsym(RTLD_DEFAULT, "PyGILState_Check");
    if (!is_initialized || !holds_gil || !is_initialized() || !holds_gil() ||
        atomic_exchange(&stalltrace_null_status.values_were_started, true))
        return;
    enum null_values values = wanted_values();
    bool was_hidden = null_hide_work(true);
    run_bootstrap(values);
    if (values != VALUES_ZEROS && !null_tracks_values() && !stalltrace_null_status.why_zeros)
        null_values_failed("the package stalltrace_values, beside the null device, did not load");
    null_hide_work(was_hidden);
}

const void *cuda_generator(int8_t device)
{
    static cuda_generator_fn *_Atomic original;
    if (!original)
        original = null_find_original(TORCH_CUDA_LIBRARY, TORCH_CUDA_GENERATOR);
    const void *generator = original(device);
    start_values();
    return generator;
}
