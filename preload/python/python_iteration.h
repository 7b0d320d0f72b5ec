/* Which Python frames are asking an iterator for its next item. No GIL, no allocation. */
#pragma once

#include <stdint.h>

/* For the calling thread, as `asking_frames` of a host_span_record. */
uint64_t python_asking_frames(void);
