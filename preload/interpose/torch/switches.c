#include "interpose/torch/switches.h"

#include <string.h>

#include "api/torch_settings.h"
#include "base/compiler.h"
#include "interpose/torch/bindings.h"
#include "interpose/torch/loader_calls.h"
#include "loader/forward.h"
#include "python/python_api.h"
#include "track/events/settings.h"
#include "write/recorder.h"

// clang-format off
#define IN_TORCH(mangled) {.symbol = (mangled), .library = TORCH_CPU_LIBRARY}

static struct forward getters[SETTING_COUNT] = {
#define GETTER(name, setter, getter) [SETTING_##name] = IN_TORCH(getter),
    TORCH_SWITCHES(GETTER)
#undef GETTER
};
// clang-format on

static struct forward get_context = IN_TORCH(TORCH_GLOBAL_CONTEXT);
static struct forward get_precision = IN_TORCH(TORCH_FLOAT32_PRECISION);
static struct forward get_autocast = IN_TORCH(TORCH_AUTOCAST_ENABLED);
static struct forward get_autocast_type = IN_TORCH(TORCH_AUTOCAST_TYPE);
static struct forward anomaly_flag = IN_TORCH(TORCH_ANOMALY_FLAG);

/* Each of these readers gives NULL with a PyTorch that lacks its getter. */
static const char *tf32_value(const void *context, int operation)
{
    int (*precision)(const void *, int, int) = forward_optional(&get_precision);
    if (!precision)
        return NULL;
    return switch_value(precision(context, TORCH_BACKEND_CUDA, operation) == TORCH_PRECISION_TF32);
}

static const char *autocast_value(void)
{
    bool (*is_enabled)(int8_t) = forward_optional(&get_autocast);
    int8_t (*type)(int8_t) = forward_optional(&get_autocast_type);
    if (!is_enabled || !type)
        return NULL;
    if (!is_enabled(TORCH_DEVICE_CUDA))
        return SETTING_OFF;
    switch (type(TORCH_DEVICE_CUDA)) {
    case TORCH_TYPE_FLOAT16:
        return "float16";
    case TORCH_TYPE_BFLOAT16:
        return "bfloat16";
    case TORCH_TYPE_FLOAT32:
        return "float32";
    default:
        return SETTING_ON;
    }
}

static const char *anomaly_value(void)
{
    const bool *is_on = forward_optional(&anomaly_flag);
    return is_on ? switch_value(*is_on) : NULL;
}

static const char *value_of(enum setting_name name)
{
    if (name == SETTING_AUTOCAST)
        return autocast_value();
    if (name == SETTING_ANOMALY_MODE)
        return anomaly_value();
    const void *(*context)(void) = forward_optional(&get_context);
    if (!context)
        return NULL;
    if (name == SETTING_MATMUL_TF32 || name == SETTING_CUDNN_TF32)
        return tf32_value(context(), name == SETTING_MATMUL_TF32 ? TORCH_OP_MATMUL : TORCH_OP_CONV);
    bool (*is_on)(const void *) = getters[name].symbol ? forward_optional(&getters[name]) : NULL;
    return is_on ? switch_value(is_on(context())) : NULL;
}

static void note_value(enum setting_name name)
{
    const char *value = value_of(name);
    if (value)
        settings_note(name, value);
}

static void note_defaults_once(void)
{
    static atomic_bool are_noted;
    if (are_noted || atomic_exchange(&are_noted, true))
        return;
    for (enum setting_name name = 0; name < SETTING_COUNT; name++)
        note_value(name);
}

void switches_look(void)
{
    note_defaults_once();
    note_value(SETTING_ANOMALY_MODE);
}

static void before_setter(void)
{
    if (recorder_enter()) {
        note_defaults_once();
        recorder_leave();
    }
}

static void after_setter(enum setting_name name)
{
    if (!recorder_enter())
        return;
    const char *value = value_of(name);
    if (value)
        settings_set(name, value);
    recorder_leave();
}

/* No setter has more than four arguments, all in registers, so one signature passes any on. */
typedef void setter_fn(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

// clang-format off
#define DEFINE_SETTER_IF(is_heard, function, mangled, afterwards) \
    EXPORT setter_fn function __asm__(mangled); \
    void function(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) \
    { \
        static struct forward forward = IN_TORCH(mangled); \
        setter_fn *real = forward_required(&forward); \
        if (!(is_heard)) { \
            real(a, b, c, d); \
            return; \
        } \
        before_setter(); \
        real(a, b, c, d); \
        afterwards; \
    }
#define DEFINE_SETTER(function, mangled, afterwards) DEFINE_SETTER_IF(true, function, mangled, afterwards)
#define DEFINE_SWITCH(name, setter, getter) DEFINE_SETTER(set_##name, setter, after_setter(SETTING_##name))
// clang-format on

/* A precision may be set for all backends or all operations at once. */
static void after_precision(void)
{
    after_setter(SETTING_MATMUL_TF32);
    after_setter(SETTING_CUDNN_TF32);
}

/* Autocast is set for each thread, so a loader's thread that sets the CPU's must not be heard. And
 * autograd sets it for every type of device, twice for each node. */
static bool is_cuda(uintptr_t device)
{
    return (int8_t)device == TORCH_DEVICE_CUDA;
}

TORCH_SWITCHES(DEFINE_SWITCH)
DEFINE_SETTER(set_precision, TORCH_SET_FLOAT32_PRECISION, after_precision())
DEFINE_SETTER(set_matmul_precision, TORCH_SET_MATMUL_PRECISION, after_precision())
DEFINE_SETTER(set_cublas_tf32, TORCH_SET_CUBLAS_TF32, after_precision())
DEFINE_SETTER(set_cudnn_tf32, TORCH_SET_CUDNN_TF32, after_precision())
DEFINE_SETTER_IF(is_cuda(a), set_autocast, TORCH_SET_AUTOCAST_ENABLED,
                 after_setter(SETTING_AUTOCAST))
DEFINE_SETTER_IF(is_cuda(a), set_autocast_type, TORCH_SET_AUTOCAST_TYPE,
                 after_setter(SETTING_AUTOCAST))

typedef void *python_setter_fn(void *module, void *arguments, void *keywords);
typedef void add_methods_fn(void *all, struct python_method *methods);

static python_setter_fn *set_anomaly_mode;

static void *on_set_anomaly_mode(void *module, void *arguments, void *keywords)
{
    before_setter();
    void *result = set_anomaly_mode(module, arguments, keywords);
    after_setter(SETTING_ANOMALY_MODE);
    return result;
}

/* Anomaly mode's setter is inlined into its Python binding, so the binding's entry in the table is
 * replaced, just before `import torch` copies that table. */
static void watch_anomaly_mode(struct python_method *methods)
{
    struct python_method watcher = {TORCH_ANOMALY_BINDING, (void *)on_set_anomaly_mode,
                                    .flags = PYTHON_TAKES_TUPLE_AND_KEYWORDS};
    bindings_replace(methods, watcher, (void **)&set_anomaly_mode);
}

EXPORT add_methods_fn add_methods __asm__(TORCH_ADD_METHODS);

void add_methods(void *all, struct python_method *methods)
{
    static struct forward forward = {.symbol = TORCH_ADD_METHODS, .library = TORCH_PYTHON_LIBRARY};
    if (recorder_enter()) {
        watch_anomaly_mode(methods);
        loader_calls_watch_bindings(methods);
        recorder_leave();
    }
    ((add_methods_fn *)forward_required(&forward))(all, methods);
}
