/* The end of a CPU tensor's memory. interpose/torch/torch.c sees its start. */
#include "api/torch_symbols.h"
#include "interpose/piles/sources.h"
#include "loader/forward.h"
#include "track/host/piles.h"

typedef void free_cpu_fn(void *block);

EXPORT free_cpu_fn free_cpu __asm__(TORCH_FREE_CPU);

static struct forward real_free = {.symbol = TORCH_FREE_CPU, .library = TORCH_C10_LIBRARY};

void free_cpu(void *block)
{
    piles_remove(PILE_TENSORS, (uintptr_t)block);
    ((free_cpu_fn *)forward_required(&real_free))(block);
}

bool cpu_tensors_attach(void)
{
    return forward_optional(&real_free) != NULL;
}
