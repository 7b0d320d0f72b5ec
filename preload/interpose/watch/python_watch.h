/* Watches Python functions start and return, for --count and --step-at. */
#pragma once

/* Call once, before main, inside the recorder. */
void python_watch_install(void);

/* For a native thread that is about to run Python code. Hold the GIL. */
void python_watch_this_thread(void);
