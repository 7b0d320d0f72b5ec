#include "stack/unwinder_greenlet.h"

#include <stdatomic.h>
#include <string.h>

#include "core/patch.h"
#include "core/recorder.h"
#include "stack/modules.h"

typedef int object_visitor(struct dl_phdr_info *, size_t, void *);

struct visit {
    object_visitor *visitor;
    void *data;
};

/* Of greenlet's code, once libunwind has been kept from it. Python never unloads a module. */
static atomic_uintptr_t code_start, code_end;

static int visit_unless_greenlet(struct dl_phdr_info *info, size_t size, void *data)
{
    const struct visit *visit = data;
    if (!strstr(info->dlpi_name, "/_greenlet."))
        return visit->visitor(info, size, visit->data);
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            code_start = info->dlpi_addr + segment->p_vaddr;
            code_end = code_start + segment->p_memsz;
        }
    }
    return 0;
}

/* The job may be using this libunwind too, and is shown everything. */
static int iterate_objects(object_visitor *visitor, void *data)
{
    return recorder_is_entered
               ? dl_iterate_phdr(visit_unless_greenlet, &(struct visit){visitor, data})
               : dl_iterate_phdr(visitor, data);
}

bool unwinder_greenlet_hide(const void *function)
{
    struct elf_object library;
    if (!elf_find_holder(function, &library))
        return false;
    void **slot = patch_find_import(&library, "dl_iterate_phdr");
    return slot && patch_write(&library, slot, iterate_objects);
}

size_t unwinder_greenlet_cut(const uintptr_t *addresses, size_t count)
{
    uintptr_t end = code_end;
    struct address_range code = {code_start, end};
    for (size_t i = 0; end && i < count; i++)
        if (range_holds(code, addresses[i]))
            return i;
    return count;
}
