#pragma once

#include "loader/modules.h"

/* The whole of the stack that the calling thread is on. It is empty on a stack that the job made
 * itself, for a fiber or a signal handler, since nothing says where that ends. */
struct address_range thread_stack(void);
