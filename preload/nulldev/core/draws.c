/* Learns where captured kernels find their random numbers, so that a replay draws what eager code
 * would. PyTorch's generator itself refuses to tell its offset during a capture. */
#include "api/torch_symbols.h"
#include "nulldev/core/device.h"
#include "nulldev/core/operations.h"

/* at::PhiloxCudaState. Outside a capture, it has values in place of the pointers. */
struct philox_state {
    struct null_draws draws;
    bool is_captured;
};

typedef struct philox_state philox_state_fn(void *generator, uint64_t increment);

philox_state_fn philox_state __asm__(TORCH_PHILOX_STATE);

static THREAD_LOCAL struct null_draws first_draws;

struct philox_state philox_state(void *generator, uint64_t increment)
{
    static philox_state_fn *_Atomic original;
    if (!original)
        original = null_find_original(TORCH_CUDA_LIBRARY, TORCH_PHILOX_STATE);
    struct philox_state state = original(generator, increment);
    if (state.is_captured && !first_draws.seed)
        first_draws = state.draws;
    return state;
}

struct null_draws null_take_draws(void)
{
    struct null_draws draws = first_draws;
    first_draws = (struct null_draws){0};
    return draws;
}
