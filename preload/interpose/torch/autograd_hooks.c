/* DDP's hooks are interposed by name. The other classes that run hooks are hidden, so their virtual
 * tables are patched, which also tells us the kind of hook.
 *
 * One such object may hold several Python hooks, and calls each with PyObject_CallObject. That is
 * patched and not interposed, because an executable with Python built in comes before any preloaded
 * library. */
#include "interpose/torch/autograd_hooks.h"

#include <dlfcn.h>
#include <stdio.h>

#include "api/torch_symbols.h"
#include "interpose/libc/host_allocator.h"
#include "interpose/piles/sources.h"
#include "interpose/watch/python_watch.h"
#include "loader/fork_guard.h"
#include "loader/forward.h"
#include "loader/patch.h"
#include "python/python_api.h"
#include "track/coverage.h"
#include "track/hooks/hooks.h"
#include "track/host/host_allocs.h"
#include "write/recorder.h"

#define PRE_HOOK "_ZTIN5torch8autograd15FunctionPreHookE"
#define POST_HOOK "_ZTIN5torch8autograd16FunctionPostHookE"
#define ACCUMULATE_HOOK "_ZTIN5torch8autograd22PostAccumulateGradHookE"
#define CALL_OBJECT "PyObject_CallObject"

/* Every call operator takes at most four pointers, its result's among them. */
typedef void *operator_fn(void *, void *, void *, void *);
typedef void *call_object_fn(void *callable, void *arguments);

// clang-format off
/* (a name of ours, kind, library, base class, mangled name, name in the report, purpose) */
#define HOOK_CLASSES(F) \
    F(python_tensor, HOOK_TENSOR, TORCH_PYTHON_LIBRARY, PRE_HOOK, "N5torch8autograd23PyFunctionTensorPreHookE", NULL, "tensor hooks") \
    F(python_pre, HOOK_NODE_PRE, TORCH_PYTHON_LIBRARY, PRE_HOOK, "N5torch8autograd17PyFunctionPreHookE", NULL, "node pre-hooks") \
    F(python_post, HOOK_NODE_POST, TORCH_PYTHON_LIBRARY, POST_HOOK, "N5torch8autograd18PyFunctionPostHookE", NULL, "node and module hooks") \
    F(python_accumulate, HOOK_POST_ACCUMULATE, TORCH_PYTHON_LIBRARY, ACCUMULATE_HOOK, "N5torch8autograd32PyFunctionTensorPostAccGradHooksE", NULL, "post-accumulate hooks") \
    F(native_tensor, HOOK_TENSOR, TORCH_CPU_LIBRARY, PRE_HOOK, "N5torch8autograd24CppFunctionTensorPreHookE", "torch::autograd::CppFunctionTensorPreHook", "C++ tensor hooks") \
    F(native_single, HOOK_TENSOR, TORCH_CPU_LIBRARY, PRE_HOOK, "N5torch8autograd30CppFunctionSingleTensorPreHookE", "torch::autograd::CppFunctionSingleTensorPreHook", "retain_grad's hooks") \
    F(native_post, HOOK_NODE_POST, TORCH_CPU_LIBRARY, POST_HOOK, "N5torch8autograd5utils14LambdaPostHookE", "torch::autograd::utils::LambdaPostHook", NULL)
// clang-format on

struct hook_class {
    enum hook_kind kind;
    const char *library, *base, *mangled;
    const char *name;    /* NULL if it calls Python hooks */
    const char *purpose; /* NULL if a build may well not have it */
    operator_fn *wrapper;
    operator_fn *original;
};

struct position {
    enum hook_kind awaited; /* the next Python call from PyTorch is a hook of this kind; or 0 */
    bool is_in_native_hook; /* directly, with no other hook inside it */
};

struct invocation {
    struct hook_scope scope;
    struct position outer;
};

static THREAD_LOCAL struct position position;
static call_object_fn *call_object;
static atomic_bool is_attached;

static void end_invocation(struct invocation *invocation)
{
    position = invocation->outer;
    if (!invocation->scope.hook)
        return;
    /* Even if recording has stopped meanwhile, the trace function must be taken away again. */
    bool is_recording = recorder_enter();
    hooks_leave(&invocation->scope);
    if (is_recording)
        recorder_leave();
}

#define INVOCATION(name) \
    __attribute__((cleanup(end_invocation))) struct invocation name = {.outer = position}

static void *run_operator(const struct hook_class *class, void *a, void *b, void *c, void *d)
{
    INVOCATION(invocation);
    position = class->name ? (struct position){.is_in_native_hook = true}
                           : (struct position){.awaited = class->kind};
    if (class->name && recorder_enter()) {
        hooks_enter_native(&invocation.scope, class->name, class->kind);
        recorder_leave();
    }
    return class->original(a, b, c, d);
}

