/* Which GPU the job has, from the answers to its own calls. Any thread, inside the recorder. */
#pragma once

#include <driver_types.h>

void gpu_identity_note_properties(int device, const struct cudaDeviceProp *properties);

/* A host may have several kinds of GPU. The job's is the one that holds its first tensor, and until
 * then the first that it asked about. */
void gpu_identity_note_tensor(int device);
