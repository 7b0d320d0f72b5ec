#pragma once

#include <stdint.h>

/* The CPUs that the process may use, by its affinity and its container's quota, as of the first
 * call. 0 if that is not known. */
uint32_t cpu_count(void);
