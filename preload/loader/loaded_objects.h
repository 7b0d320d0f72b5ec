/* What can be learnt of the loaded objects without the loader's lock.
 *
 * A job's thread may hold that lock while it waits for the GIL, as threadpoolctl's does. So the
 * recorder, which often has the GIL, stays away from it wherever it can. Any thread. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int object_visitor(struct dl_phdr_info *, size_t, void *);

/* As dl_iterate_phdr, but may leave out objects that do not hold `address`. Its own object must
 * stay loaded, as that of a return address on this thread's stack does. Before glibc 2.35 it locks.
 */
int loaded_objects_visit_holder(const void *address, object_visitor *visit, void *data);

/* Bracket each dlclose with these. An unload that bypasses our dlclose, as from libc itself or
 * under RTLD_DEEPBIND, is missed. Code that is later loaded in its place may then get the old
 * library's name, and a stack through it may be cut short. */
void loaded_objects_closing(void);
void loaded_objects_closed(void);

/* If two calls return the same number, no library was closed between them. */
uint64_t loaded_objects_epoch(void);
