/* The hooks that tell track/host/piles.h when a thing is made, and when it ends. */
#pragma once

#include <stdbool.h>

/* Inside the recorder, as the first backward pass begins, and so without the GIL. */
void pile_sources_attach(void);

/* Its parts. Only the first needs the GIL. False if this PyTorch or NumPy cannot be followed. */
bool hook_handles_attach(void);
bool autograd_nodes_attach(void);
bool cpu_tensors_attach(void);
bool numpy_arrays_attach(const void *array_type);
