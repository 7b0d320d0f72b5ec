#include "loader/exports.h"

#include <string.h>

#include "loader/elf_object.h"

enum {
    VERSION_IS_HIDDEN = 0x8000
};

struct search {
    struct export_query query;
    struct elf_object caller;
    void *found;
    int best_preference;
};

static bool has_version(const struct elf_object *object, uint32_t index, const char *wanted)
{
    const ElfW(Half) *versions = elf_table(object, DT_VERSYM);
    if (!wanted)
        return !versions || !(versions[index] & VERSION_IS_HIDDEN);
    for (const char *at = versions ? elf_table(object, DT_VERDEF) : NULL; at;) {
        const ElfW(Verdef) *version = (const void *)at;
        const ElfW(Verdaux) *name = (const void *)(at + version->vd_aux);
        if (version->vd_ndx == (versions[index] & ~VERSION_IS_HIDDEN))
            return strcmp(object->strings + name->vda_name, wanted) == 0;
        at = version->vd_next ? at + version->vd_next : NULL;
    }
    return false;
}

static void *address_if_wanted(const struct elf_object *object, uint32_t index,
                               const struct export_query *query)
{
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)elf_table(object, DT_SYMTAB) + index;
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    bool wanted = symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_OBJECT) &&
                  strcmp(object->strings + symbol->st_name, query->symbol) == 0 &&
                  has_version(object, index, query->version);
    return wanted ? (void *)(object->bias + symbol->st_value) : NULL;
}

static void *look_up(const struct elf_object *object, const struct export_query *query)
{
    const uint32_t *gnu = elf_table(object, DT_GNU_HASH);
    const uint32_t *classic = elf_table(object, DT_HASH);
    void *found = NULL;
    if (!object->strings || !elf_table(object, DT_SYMTAB))
        return NULL;
    if (!gnu) {
        /* The older hash table is rare, so all symbols are simply scanned. Its second word is their
         * number. */
        for (uint32_t index = 0; classic && !found && index < classic[1]; index++)
            found = address_if_wanted(object, index, query);
        return found;
    }
    /* The GNU table starts with four words: the number of buckets, the first hashed symbol, the
     * Bloom filter's size in 64-bit words, and the filter's shift. */
    const uint32_t *buckets = gnu + 4 + 2 * (size_t)gnu[2];
    const uint32_t *chain = buckets + gnu[0];
    uint32_t hash = 5381;
    for (const char *at = query->symbol; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    for (uint32_t index = gnu[0] ? buckets[hash % gnu[0]] : 0; index != 0 && !found;) {
        found = address_if_wanted(object, index, query);
        index = chain[index - gnu[1]] & 1 ? 0 : index + 1;
    }
    return found;
}

/* Of the objects that export the symbol, the first with the highest number wins. */
static int preference_for(const struct elf_object *object, const struct search *search)
{
    if (object->dynamic == search->caller.dynamic)
        return 4;
    const char *soname = elf_name(object, DT_SONAME, NULL);
    if (soname && elf_name(&search->caller, DT_NEEDED, soname))
        return 3;
    if (soname && strcmp(soname, search->query.soname) == 0)
        return 2;
    return 1;
}

static int consider(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    struct elf_object object = elf_object_of(info);
    bool is_recorder = elf_segment_of(&object, exports_find) != NULL;
    void *function = is_recorder ? NULL : look_up(&object, &search->query);
    int preference = function ? preference_for(&object, search) : 0;
    if (preference > search->best_preference) {
        search->found = function;
        search->best_preference = preference;
    }
    return 0;
}

void *exports_find(struct export_query query)
{
    struct search search = {.query = query};
    if (query.caller)
        elf_find_holder(query.caller, &search.caller);
    dl_iterate_phdr(consider, &search);
    return search.found;
}
