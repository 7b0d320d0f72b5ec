#include "nulldev/core/device.h"
#include "nulldev/core/library.h"
#include "nulldev/math/cublas_status.h"

/* cublasLtMatmulHeuristicResult_t */
struct heuristic {
    uint64_t algorithm[8];
    size_t workspace_size;
    int status;
    float waves;
    int reserved[4];
};

REFUSES_WITH(CUBLAS_STATUS_NOT_SUPPORTED)

size_t cublasLtGetVersion(void)
{
    return NULL_CUBLAS_VERSION;
}

CREATE(cublasLtCreate)
CREATE(cublasLtMatmulDescCreate)
CREATE(cublasLtMatmulPreferenceCreate)
CREATE(cublasLtMatrixLayoutCreate)

int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                   void *d, void *preference, int wanted, struct heuristic *results,
                                   int *count)
{
    *count = wanted > 0;
    if (wanted > 0)
        results[0] = (struct heuristic){.waves = 1};
    return CUBLAS_STATUS_SUCCESS;
}
