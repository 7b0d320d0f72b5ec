/* Finds the operation in the frames between the location and the CUDA call. */
#include "classify/operation.h"

#include <string.h>

#include "classify/overrides.h"

/* Python bindings whose C++ name is not what the user wrote. */
static const struct {
    const char *binding;
    const char *python;
} spellings[] = {
    {"getitem", "__getitem__"},    {"setitem", "__setitem__"},    {"bool_scalar", "__bool__"},
    {"is_nonzero", "__bool__"},    {"float_scalar", "__float__"}, {"integral_scalar", "__int__"},
    {"index_scalar", "__index__"},
};

/* Python 3.10 has no qualified names. These are the ones that decide what an operation is. */
static const struct {
    const char *file;
    const char *qualified;
} qualified_names[] = {
    {"torch/amp/grad_scaler.py", "GradScaler.step"},
    {"torch/amp/grad_scaler.py", "GradScaler.get_scale"},
    {"torch/_tensor.py", "Tensor.__format__"},
    {"torch/_tensor.py", "Tensor.__repr__"},
    {"torch/_tensor.py", "<locals>.wrapped"},
    {"torch/autograd/function.py", "Function.apply"},
    {"torch/distributed/c10d_logger.py", "<locals>.wrapper"},
    {"torch/utils/_contextlib.py", "<locals>.decorate_context"},
    {"torch/_compile.py", "<locals>.inner"},
    {"torch/_dynamo/eval_frame.py", "<locals>._fn"},
    {"deepspeed/utils/nvtx.py", "<locals>.wrapped_fn"},
    {"deepspeed/comm/comm.py", "<locals>.log_wrapper"},
    {"typing_extensions.py", "<locals>.wrapper"},
};

static const char *qualified_name(const struct frame *frame)
{
    for (size_t i = 0; i < G_N_ELEMENTS(qualified_names); i++)
        if (strcmp(frame->function, strrchr(qualified_names[i].qualified, '.') + 1) == 0 &&
            g_str_has_suffix(frame->file, qualified_names[i].file))
            return qualified_names[i].qualified;
    return frame->function;
}

/* The identifier that follows `prefix` at the start of `name`, interned; else NULL. */
static const char *word_after(const char *name, const char *prefix)
{
    if (!g_str_has_prefix(name, prefix))
        return NULL;
    name += strlen(prefix);
    g_autofree char *word =
        g_strndup(name, strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"));
    return word[0] ? g_intern_string(word) : NULL;
}

/* Operators whose name is not what the user wrote. */
static const char *operator_name(const char *function)
{
    static const char *const operators[][2] = {
        {"aten::is_nonzero", "__bool__"},
        {"aten::index", "__getitem__"},
        {"aten::index_put_", "__setitem__"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++)
        if (strcmp(function, operators[i][0]) == 0)
            return operators[i][1];
    const char *aten = word_after(function, "aten::");
    return aten ? aten : function;
}

const char *operation_of_binding(const char *function)
{
    const char *name = word_after(function, "torch::autograd::THPVariable_");
    for (size_t i = 0; name && i < G_N_ELEMENTS(spellings); i++)
        if (strcmp(name, spellings[i].binding) == 0)
            return g_intern_string(spellings[i].python);
    return name;
}

/* "Event.synchronize" for a method, "torch.cuda.synchronize" for a function. */
static const char *wrapper_name(const struct frame *frame)
{
    const char *function = qualified_name(frame);
    if (strchr(function, '.') || frame->file[0] == '/')
        return g_intern_string(function);
    g_autoptr(GString) name = g_string_new(frame->file);
    g_string_replace(name, "/__init__.py", "", 0);
    g_string_replace(name, ".py", "", 0);
    g_strdelimit(name->str, "/", '.');
    return g_intern_string(g_string_append(g_string_append_c(name, '.'), frame->function)->str);
}

/* Functions that every call of a module, an autograd Function or a handler passes through. They do
 * not name an operation. */
static gboolean is_call_protocol(const char *function)
{
    return g_str_has_suffix(function, "_call_impl") || strcmp(function, "Function.apply") == 0 ||
           strcmp(function, "handle_torch_function") == 0;
}

/* Possible names of the operation. Each is from the outermost frame of its kind, except
 * `inner_aten`. */
struct candidates {
    const char *node, *wrapper, *binding, *aten, *inner_aten, *other;
    gboolean has_handler;
};

static void consider_operator(struct candidates *names, const char *function)
{
    if (g_str_has_prefix(function, OPERATOR_NODE)) {
        const char *last = strrchr(function, ':');
        names->node = last[1] == ' ' ? last + 2 : last + 1;
        return;
    }
    /* Other operators, such as a compiled region, say less than the ATen operator inside them. */
    if (g_str_has_prefix(function, "aten::"))
        names->aten = operator_name(function);
    else
        names->other = operator_name(function);
    if (!names->inner_aten)
        names->inner_aten = word_after(function, "aten::");
}

static void consider(struct candidates *names, const struct frame *frame)
{
    const char *function = frame->function, *found;
    if (override_is_handler(frame)) {
        names->wrapper = NULL; /* the handler called it, and the user did not */
        names->has_handler = TRUE;
    } else if (frame->kind == FRAME_PYTHON) {
        function = qualified_name(frame);
        /* A decorator's inner function must not replace the public name inside it. */
        gboolean skips_decorators = names->wrapper || names->has_handler;
        if (!is_call_protocol(function) && !(skips_decorators && strstr(function, "<locals>")))
            names->wrapper = wrapper_name(frame);
    } else if (frame_is_from(frame, LIBRARY_OPERATOR)) {
        consider_operator(names, function);
    } else if (frame_is_from(frame, LIBRARY_BUILTIN)) {
        if (function[0] && !strchr(function, ' '))
            names->binding = function;
    } else if ((found = operation_of_binding(function))) {
        names->binding = found;
    } else if ((found = word_after(function, "at::_ops::"))) {
        if (!names->inner_aten)
            names->inner_aten = found;
        names->aten = found;
    } else if ((found = word_after(function, "torch::autograd::generated::"))) {
        names->node = found;
    }
}

void operation_identify(Classifier *classifier, struct origin *origin)
{
    struct candidates names = {0};
    const struct stack *at = origin->stack;
    gboolean is_compiled = FALSE;
    origin->call = "";
    for (; at && at->frame != origin->location; at = at->caller) {
        /* Generated code calls operators itself, and the Python outside it only calls the region.
         */
        if (classifier_match(classifier, at->frame, TRAIT_COMPILED)) {
            is_compiled = TRUE;
            names.wrapper = NULL;
        } else if (at->frame->kind == FRAME_CALL) {
            origin->call = at->frame->function;
        } else if (!is_compiled || at->frame->kind != FRAME_PYTHON) {
            consider(&names, at->frame);
        }
    }
    if (at && at->frame == origin->location && frame_is_from(at->frame, LIBRARY_OPERATOR))
        consider(&names, at->frame);
    const char *by_preference[] = {names.node, names.wrapper, names.binding,
                                   names.aten, names.other,   origin->call};
    size_t best = 0;
    while (!by_preference[best])
        best++;
    origin->operation = g_intern_string(by_preference[best]);
    origin->aten_operation = names.inner_aten ? names.inner_aten : "";
}
