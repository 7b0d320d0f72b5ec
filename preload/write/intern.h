/* Maps 64-bit hashes to record numbers, in bounded memory. Callers hold the recorder's lock.
 *
 * A full table is emptied: records are then written again, which costs space but loses nothing. */
#pragma once

#include <stdint.h>

uint32_t intern_find(uint64_t key);
void intern_add(uint64_t key, uint32_t number);
void intern_reset_after_fork(void);
