#include "loader/loaded_objects.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

/* glibc's struct dl_find_object, which older headers lack. */
struct found_object {
    uint64_t flags;
    const ElfW(Ehdr) * start;
    const void *end;
    const struct link_map *map;
    const void *eh_frame_hdr;
    uint64_t reserved[7];
};

enum {
    FIRST_PAGE = 4096
};

static int (*find_object)(const void *, struct found_object *);
static _Atomic uint64_t epoch;
static atomic_uint closing; /* calls of dlclose in progress; a child forked in one keeps it */

__attribute__((constructor)) static void look_for_find_object(void)
{
    find_object = dlsym(RTLD_DEFAULT, "_dl_find_object");
}

/* A library's headers are at the start of its mapping, unless a tool has moved them. The loader's
 * own synchronisation is hidden from ThreadSanitizer. */
static __attribute__((no_sanitize("thread"))) bool fill_phdr_info(const struct found_object *found,
                                                                  struct dl_phdr_info *info)
{
    const ElfW(Ehdr) *header = found->start;
    info->dlpi_addr = found->map->l_addr;
    info->dlpi_name = found->map->l_name;
    if (!found->map->l_prev) {
        info->dlpi_phdr = (const void *)getauxval(AT_PHDR);
        info->dlpi_phnum = (ElfW(Half))getauxval(AT_PHNUM);
        return !info->dlpi_name[0];
    }
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    info->dlpi_phdr = (const void *)((const char *)header + header->e_phoff);
    info->dlpi_phnum = header->e_phnum;
    return header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= FIRST_PAGE;
}

int loaded_objects_visit_holder(const void *address, object_visitor *visit, void *data)
{
    struct found_object found;
    struct dl_phdr_info info = {0};

    if (find_object && find_object(address, &found) != 0)
        return 0;
    if (find_object && fill_phdr_info(&found, &info))
        return visit(&info, offsetof(struct dl_phdr_info, dlpi_adds), data);
    return dl_iterate_phdr(visit, data);
}

void loaded_objects_closing(void)
{
    closing++;
}

void loaded_objects_closed(void)
{
    epoch++;
    closing--;
}

uint64_t loaded_objects_epoch(void)
{
    return closing > 0 ? ++epoch : epoch;
}
