/* Times Python's garbage collector, through an entry in gc.callbacks. */
#pragma once

/* Hold the GIL, outside the recorder. It does nothing before `gc` is imported, or a second time. */
void collector_watch(void);
