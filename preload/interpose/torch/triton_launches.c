/* A launch has only addresses, so the tensors are taken from the Python function that makes it.
 * That function holds them, and cannot return while its thread is in here. */
#include "interpose/torch/triton_launches.h"

#include "base/compiler.h"
#include "interpose/torch/tensor_facts.h"
#include "python/python_code.h"
#include "python/python_frames.h"
#include "python/python_objects.h"
#include "track/cuda/handles.h"
#include "track/operators/schedule.h"

enum {
    NEAREST_FRAMES = 3, /* Inductor's launcher may call Triton's, or one of its own */
    LONGEST_NAME = 32,
    /* More tensors than this, read or written, are kept as one long list. */
    MOST_LISTED = TRACE_MAX_PLACES / 2,
    /* A THPVariable has the tensor, and then two dictionaries of hooks. */
    TENSOR_OBJECT_WORDS = 3,
};

enum access {
    READ = 1 << 0,
    WRITTEN = 1 << 1,
};

/* Inductor's launcher has the kernel's parameters as its own. Triton's has them in a tuple. */
struct launcher {
    struct python_call call;
    const void *tuple;
    size_t count;
};

static bool is_function(const struct python_layout *layout, const char *code, const char *name_end,
                        const char *file_end)
{
    return python_code_name_ends_with(layout, code, name_end) &&
           python_code_file_ends_with(layout, code, file_end);
}

static struct launcher tritons_launcher(const struct python_layout *layout, struct python_call call)
{
    for (size_t i = 0; i < python_code_local_count(layout, call.code); i++) {
        char name[LONGEST_NAME];
        python_code_local_name(layout, call.code, i, name, sizeof name);
        const void *value = python_call_local(layout, call, i);
        if (strcmp(name, "args") == 0 && python_base_size(layout, value, "tuple"))
            return (struct launcher){call, value, python_tuple_size(layout, value)};
    }
    return (struct launcher){0};
}

static struct launcher find_launcher(const struct python_runtime *python)
{
    const struct python_layout *layout = python->layout;
    struct python_call calls[NEAREST_FRAMES];
    size_t count = python_calls_read(python, calls, LENGTH(calls));
    for (size_t i = 0; i < count; i++)
        if (is_function(layout, calls[i].code, "launcher", "<string>"))
            return (struct launcher){calls[i], NULL,
                                     python_code_local_count(layout, calls[i].code)};
    return count > 0 && is_function(layout, calls[0].code, "__call__", "/nvidia/driver.py")
               ? tritons_launcher(layout, calls[0])
               : (struct launcher){0};
}

/* Inductor names its parameters by their use. A hand-written kernel's are taken to be read. */
static enum access access_of(const struct python_layout *layout, const struct launcher *launcher,
                             size_t index)
{
    char name[LONGEST_NAME] = "";
    if (!launcher->tuple)
        python_code_local_name(layout, launcher->call.code, index, name, sizeof name);
    if (strncmp(name, "in_out_ptr", strlen("in_out_ptr")) == 0)
        return READ | WRITTEN;
    return strncmp(name, "out_ptr", strlen("out_ptr")) == 0 ? WRITTEN : READ;
}

/* False unless that parameter is a tensor with that use. */
static bool find_tensor(const struct python_layout *layout, const struct launcher *launcher,
                        size_t index, enum access access, struct tensor_view *view)
{
    const void *object = launcher->tuple ? python_tuple_at(layout, launcher->tuple, index)
                                         : python_call_local(layout, launcher->call, index);
    size_t known_size = layout->object_size + TENSOR_OBJECT_WORDS * sizeof(void *);
    return python_base_size(layout, object, "torch._C.TensorBase") == known_size &&
           access_of(layout, launcher, index) & access &&
           tensor_view_of(pointer_at(object, layout->object_size), view);
}

static void add_tensors(struct operator_draft *draft, const struct python_layout *layout,
                        const struct launcher *launcher, enum access access)
{
    struct tensor_view tensor;
    struct long_list list = {0};
    for (size_t i = 0; i < launcher->count; i++)
        if (find_tensor(layout, launcher, i, access, &tensor))
            long_list_add(&list, &tensor);
    if (list.count > MOST_LISTED) {
        draft_add_long_list(draft, &list);
        return;
    }
    for (size_t i = 0; i < launcher->count; i++)
        if (find_tensor(layout, launcher, i, access, &tensor))
            draft_add_tensor(draft, &tensor);
}

void triton_launches_note(const void *kernel, struct work_counts before)
{
    const struct python_runtime *python = python_runtime();
    const char *name = python ? handles_kernel_name(kernel) : NULL;
    struct launcher launcher = name ? find_launcher(python) : (struct launcher){0};
    if (launcher.count == 0 || !tensor_views_are_readable() || !operator_schedule_take())
        return;
    struct operator_draft draft;
    draft_begin(&draft);
    draft.work_before = before;
    add_tensors(&draft, python->layout, &launcher, READ);
    draft_begin_results(&draft);
    add_tensors(&draft, python->layout, &launcher, WRITTEN);
    if (draft.tensors > 0 && draft_has_work(&draft))
        draft_write(&draft, name, OVERLOAD_COMPILED);
}
