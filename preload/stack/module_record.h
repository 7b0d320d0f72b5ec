/* Writes the record of a loaded object, the first time that a stack has a frame in it. That
 * resolves the object's path, so the job's thread waits for the file system that it is on. */
#pragma once

#include <stdint.h>

/* Returns the trace's number for the object that holds `address`, or 0, and gives its load bias.
 * `address` must be on the caller's own stack. This calls the loader: hold no lock. */
uint32_t module_define(uintptr_t address, uintptr_t *bias);
