/* Redirects calls that interposition cannot reach, by replacing one function pointer.
 *
 * Code is never written. A slot is found from the object's own relocations, and is checked against
 * its segments before anything is read through it. Finders give NULL unless they are sure. */
#pragma once

#include "loader/elf_object.h"

/* The entry of the global offset table through which the object calls `symbol`. */
void **patch_find_import(const struct elf_object *object, const char *symbol);

/* The entry for the first virtual function after the destructors, in the table of a hidden class.
 * `name` is the class's mangled name, and `base_type` the type-info symbol of its one base. NULL
 * unless exactly one table has that type and its entries point into the object's code. */
void **patch_find_virtual(const struct elf_object *object, const char *name, const char *base_type);

/* One atomic store, so other threads call either function. False if the page stays read-only. */
bool patch_write(const struct elf_object *object, void **slot, void *function);
