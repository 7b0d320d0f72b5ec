#include "interpose/piles/sources.h"

#include "python/python_api.h"
#include "python/python_values.h"
#include "track/host/piles.h"
#include "write/recorder.h"

static const struct {
    const char *package;
    bool (*attach)(void);
    const char *name;
} sources[PILE_KIND_COUNT] = {
    [PILE_HOOKS] = {"torch.nn", hook_handles_attach, "hooks"},
    [PILE_NODES] = {"torch.nn", autograd_nodes_attach, "autograd's nodes"},
    [PILE_TENSORS] = {"torch.nn", cpu_tensors_attach, "CPU tensors"},
    [PILE_ARRAYS] = {"numpy", numpy_arrays_attach, "NumPy's arrays"},
};

/* A thread that Python knows gave up the GIL just before its backward pass, and would take it again
 * for any hook. So it is safe to take it here. */
void pile_sources_attach(void)
{
    if (!python_api_bind() || !python_runtime()->is_initialized() ||
        !python_runtime()->this_thread_state())
        return;
    int state = py.take_gil();
    for (enum pile_kind kind = 0; kind < PILE_KIND_COUNT; kind++) {
        if (!python_item(py.modules(), sources[kind].package))
            continue;
        if (sources[kind].attach())
            piles_enable(kind);
        else
            recorder_note_gap(GAP_PILES, sources[kind].name);
    }
    py.give_back_gil(state);
}
