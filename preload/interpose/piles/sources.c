#include "interpose/piles/sources.h"

#include "python/python_api.h"
#include "python/python_values.h"
#include "track/host/piles.h"
#include "write/recorder.h"

static void enable_if(bool is_attached, enum pile_kind kind, const char *name)
{
    if (is_attached)
        piles_enable(kind);
    else
        recorder_note_gap(GAP_PILES, name);
}

/* A thread that Python knows gave up the GIL just before its backward pass, and would take it again
 * for any hook. So it is safe to take it here, though not to call the loader with it. */
void pile_sources_attach(void)
{
    if (!python_api_bind() || !python_runtime()->is_initialized() ||
        !python_runtime()->this_thread_state())
        return;
    int state = py.take_gil();
    bool has_torch = python_item(py.modules(), "torch.nn") != NULL;
    bool sees_hooks = has_torch && hook_handles_attach();
    const void *array_type = python_global("numpy", "ndarray");
    py.give_back_gil(state);
    if (!has_torch)
        return;
    enable_if(sees_hooks, PILE_HOOKS, "hooks");
    enable_if(autograd_nodes_attach(), PILE_NODES, "autograd's nodes");
    enable_if(cpu_tensors_attach(), PILE_TENSORS, "CPU tensors");
    if (array_type)
        enable_if(numpy_arrays_attach(array_type), PILE_ARRAYS, "NumPy's arrays");
}
