/* Whatever registers a Python hook, on a tensor, a node, a module or an optimizer, first makes a
 * RemovableHandle for the dictionary that the hook goes into. So that type's C slots are wrapped,
 * which Python code cannot see.
 *
 * Nothing tells of a hook's removal. Instead, each step's first registration looks which of the
 * earlier hooks are still there, so a job that registers none pays nothing. */
#include "base/mapping.h"
#include "interpose/piles/sources.h"
#include "python/python_api.h"
#include "python/python_values.h"
#include "track/host/piles.h"
#include "write/recorder.h"

enum {
    /* Offsets in a type, after the object header, and their numbers for PyType_GetSlot. */
    TYPE_INIT = 280,
    TYPE_ALLOC = 288,
    SLOT_INIT = 60,
    SLOT_ALLOC = 47,
};

/* It owns both references. Neither keeps anything of the job's alive. */
struct hook {
    void *weak_dictionary;
    void *id;
};

static int (*initialize)(void *handle, void *arguments, void *keywords);
static void *(*allocate)(void *type, ssize_t items);

static atomic_flag is_busy; /* for a Python that has no GIL */
static struct hook *hooks;
static size_t hook_count;
static uint64_t swept_step;
static uint32_t first_id_of_step;

static uintptr_t thing_of(void *id)
{
    return (uintptr_t)python_number(id) + 1;
}

static bool is_registered(struct hook hook)
{
    void *dictionary = py.call(hook.weak_dictionary);
    bool is_there = dictionary && dictionary != py.none && py.dict_item(dictionary, hook.id);
    py.release(dictionary);
    return is_there;
}

static void forget_removed_hooks(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < hook_count; i++) {
        if (is_registered(hooks[i])) {
            hooks[kept++] = hooks[i];
            continue;
        }
        piles_remove(PILE_HOOKS, thing_of(hooks[i].id));
        py.release(hooks[i].weak_dictionary);
        py.release(hooks[i].id);
    }
    hook_count = kept;
}

/* This leaves out the hooks of a step's own tensors, which go when its graph does. */
static bool has_hook_of_earlier_step(void *dictionary)
{
    ssize_t position = 0;
    void *oldest;
    return dictionary && py.is_subtype(python_type_of(py.layout, dictionary), py.dict_type) &&
           py.dict_next(dictionary, &position, &oldest, NULL) &&
           python_is_exactly(oldest, py.integer_type) && python_number(oldest) < first_id_of_step;
}

static void follow(void *dictionary, void *id)
{
    if (!piles_add(PILE_HOOKS, thing_of(id), 0))
        return;
    /* The handle has just made this reference, so nothing is allocated. */
    void *weak_dictionary = py.weak_reference(dictionary, NULL);
    if (!weak_dictionary || hook_count == MOST_PILED_HOOKS) {
        py.release(weak_dictionary);
        piles_remove(PILE_HOOKS, thing_of(id));
        return;
    }
    py.retain(id);
    hooks[hook_count++] = (struct hook){weak_dictionary, id};
}

static void note_registration(void *handle, void *dictionary)
{
    static void *_Atomic id_name;
    void *id = python_string(&id_name, "id") ? py.attribute(handle, id_name) : NULL;
    if (python_is_exactly(id, py.integer_type)) {
        if (swept_step != piles_steps()) {
            swept_step = piles_steps();
            first_id_of_step = python_number(id);
            forget_removed_hooks();
        }
        if (piles_want(PILE_HOOKS) && has_hook_of_earlier_step(dictionary))
            follow(dictionary, id);
    }
    py.release(id);
    py.clear_error();
}

static int on_initialize(void *handle, void *arguments, void *keywords)
{
    int result = initialize(handle, arguments, keywords);
    if (result != 0 || !pile_states[PILE_HOOKS].wants_ends || python_tuple_length(arguments) == 0 ||
        !recorder_enter())
        return result;
    if (!atomic_flag_test_and_set(&is_busy)) {
        note_registration(handle, py.tuple_item(arguments, 0));
        atomic_flag_clear(&is_busy);
    }
    recorder_leave();
    return result;
}

/* From 3.13 on, Python calls __init__ without the slot unless a type has its own allocator. */
static void *on_allocate(void *type, ssize_t items)
{
    return allocate(type, items);
}

bool hook_handles_attach(void)
{
    char *type = python_global("torch.utils.hooks", "RemovableHandle");
    if (!python_is_exactly(type, py.type_type))
        return false;
    void **init_slot = (void **)(type + py.layout->object_size + TYPE_INIT);
    void **alloc_slot = (void **)(type + py.layout->object_size + TYPE_ALLOC);
    initialize = py.type_slot(type, SLOT_INIT);
    allocate = py.type_slot(type, SLOT_ALLOC);
    hooks = mapping_grow(NULL, 0, MOST_PILED_HOOKS * sizeof *hooks);
    if (!hooks || !initialize || !allocate || *init_slot != initialize || *alloc_slot != allocate)
        return false;
    *init_slot = on_initialize;
    *alloc_slot = on_allocate;
    py.type_modified(type);
    return true;
}
