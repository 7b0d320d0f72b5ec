/* The linker sends the recorder's own calls of dlopen, dlsym and dl_iterate_phdr through
 * own_calls.c. That keeps the job's pending dlerror(), and holds off forks while the loader's lock
 * is taken. */
#pragma once

/* Call once, before the job has threads. Until then, and before glibc 2.34, a pending error is
 * lost. */
void loader_find_error_slot(void);

/* libc's own, for code that runs before the rest of the recorder can. */
void *__real_dlvsym(void *library, const char *symbol, const char *version);
