/* Answers every call as CUPTI does with no driver, so torch.profiler goes on with the CPU alone.
 * The real one recurses for ever on a driver that loads but has no private tables. */
#include "nulldev/core/library.h"

enum {
    CUPTI_ERROR_NOT_INITIALIZED = 15
};

/* Not reported as a gap: the job's own work is the same without a profiler. */
int library_refuse(const char *call, const void *caller)
{
    return CUPTI_ERROR_NOT_INITIALIZED;
}

int cuptiGetResultString(int result, const char **text)
{
    *text = "stalltrace's null device has no GPU activity to profile";
    return 0;
}
