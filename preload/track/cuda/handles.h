/* What the recorder knows of the driver's kernels and of cuBLAS's and cuDNN's handles, learned from
 * the calls that set them up. Any thread, inside the recorder. */
#pragma once

#include <stdint.h>

/* Defines a frame with the kernel's name. */
void handles_name_kernel(const void *kernel, const char *name);
void handles_copy_name(const void *kernel, const void *from);

/* The trace's number for that frame, or 0. */
uint32_t handles_kernel_frame(const void *kernel);

/* NULL if it is not known. The text is never freed. */
const char *handles_kernel_name(const void *kernel);

/* A library queues a handle's work on the stream that was last set, or else on the null stream. */
void handles_set_stream(const void *handle, void *stream);
void *handles_stream(const void *handle);

/* cuBLAS's. It is 0, the default, until it is set. */
void handles_set_math_mode(const void *handle, int mode);
int handles_math_mode(const void *handle);

void handles_reset_after_fork(void);
