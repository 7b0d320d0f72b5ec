#include "loader/modules.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "base/compiler.h"
#include "base/hash.h"
#include "loader/loaded_objects.h"

struct loader_counts {
    uint64_t loads;
    uint64_t unloads;
};

static _Atomic uint64_t known_loads, known_unloads;
static atomic_uint generation;

static struct {
    atomic_uintptr_t address;
    _Atomic uint64_t key;
} watched[512];
static atomic_size_t watched_count;

static void find_build_id(struct module *module, const ElfW(Phdr) * segment)
{
    const uint8_t *note = (const uint8_t *)(module->bias + segment->p_vaddr);
    const uint8_t *end = note + segment->p_memsz;
    while (segment->p_align <= 4 && note + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *header = (const void *)note;
        const uint8_t *name = note + sizeof *header;
        const uint8_t *data = name + (((size_t)header->n_namesz + 3) & ~(size_t)3);
        note = data + (((size_t)header->n_descsz + 3) & ~(size_t)3);
        if (note <= end && header->n_type == NT_GNU_BUILD_ID && header->n_namesz == 4 &&
            memcmp(name, "GNU", 4) == 0) {
            module->build_id = data;
            module->build_id_size = header->n_descsz;
        }
    }
}

static int match_module(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct module *module = data;
    struct address_range range = {UINTPTR_MAX, 0};
    bool holds = false;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        struct address_range loaded = {info->dlpi_addr + segment->p_vaddr,
                                       info->dlpi_addr + segment->p_vaddr + segment->p_memsz};
        if (segment->p_type != PT_LOAD)
            continue;
        holds = holds || range_holds(loaded, module->address);
        range.start = loaded.start < range.start ? loaded.start : range.start;
        range.end = loaded.end > range.end ? loaded.end : range.end;
    }
    if (!holds)
        return 0;
    module->range = range;
    module->bias = info->dlpi_addr;
    module->name = info->dlpi_name;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE)
            find_build_id(module, segment);
        else if (segment->p_type == PT_GNU_EH_FRAME)
            module->eh_frame_hdr = (const uint8_t *)(module->bias + segment->p_vaddr);
    }
    module->key = hash_bytes(range.start, module->name, strlen(module->name));
    module->key = hash_bytes(module->key, module->build_id, module->build_id_size);
    return 1;
}

struct module module_find(uintptr_t address)
{
    struct module module = {.address = address};
    loaded_objects_visit_holder((const void *)address, match_module, &module);
    return module;
}

/* For an address whose object another thread may be unloading. */
static uint64_t key_of_holder(uintptr_t address)
{
    struct module module = {.address = address};
    dl_iterate_phdr(match_module, &module);
    return module.key;
}

struct address_range module_range(uintptr_t address)
{
    return module_find(address).range;
}

void module_watch_for_unload(const struct module *module)
{
    size_t slot = atomic_fetch_add(&watched_count, 1) % LENGTH(watched);
    watched[slot].key = module->key;
    watched[slot].address = module->address;
}

static int read_counts(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    *(struct loader_counts *)data = (struct loader_counts){info->dlpi_adds, info->dlpi_subs};
    return 1;
}

static void notice_unloads(void)
{
    for (size_t i = 0; i < LENGTH(watched); i++) {
        uintptr_t address = watched[i].address;
        if (address && key_of_holder(address) != watched[i].key) {
            watched[i].address = 0;
            generation++;
        }
    }
}

bool modules_changed(void)
{
    struct loader_counts now = {0};
    dl_iterate_phdr(read_counts, &now);
    if (now.loads == known_loads && now.unloads == known_unloads)
        return false;
    if (now.unloads != known_unloads)
        notice_unloads();
    known_loads = now.loads;
    known_unloads = now.unloads;
    return true;
}

uint64_t modules_unloads(void)
{
    return known_unloads;
}

uint32_t modules_generation(void)
{
    return generation;
}
