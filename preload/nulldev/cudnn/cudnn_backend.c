/* The graph API, which PyTorch uses for convolutions and attention. Its heuristics offer one engine
 * for every operation graph, and that needs no workspace. */
#include <string.h>

#include "nulldev/core/marks.h"
#include "nulldev/cudnn/cudnn.h"

/* cudnnBackendAttributeName_t */
enum {
    ENGINEHEUR_RESULTS = 202,
    ENGINECFG_ENGINE = 300,
    ENGINECFG_KNOB_CHOICES = 302,
    ENGINECFG_WORKSPACE_SIZE = 303,
    ENGINECFG_SHARED_MEMORY_USED = 304,
    EXECUTION_PLAN_WORKSPACE_SIZE = 402,
    OPERATIONGRAPH_ENGINE_GLOBAL_COUNT = 802,
    VARIANT_PACK_DATA_POINTERS = 1001,
    ENGINE_GLOBAL_INDEX = 1301,
    ENGINE_KNOB_INFO = 1302,
    ENGINE_NUMERICAL_NOTE = 1303,
    ENGINE_BEHAVIOR_NOTE = 1305,
};

/* All engines are alike. Many are offered because, for some shapes of attention, cuDNN's frontend
 * asks for one by its index. */
enum {
    ENGINE_COUNT = 64,
};

// clang-format off
static const struct {
    int attribute;
    int count;
    size_t size; /* of an integer; 0 for the caller's descriptors, which hold no state */
    int64_t value;
} answers[] = {
    {ENGINEHEUR_RESULTS,                 1, 0, 0},
    {ENGINECFG_ENGINE,                   1, 0, 0},
    {ENGINECFG_KNOB_CHOICES,             0, 0, 0},
    {ENGINECFG_WORKSPACE_SIZE,           1, 8, 0},
    {ENGINECFG_SHARED_MEMORY_USED,       1, 4, 0},
    {EXECUTION_PLAN_WORKSPACE_SIZE,      1, 8, 0},
    {OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, 1, 8, ENGINE_COUNT},
    {ENGINE_GLOBAL_INDEX,                1, 8, 0},
    {ENGINE_KNOB_INFO,                   0, 0, 0},
    {ENGINE_NUMERICAL_NOTE,              0, 0, 0},
    {ENGINE_BEHAVIOR_NOTE,               0, 0, 0},
};
// clang-format on

/* Only a variant pack holds anything: the tensors of one execution. */
struct descriptor {
    void **tensors;
    size_t count;
};

int cudnnBackendCreateDescriptor(int type, void **created)
{
    return cudnn_create(created, sizeof(struct descriptor));
}

int cudnnBackendDestroyDescriptor(struct descriptor *descriptor)
{
    if (descriptor)
        cudnn_destroy((void *)descriptor->tensors);
    return cudnn_destroy(descriptor);
}

int cudnnBackendSetAttribute(struct descriptor *descriptor, int attribute, int type, int64_t count,
                             const void *elements)
{
    if (attribute != VARIANT_PACK_DATA_POINTERS || count <= 0)
        return CUDNN_STATUS_SUCCESS;
    size_t size = (size_t)count * sizeof(void *);
    void *tensors;
    int status = cudnn_create(&tensors, size);
    if (status == CUDNN_STATUS_SUCCESS) {
        cudnn_destroy((void *)descriptor->tensors);
        *descriptor = (struct descriptor){(void **)memcpy(tensors, elements, size), (size_t)count};
    }
    return status;
}

int cudnnBackendGetAttribute(void *descriptor, int attribute, int type, int64_t room,
                             int64_t *count, void *elements)
{
    for (size_t i = 0; i < LENGTH(answers); i++) {
        if (answers[i].attribute != attribute)
            continue;
        if (count)
            *count = answers[i].count;
        if (elements && room > 0)
            memcpy(elements, &answers[i].value, answers[i].size);
        return CUDNN_STATUS_SUCCESS;
    }
    return REFUSE(null_cause("cudnnBackendGetAttribute for attribute %d", attribute));
}

/* The graph is not kept, so any of its tensors may be an output. */
int cudnnBackendExecute(void *handle, void *plan, const struct descriptor *pack)
{
    return cudnn_compute("cudnnBackendExecute", pack ? pack->tensors : NULL,
                         pack ? pack->count : 0);
}
