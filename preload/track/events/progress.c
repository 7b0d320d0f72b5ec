#include "track/events/progress.h"

struct progress progress;
THREAD_LOCAL const uint32_t *innermost_hook;
