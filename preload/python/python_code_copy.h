/* Copies a code object that another thread may free at any moment. It reads through own_memory.h,
 * and only that thread may call it. */
#pragma once

#include "python/python_runtime.h"

/* Returns a copy whose file, name, lines and flags python_code.h can read, and which lasts until
 * the next call. NULL if `address` is not that of a live code object. */
const char *python_code_copy(const struct python_runtime *python, const char *address,
                             uint64_t *fingerprint);

/* Most likely differs for a later code object at the same address, and costs only one read. 0 if
 * there is no live one. */
uint64_t python_code_fingerprint(const struct python_runtime *python, const char *address);
