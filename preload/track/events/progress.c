#include "track/events/progress.h"

struct progress progress;
THREAD_LOCAL const uint32_t *innermost_hook;
THREAD_LOCAL uint64_t work_at_last_wait;
