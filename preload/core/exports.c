#include "core/exports.h"

#include <link.h>
#include <stdint.h>
#include <string.h>

enum {
    VERSION_IS_HIDDEN = 0x8000
};

struct object {
    uintptr_t bias;
    const ElfW(Dyn) * dynamic;
    const char *strings;
};

struct search {
    struct export_query query;
    struct object caller;
    void *found;
    int found_rank;
};

static const void *table(const struct object *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the bias to some of these, and not to others. */
        uintptr_t address = entry->d_un.d_ptr;
        if (entry->d_tag == tag)
            return (const void *)(address < object->bias ? address + object->bias : address);
    }
    return NULL;
}

static struct object object_of(const struct dl_phdr_info *info)
{
    struct object object = {.bias = info->dlpi_addr};
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            object.dynamic = (const void *)(object.bias + info->dlpi_phdr[i].p_vaddr);
    object.strings = table(&object, DT_STRTAB);
    return object;
}

static bool holds(const struct dl_phdr_info *info, const void *address)
{
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - (info->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return true;
    }
    return false;
}

/* The object's DT_SONAME or DT_NEEDED entry that equals `name`, or its first if that is NULL. */
static const char *named(const struct object *object, ElfW(Sxword) tag, const char *name)
{
    for (const ElfW(Dyn) *entry = object->dynamic; object->strings && entry->d_tag != DT_NULL;
         entry++)
        if (entry->d_tag == tag &&
            (!name || strcmp(object->strings + entry->d_un.d_val, name) == 0))
            return object->strings + entry->d_un.d_val;
    return NULL;
}

static bool has_version(const struct object *object, uint32_t index, const char *wanted)
{
    const ElfW(Half) *versions = table(object, DT_VERSYM);
    if (!wanted)
        return !versions || !(versions[index] & VERSION_IS_HIDDEN);
    for (const char *at = versions ? table(object, DT_VERDEF) : NULL; at;) {
        const ElfW(Verdef) *version = (const void *)at;
        const ElfW(Verdaux) *name = (const void *)(at + version->vd_aux);
        if (version->vd_ndx == (versions[index] & ~VERSION_IS_HIDDEN))
            return strcmp(object->strings + name->vda_name, wanted) == 0;
        at = version->vd_next ? at + version->vd_next : NULL;
    }
    return false;
}

static void *function_if_wanted(const struct object *object, uint32_t index,
                                const struct export_query *query)
{
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)table(object, DT_SYMTAB) + index;
    bool wanted = symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                  strcmp(object->strings + symbol->st_name, query->symbol) == 0 &&
                  has_version(object, index, query->version);
    return wanted ? (void *)(object->bias + symbol->st_value) : NULL;
}

static void *look_up(const struct object *object, const struct export_query *query)
{
    const uint32_t *gnu = table(object, DT_GNU_HASH);
    const uint32_t *classic = table(object, DT_HASH);
    void *found = NULL;
    if (!object->strings || !table(object, DT_SYMTAB))
        return NULL;
    if (!gnu) {
        /* Rare, so it is searched from end to end. Its second word is the number of symbols. */
        for (uint32_t index = 0; classic && !found && index < classic[1]; index++)
            found = function_if_wanted(object, index, query);
        return found;
    }
    /* Bucket count, first hashed symbol, filter size in 64-bit words, filter shift. */
    const uint32_t *buckets = gnu + 4 + 2 * (size_t)gnu[2];
    const uint32_t *chain = buckets + gnu[0];
    uint32_t hash = 5381;
    for (const char *at = query->symbol; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    for (uint32_t index = gnu[0] ? buckets[hash % gnu[0]] : 0; index != 0 && !found;) {
        found = function_if_wanted(object, index, query);
        index = chain[index - gnu[1]] & 1 ? 0 : index + 1;
    }
    return found;
}

static int find_caller(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    if (!holds(info, search->query.caller))
        return 0;
    search->caller = object_of(info);
    return 1;
}

static int consider(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    struct object object = object_of(info);
    void *function = holds(info, exports_find) ? NULL : look_up(&object, &search->query);
    const char *soname = function ? named(&object, DT_SONAME, NULL) : NULL;
    int rank = function != NULL;
    if (soname)
        rank = named(&search->caller, DT_NEEDED, soname)
                   ? 3
                   : 1 + !strcmp(soname, search->query.soname);
    if (rank > search->found_rank) {
        search->found = function;
        search->found_rank = rank;
    }
    return 0;
}

void *exports_find(struct export_query query)
{
    struct search search = {.query = query};
    if (query.caller)
        dl_iterate_phdr(find_caller, &search);
    dl_iterate_phdr(consider, &search);
    return search.found;
}

static int has_soname(struct dl_phdr_info *info, size_t size, void *soname)
{
    (void)size;
    struct object object = object_of(info);
    return named(&object, DT_SONAME, soname) != NULL;
}

bool exports_is_loaded(const char *soname)
{
    return dl_iterate_phdr(has_soname, (void *)soname);
}
