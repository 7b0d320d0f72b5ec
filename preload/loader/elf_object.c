#include "loader/elf_object.h"

#include <string.h>

#include "loader/loaded_objects.h"

uintptr_t elf_value(const struct elf_object *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

const void *elf_table(const struct elf_object *object, ElfW(Sxword) tag)
{
    /* The loader has added the bias to some of these, and not to others. */
    uintptr_t address = elf_value(object, tag);
    return (const void *)(address && address < object->bias ? address + object->bias : address);
}

struct elf_object elf_object_of(const struct dl_phdr_info *info)
{
    struct elf_object object = {info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum, NULL, NULL};
    for (size_t i = 0; i < object.header_count; i++)
        if (object.headers[i].p_type == PT_DYNAMIC)
            object.dynamic = (const void *)(object.bias + object.headers[i].p_vaddr);
    object.strings = elf_table(&object, DT_STRTAB);
    return object;
}

const char *elf_name(const struct elf_object *object, ElfW(Sxword) tag, const char *name)
{
    for (const ElfW(Dyn) *entry = object->dynamic; object->strings && entry->d_tag != DT_NULL;
         entry++)
        if (entry->d_tag == tag &&
            (!name || strcmp(object->strings + entry->d_un.d_val, name) == 0))
            return object->strings + entry->d_un.d_val;
    return NULL;
}

const ElfW(Phdr) * elf_segment_of(const struct elf_object *object, const void *address)
{
    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *segment = &object->headers[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - (object->bias + segment->p_vaddr) < segment->p_memsz)
            return segment;
    }
    return NULL;
}

struct search {
    const char *soname;
    const void *address;
    struct elf_object object;
};

static int has_soname(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    search->object = elf_object_of(info);
    return elf_name(&search->object, DT_SONAME, search->soname) != NULL;
}

bool elf_find(const char *soname, struct elf_object *found)
{
    struct search search = {.soname = soname};
    bool is_loaded = dl_iterate_phdr(has_soname, &search);
    if (is_loaded && found)
        *found = search.object;
    return is_loaded;
}

static int holds_address(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    search->object = elf_object_of(info);
    return elf_segment_of(&search->object, search->address) != NULL;
}

bool elf_find_holder(const void *address, struct elf_object *found)
{
    struct search search = {.address = address};
    bool is_loaded = loaded_objects_visit_holder(address, holds_address, &search);
    if (is_loaded)
        *found = search.object;
    return is_loaded;
}
