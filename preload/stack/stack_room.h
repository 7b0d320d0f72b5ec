#pragma once

#include <stddef.h>

/* The bytes left on the calling thread's stack. It is 0 on a stack that the job made itself, for a
 * fiber or a signal handler, since nothing says where that ends. */
size_t stack_room(void);
