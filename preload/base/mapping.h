/* Memory for a growing array that does not come from malloc, whose calls are counted as the job's.
 */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

/* As realloc: `start` may be NULL, and NULL is returned if there is no memory. */
static inline void *mapping_grow(void *start, size_t size, size_t new_size)
{
    void *grown =
        start ? mremap(start, size, new_size, MREMAP_MAYMOVE)
              : mmap(NULL, new_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return grown == MAP_FAILED ? NULL : grown;
}
