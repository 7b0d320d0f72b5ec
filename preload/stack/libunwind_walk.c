/* libunwind is opened privately, not linked. It exports _Unwind_RaiseException and its kin, and
 * in the global scope it would take over the job's C++ exception handling. */
#include "stack/libunwind_walk.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <stdatomic.h>

#include "base/compiler.h"
#include "base/config.h"
#include "loader/loaded_objects.h"
#include "loader/patch.h"
#include "stack/unwinder_pipe.h"

/* Threads may race to fill this in: they store the same values. A once-lock could deadlock with a
 * thread that calls CUDA from a library constructor, under the loader's lock. */
static struct {
    int (*_Atomic get_context)(unw_context_t *);
    int (*_Atomic init_local)(unw_cursor_t *, unw_context_t *);
    int (*_Atomic step)(unw_cursor_t *);
    int (*_Atomic get_register)(unw_cursor_t *, unw_regnum_t, unw_word_t *);
    void (*_Atomic flush_cache)(unw_addr_space_t, unw_word_t, unw_word_t);
    unw_addr_space_t *_Atomic address_space;
} libunwind;

static _Atomic enum {
    UNTRIED = 0,
    LOADED,
    MISSING
} state;

static _Atomic uint64_t unloads_seen;

static THREAD_LOCAL uintptr_t stepping_from; /* 0 in the job's own use of libunwind */

static void *open_sibling(const char *name)
{
    char path[PATH_MAX];
    config_sibling_path(path, name);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* For a build folder that was copied to a machine with no libunwind. */
static void *open_build_folders_copy(void)
{
    if (!dlopen("liblzma.so.5", RTLD_NOW | RTLD_LOCAL))
        open_sibling("lib/liblzma.so.5");
    return open_sibling("lib/libunwind.so.8");
}

/* The job's own copy is preferred, because the loader could bind a second copy's internal calls to
 * it. The copy in our wheel has its own SONAME, so the loader never gives it to the job by
 * mistake. */
static void *open_libunwind(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    if (!library)
        library = open_sibling("lib/libunwind-stalltrace.so.8");
    if (!library)
        library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    return library ? library : open_build_folders_copy();
}

static bool bind_symbols(void *library)
{
    libunwind.get_context = dlsym(library, STRINGIFY(unw_tdep_getcontext));
    libunwind.init_local = dlsym(library, STRINGIFY(unw_init_local));
    libunwind.step = dlsym(library, STRINGIFY(unw_step));
    libunwind.get_register = dlsym(library, STRINGIFY(unw_get_reg));
    libunwind.flush_cache = dlsym(library, STRINGIFY(unw_flush_cache));
    libunwind.address_space = dlsym(library, STRINGIFY(unw_local_addr_space));
    return libunwind.get_context && libunwind.init_local && libunwind.step &&
           libunwind.get_register && libunwind.flush_cache && libunwind.address_space;
}

static int iterate_objects(object_visitor *visit, void *data)
{
    return stepping_from ? loaded_objects_visit_holder((void *)(stepping_from - 1), visit, data)
                         : dl_iterate_phdr(visit, data);
}

/* libunwind would take the loader's lock to look for each frame's object. */
static void avoid_loader_lock(void)
{
    struct elf_object library;
    void **slot = elf_find_holder(libunwind.step, &library)
                      ? patch_find_import(&library, "dl_iterate_phdr")
                      : NULL;
    if (slot)
        patch_write(&library, slot, iterate_objects);
}

void libunwind_load(void)
{
    if (state != UNTRIED)
        return;
    void *library = open_libunwind();
    bool loaded = library && bind_symbols(library) && unwinder_pipe_replace(libunwind.step);
    if (loaded)
        avoid_loader_lock();
    state = loaded ? LOADED : MISSING;
}

bool libunwind_walk(frame_visitor *visit, void *data)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_word_t address, low, high;
    if (state != LOADED)
        return false;
    uint64_t unloads = modules_unloads();
    if (atomic_exchange(&unloads_seen, unloads) != unloads)
        libunwind.flush_cache(*libunwind.address_space, 0, 0);
    if (libunwind.get_context(&context) != 0 || libunwind.init_local(&cursor, &context) != 0)
        return false;
    for (bool goes_on = true; goes_on;) {
        if (libunwind.get_register(&cursor, UNW_REG_IP, &address) != 0 ||
            libunwind.get_register(&cursor, UNW_REG_SP, &low) != 0)
            break;
        stepping_from = address;
        goes_on = !unwinder_is_outermost(address) && libunwind.step(&cursor) > 0 &&
                  libunwind.get_register(&cursor, UNW_REG_SP, &high) == 0;
        stepping_from = 0;
        goes_on &= visit(address, (struct address_range){low, goes_on ? high : low}, data);
    }
    return true;
}
