/* A loaded object's program headers and dynamic section, read in place.
 *
 * Finding one may take the loader's list lock: hold no lock of ours. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* Its pointers lead into the object, and last while that is loaded. */
struct elf_object {
    uintptr_t bias;
    const ElfW(Phdr) * headers;
    size_t header_count;
    const ElfW(Dyn) * dynamic;
    const char *strings;
};

struct elf_object elf_object_of(const struct dl_phdr_info *info);

/* False if nothing with that SONAME is loaded. `found` may be NULL. */
bool elf_find(const char *soname, struct elf_object *found);

/* What the dynamic section holds under `tag`: a number, or a table's address. 0 if nothing. */
uintptr_t elf_value(const struct elf_object *object, ElfW(Sxword) tag);
const void *elf_table(const struct elf_object *object, ElfW(Sxword) tag);

/* The object's DT_SONAME or DT_NEEDED entry that equals `name`, or its first if that is NULL. */
const char *elf_name(const struct elf_object *object, ElfW(Sxword) tag, const char *name);

/* The loaded segment that holds `address`, or NULL. */
const ElfW(Phdr) * elf_segment_of(const struct elf_object *object, const void *address);

/* Finds the object that holds `address`, which must stay loaded meanwhile. */
bool elf_find_holder(const void *address, struct elf_object *found);
