/* Reads this process's memory through the kernel, so that a bad address is an error and not a
 * fault. Only one thread may use it.
 *
 * It reads /proc/self/mem, because a seccomp filter may kill a job for process_vm_readv. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False, with errno, if the kernel refuses. The descriptor is never closed, so the caller needs a
 * table of descriptors of its own, which ends with it. */
bool own_memory_open(void);

bool own_memory_read(void *out, const char *address, size_t size);

/* For many small reads. It keeps the pages that it has read, until the next own_memory_refresh. */
bool own_memory_read_cached(void *out, const char *address, size_t size);
void own_memory_refresh(void);
