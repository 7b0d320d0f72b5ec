/* The graph API, which PyTorch uses for convolutions and attention. It offers one engine for every
 * operation graph, and that needs no workspace. */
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
    ENGINE_GLOBAL_INDEX = 1301,
    ENGINE_KNOB_INFO = 1302,
    ENGINE_NUMERICAL_NOTE = 1303,
    ENGINE_BEHAVIOR_NOTE = 1305,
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
    {OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, 1, 8, 1},
    {ENGINE_GLOBAL_INDEX,                1, 8, 0},
    {ENGINE_KNOB_INFO,                   0, 0, 0},
    {ENGINE_NUMERICAL_NOTE,              0, 0, 0},
    {ENGINE_BEHAVIOR_NOTE,               0, 0, 0},
};
// clang-format on

int cudnnBackendCreateDescriptor(int type, void **created)
{
    *created = null_new_handle();
    return CUDNN_STATUS_SUCCESS;
}

int cudnnBackendGetAttribute(void *descriptor, int attribute, int type, int64_t room,
                             int64_t *count, void *elements)
{
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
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

COMPUTES(cudnnBackendExecute)
