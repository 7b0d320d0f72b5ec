/* exports/cusolver.txt describes all of its calls. */
#include "nulldev/core/device.h"
#include "nulldev/core/library.h"

enum {
    CUSOLVER_STATUS_NOT_SUPPORTED = 9
};

REFUSES_WITH(CUSOLVER_STATUS_NOT_SUPPORTED)
