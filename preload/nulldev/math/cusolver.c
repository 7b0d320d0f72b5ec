/* exports/cusolver.txt describes all of its calls. */
#include "nulldev/core/device.h"
#include "nulldev/core/library.h"

enum {
    CUSOLVER_STATUS_NOT_SUPPORTED = 9
};

int library_refuse(const char *call, const void *caller)
{
    null_report_unimplemented(call, caller);
    return CUSOLVER_STATUS_NOT_SUPPORTED;
}
