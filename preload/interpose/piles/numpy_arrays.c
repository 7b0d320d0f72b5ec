/* NumPy tells tracemalloc of the memory of every array, even if that is off. The two calls are
 * patched and not interposed, because an executable with Python built in comes before any preloaded
 * library. */
#include <dlfcn.h>

#include "interpose/piles/sources.h"
#include "loader/patch.h"
#include "track/host/piles.h"

#define TRACK "PyTraceMalloc_Track"
#define UNTRACK "PyTraceMalloc_Untrack"

enum {
    ARRAY_DOMAIN = 389047 /* np.lib.tracemalloc_domain. Some releases use others too. */
};

static int (*track)(unsigned domain, uintptr_t block, size_t size);
static int (*untrack)(unsigned domain, uintptr_t block);

static int on_track(unsigned domain, uintptr_t block, size_t size)
{
    if (domain == ARRAY_DOMAIN)
        piles_add_block(PILE_ARRAYS, block, size);
    return track(domain, block, size);
}

static int on_untrack(unsigned domain, uintptr_t block)
{
    if (domain == ARRAY_DOMAIN)
        piles_remove(PILE_ARRAYS, block);
    return untrack(domain, block);
}

bool numpy_arrays_attach(const void *array_type)
{
    struct elf_object numpy;
    if (!elf_find_holder(array_type, &numpy))
        return false;
    void **track_slot = patch_find_import(&numpy, TRACK);
    void **untrack_slot = patch_find_import(&numpy, UNTRACK);
    track = dlsym(RTLD_DEFAULT, TRACK);
    untrack = dlsym(RTLD_DEFAULT, UNTRACK);
    return track_slot && untrack_slot && track && untrack &&
           patch_write(&numpy, untrack_slot, on_untrack) &&
           patch_write(&numpy, track_slot, on_track);
}