#define DEFINE_CLASS(id, ...)                                      \
    static operator_fn id##_operator;                              \
    static struct hook_class id = {__VA_ARGS__, id##_operator, 0}; \
    static void *id##_operator(void *a, void *b, void *c, void *d) \
    {                                                              \
        return run_operator(&(id), a, b, c, d);                    \
    }
#define LIST_CLASS(id, ...) &(id),

HOOK_CLASSES(DEFINE_CLASS)

static void *run_python_hook(void *callable, void *arguments)
{
    INVOCATION(invocation);
    position = (struct position){0};
    if (recorder_enter()) {
        hooks_enter_python(&invocation.scope,
                           python_hook_identify(callable, invocation.outer.awaited));
        recorder_leave();
    }
    return call_object(callable, arguments);
}

static void *on_call_object(void *callable, void *arguments)
{
    python_watch_this_thread();
    return position.awaited ? run_python_hook(callable, arguments)
                            : call_object(callable, arguments);
}

/* DDP's hook is called from a C++ post-hook, and takes that one's place in the counts. */
static void run_ddp_hook(struct forward *forward, const char *name, bool replaces_caller,
                         void *reducer, size_t index)
{
    void (*real)(void *, size_t) = forward_required(forward);
    INVOCATION(invocation);
    position = (struct position){0};
    if (recorder_enter()) {
        if (replaces_caller && invocation.outer.is_in_native_hook)
            hooks_discount_current();
        hooks_enter_native(&invocation.scope, name, HOOK_DDP);
        recorder_leave();
    }
    real(reducer, index);
}

EXPORT void ddp_hook(void *reducer, size_t index) __asm__(TORCH_DDP_HOOK);
EXPORT void ddp_finalize(void *reducer) __asm__(TORCH_DDP_FINALIZE);

void ddp_hook(void *reducer, size_t index)
{
    static struct forward forward = {.symbol = TORCH_DDP_HOOK, .library = TORCH_CPU_LIBRARY};
    run_ddp_hook(&forward, "c10d::Reducer::autograd_hook", true, reducer, index);
}

void ddp_finalize(void *reducer)
{
    static struct forward forward = {.symbol = TORCH_DDP_FINALIZE, .library = TORCH_CPU_LIBRARY};
    run_ddp_hook(&forward, "c10d::Reducer::finalize_backward", false, reducer, 0);
}

static void note_missing(const char *purpose, bool was_found)
{
    char detail[128];
    snprintf(detail, sizeof detail, "%s%s", purpose,
             was_found ? ", or its memory may not be written here" : "");
    recorder_note_gap(GAP_HOOK_POINT, detail);
}

static void attach_class(struct hook_class *class)
{
    struct elf_object object;
    if (class->original || !elf_find(class->library, &object))
        return;
    void **slot = patch_find_virtual(&object, class->mangled, class->base);
    class->original = slot ? *slot : NULL;
    bool is_patched = slot && patch_write(&object, slot, class->wrapper);
    if (!is_patched && class->purpose)
        note_missing(class->purpose, slot != NULL);
}

static void attach_python_calls(void)
{
    struct elf_object object;
    if (call_object || !elf_find(TORCH_PYTHON_LIBRARY, &object))
        return;
    void **slot = python_api_bind() ? patch_find_import(&object, CALL_OBJECT) : NULL;
    if (python_runtime_is_unknown())
        return;
    /* A slot that is not yet bound points to the loader's stub. Calling that would overwrite our
     * patch, so the function is looked up instead. */
    if (slot)
        call_object = elf_segment_of(&object, *slot) ? dlsym(RTLD_DEFAULT, CALL_OBJECT) : *slot;
    if (!call_object || !slot || !patch_write(&object, slot, on_call_object))
        note_missing("Python hooks", slot != NULL);
}

void autograd_hooks_attach(void)
{
    static struct hook_class *const classes[] = {HOOK_CLASSES(LIST_CLASS)};
    if (is_attached || atomic_exchange(&is_attached, true))
        return;
    if (fork_guard_loader_may_be_locked()) {
        recorder_note_gap(GAP_HOOK_POINT, "hooks in a process that was forked inside the loader");
        return;
    }
    coverage_check_hook_points();
    attach_python_calls();
    for (size_t i = 0; i < LENGTH(classes); i++)
        attach_class(classes[i]);
    host_allocator_attach();
    pile_sources_attach();
    /* Sample only in a Python job. Without Python, each stack searches for it again, under the
     * loader's lock, which is not safe inside malloc. */
    if (python_runtime())
        host_allocs_begin_sampling();
}
