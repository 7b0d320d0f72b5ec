/* __device__ and __constant__ variables. PyTorch keeps the scalars of its fp4 products in them. */
#include <pthread.h>
#include <stdlib.h>

#include "nulldev/core/marks.h"
#include "nulldev/runtime/cudart.h"

struct variable {
    const void *symbol;
    size_t size;
    void *memory; /* NULL until its address is asked for */
    struct variable *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct variable *variables;

void __cudaRegisterVar(void **binary, char *symbol, char *device_address, const char *name,
                       int is_extern, size_t size)
{
    bool was_hidden = null_hide_work(true);
    struct variable *variable = malloc(sizeof *variable);
    null_hide_work(was_hidden);
    if (!variable)
        return;
    pthread_mutex_lock(&lock);
    *variable = (struct variable){symbol, size, NULL, variables};
    variables = variable;
    pthread_mutex_unlock(&lock);
}

/* The variable is marked as uncomputed: its initial value is inside compiled code, and
 * cudaMemcpyToSymbol does nothing here. */
static void *memory_of(struct variable *variable)
{
    if (!variable->memory) {
        variable->memory = null_allocate(variable->size, NULL_MEMORY_DEVICE);
        if (variable->memory)
            null_mark(variable->memory, variable->size,
                      null_cause("a __device__ variable, whose value is not kept"));
    }
    return variable->memory;
}

cudaError_t cudaGetSymbolAddress(void **devPtr, const void *symbol)
{
    pthread_mutex_lock(&lock);
    struct variable *variable = variables;
    while (variable && variable->symbol != symbol)
        variable = variable->next;
    *devPtr = variable ? memory_of(variable) : NULL;
    pthread_mutex_unlock(&lock);
    if (!variable)
        return fail(cudaErrorInvalidSymbol);
    return *devPtr ? cudaSuccess : fail(cudaErrorMemoryAllocation);
}
