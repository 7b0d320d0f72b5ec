/* The linker sends the recorder's own calls of the loader through loader.c. They then leave the
 * job's dlerror() as it was, and are never under way when it forks. */
#pragma once

/* Call once, before the job has threads. */
void loader_find_error_slot(void);
