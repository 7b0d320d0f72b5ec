/* The recorder's side of what it shares with the null device. All do nothing without one. */
#pragma once

#include <stdint.h>

/* Lets the null device keep its own work out of the counts. Call once, outside the recorder. */
void null_device_attach(void);

/* The rest are called inside the recorder. */

/* Writes which values the device computes and what it lacks, if that has changed. */
void null_device_describe(void);

/* PyTorch has put a tensor on the device, so by now its values must have been started. */
void null_device_note_tensor(void);

/* After a copy to the host: the number of a cause, if what it read was not computed; else 0. */
uint32_t null_device_cause_of_read(void);

/* The time for which the calling thread has been computing values. */
uint64_t null_device_hidden_ns(void);

void null_device_reset_after_fork(void);
