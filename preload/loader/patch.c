#include "loader/patch.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "loader/fork_guard.h"

/* Word offsets in a virtual table, from its type-info pointer. The offset-to-top field is before
 * that, and two destructors are after it. */
enum {
    OFFSET_TO_TOP = -1,
    FIRST_METHOD = 3,
};

struct relocations {
    const ElfW(Rela) * next;
    const ElfW(Rela) * end;
};

static struct relocations relocations_of(const struct elf_object *object, ElfW(Sxword) table,
                                         ElfW(Sxword) size)
{
    const ElfW(Rela) *first = elf_table(object, table);
    if (!first || !object->strings || !elf_table(object, DT_SYMTAB))
        return (struct relocations){0};
    /* The relative ones come first, and name no symbol. */
    size_t skipped = table == DT_RELA ? elf_value(object, DT_RELACOUNT) : 0;
    return (struct relocations){first + skipped, first + elf_value(object, size) / sizeof *first};
}

static bool has_flags(const struct elf_object *object, const void *address, ElfW(Word) flags)
{
    const ElfW(Phdr) *segment = elf_segment_of(object, address);
    return segment && (segment->p_flags & flags) == flags;
}

/* The next word that a relocation of this type fills with `symbol`. */
static void **next_slot(const struct elf_object *object, struct relocations *list, uint32_t type,
                        const char *symbol)
{
    const ElfW(Sym) *symbols = elf_table(object, DT_SYMTAB);
    while (list->next < list->end) {
        const ElfW(Rela) *entry = list->next++;
        void **slot = (void **)(object->bias + entry->r_offset);
        if (ELF64_R_TYPE(entry->r_info) == type && entry->r_addend == 0 &&
            strcmp(object->strings + symbols[ELF64_R_SYM(entry->r_info)].st_name, symbol) == 0 &&
            entry->r_offset % sizeof *slot == 0 && has_flags(object, slot, PF_R | PF_W))
            return slot;
    }
    return NULL;
}

void **patch_find_import(const struct elf_object *object, const char *symbol)
{
    struct relocations calls = relocations_of(object, DT_JMPREL, DT_PLTRELSZ);
    struct relocations data = relocations_of(object, DT_RELA, DT_RELASZ);
    void **slot = next_slot(object, &calls, R_X86_64_JUMP_SLOT, symbol);
    return slot ? slot : next_slot(object, &data, R_X86_64_GLOB_DAT, symbol); /* -fno-plt */
}

/* The type info of a class with one base is three words: a virtual table, its name, the base. */
static void **find_type(const struct elf_object *object, const char *name, const char *base_type)
{
    struct relocations data = relocations_of(object, DT_RELA, DT_RELASZ);
    size_t size = strlen(name) + 1;
    for (void **base; (base = next_slot(object, &data, R_X86_64_64, base_type));) {
        const char *found = has_flags(object, base - 2, PF_R) ? base[-1] : NULL;
        if (found && has_flags(object, found, PF_R) &&
            elf_segment_of(object, found) == elf_segment_of(object, found + size - 1) &&
            memcmp(found, name, size) == 0)
            return base - 2;
    }
    return NULL;
}

static bool is_virtual_table(const struct elf_object *object, void *const *type_word)
{
    for (size_t i = 1; i <= FIRST_METHOD; i++)
        if (!has_flags(object, type_word[i], PF_X))
            return false;
    return type_word[OFFSET_TO_TOP] == NULL;
}

void **patch_find_virtual(const struct elf_object *object, const char *name, const char *base_type)
{
    void **type = find_type(object, name, base_type);
    const ElfW(Phdr) *segment = type ? elf_segment_of(object, type) : NULL;
    if (!segment)
        return NULL;
    uintptr_t start = object->bias + segment->p_vaddr;
    void **first = (void **)(start + -start % sizeof(void *));
    void **end = (void **)(start + segment->p_filesz) - FIRST_METHOD;
    void **found = NULL;
    for (void **word = first - OFFSET_TO_TOP; word + 1 <= end; word++) {
        if (*word != type || !is_virtual_table(object, word))
            continue;
        if (found)
            return NULL;
        found = word + FIRST_METHOD;
    }
    return found;
}

/* Whether the loader made this page read-only after relocation. It does that to whole pages
 * only. */
static bool is_relro(const struct elf_object *object, uintptr_t page, uintptr_t page_size)
{
    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        uintptr_t start = object->bias + header->p_vaddr;
        if (header->p_type == PT_GNU_RELRO && page + page_size > start &&
            page + page_size <= start + header->p_memsz)
            return true;
    }
    return false;
}

static bool write_slot(const struct elf_object *object, void **slot, void *function)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = (uintptr_t)slot - (uintptr_t)slot % page_size;
    /* This is done even for a page that should be writable, since another tool may have protected
     * it. */
    if (has_flags(object, slot, PF_X) ||
        mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(slot, function, __ATOMIC_RELEASE);
    if (is_relro(object, page, page_size))
        mprotect((void *)page, page_size, PROT_READ);
    return true;
}

/* Without the lock, one thread could protect a page again just before another writes to it. */
bool patch_write(const struct elf_object *object, void **slot, void *function)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    fork_guard_enter();
    pthread_mutex_lock(&lock);
    bool is_written = write_slot(object, slot, function);
    pthread_mutex_unlock(&lock);
    fork_guard_leave();
    return is_written;
}
