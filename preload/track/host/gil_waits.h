/* The training thread's waits for the GIL, summed in each step. blocks.c keeps other threads out.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The caller holds the GIL's own mutex, which every Python thread needs. So this takes no lock and
 * writes nothing. */
void gil_waits_add(uint64_t start_ns, uint64_t duration_ns);

/* From a thread that does not train, as its full collection starts and stops. */
void gil_waits_note_collection(bool is_running);

void gil_waits_write(void);
void gil_waits_reset_after_fork(void);
