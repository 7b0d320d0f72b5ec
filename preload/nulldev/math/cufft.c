/* Plans hold nothing, and need no work area. exports/cufft.txt describes the transforms. */
#include "nulldev/core/device.h"
#include "nulldev/core/library.h"

enum {
    CUFFT_SUCCESS = 0,
    CUFFT_NOT_SUPPORTED = 16,
};

REFUSES_WITH(CUFFT_NOT_SUPPORTED)

int cufftCreate(int *plan)
{
    static _Atomic int plans;
    *plan = ++plans;
    return CUFFT_SUCCESS;
}

/* Further arguments describe the transform. */
#define PLAN(name)                \
    int name(int *plan)           \
    {                             \
        return cufftCreate(plan); \
    }

PLAN(cufftPlan1d)
PLAN(cufftPlan2d)
PLAN(cufftPlan3d)
PLAN(cufftPlanMany)

int cufftXtMakePlanMany(int plan, int rank, void *sizes, void *in_sizes, long long in_stride,
                        long long in_distance, int in_type, void *out_sizes, long long out_stride,
                        long long out_distance, int out_type, long long batch, size_t *work_size,
                        int compute_type)
{
    *work_size = 0;
    return CUFFT_SUCCESS;
}
