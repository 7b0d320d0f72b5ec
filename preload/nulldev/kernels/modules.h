/* Compiled code, and the handles by which its kernels are launched. Thread-safe.
 *
 * As in CUDA, a module and a library are interchangeable between the runtime and the driver, and so
 * are a function and a kernel. */
#pragma once

#include <stdbool.h>

#include "nulldev/kernels/kernels.h"

struct null_module;

/* The runtime and the driver number these errors alike. */
enum null_module_status {
    NULL_MODULE_SUCCESS = 0,
    NULL_MODULE_INVALID_VALUE = 1,
    NULL_MODULE_OUT_OF_MEMORY = 2,
    NULL_MODULE_INVALID_IMAGE = 200,
    NULL_MODULE_FILE_NOT_FOUND = 301,
    NULL_MODULE_INVALID_HANDLE = 400,
};

/* The image is copied. */
enum null_module_status null_module_load(struct null_module **module, const void *image);
enum null_module_status null_module_load_file(struct null_module **module, const char *path);
enum null_module_status null_module_unload(struct null_module *module);

/* A name always gives the same handle, which lives as long as the module. */
enum null_module_status null_module_get_kernel(void **handle, struct null_module *module,
                                               const char *name);

/* For nvcc's generated code, whose handle is a host function. Nothing is copied. */
void null_register_kernel(const void *handle, const char *name, const void *image);

/* NULL for a handle that is not known. */
const struct null_kernel *null_kernel_of(const void *handle);
