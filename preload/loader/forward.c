#include "loader/forward.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/warn.h"
#include "loader/exports.h"

enum {
    CALL_SITES = 4096
};

/* Runtimes outside the global scope, by call site. `check` is the key XOR the target, so an entry
 * that two threads wrote at once matches neither. */
static struct call_site {
    _Atomic uint64_t check;
    atomic_uintptr_t target;
} call_sites[CALL_SITES];

static struct forward *_Atomic resolved;
static _Atomic uint64_t unloads;

static void remember(struct forward *forward, void *target)
{
    if (!atomic_exchange(&forward->is_listed, true)) {
        forward->next = resolved;
        while (!atomic_compare_exchange_weak(&resolved, &forward->next, forward))
            continue;
    }
    forward->target = target;
}

void forward_forget_targets(void)
{
    unloads++;
    for (struct forward *forward = resolved; forward; forward = forward->next)
        forward->target = NULL;
}

void *forward_find(struct forward *forward)
{
    int saved_errno = errno;
    void *target = dlsym(RTLD_NEXT, forward->symbol);
    if (!target)
        target = exports_find((struct export_query){forward->symbol, NULL, forward->library, NULL});
    remember(forward, target);
    errno = saved_errno;
    return target;
}

void *forward_optional(struct forward *forward)
{
    void *target = forward->is_missing ? NULL : forward_target(forward);
    if (!target)
        forward->is_missing = true;
    return target;
}

void *forward_fail(const struct forward *forward)
{
    warn_user("undefined symbol: %s", forward->symbol);
    abort();
}

/* A wheel may add a hash to the name, as in libcudart-1a2b3c.so.12. */
static bool is_any_version_of(const char *path, const char *soname)
{
    return memmem(path, strlen(path), soname, strcspn(soname, ".")) != NULL;
}

/* dlvsym skips the unversioned symbols of another interposer, which the loader would have bound. */
static void *find_global(const struct forward *forward)
{
    Dl_info next;
    void *target = dlsym(RTLD_NEXT, forward->symbol);
    if (forward->is_versioned &&
        (!target || !dladdr(target, &next) || is_any_version_of(next.dli_fname, forward->library)))
        target = dlvsym(RTLD_NEXT, forward->symbol, forward->library);
    return target;
}

void *forward_find_for(struct forward *forward, const void *caller)
{
    uint64_t key = hash_word(hash_word(unloads, (uintptr_t)forward), (uintptr_t)caller);
    struct call_site *site = &call_sites[key % CALL_SITES];
    uintptr_t cached = site->target;
    if (site->check == (key ^ cached))
        return (void *)cached;

    int saved_errno = errno;
    struct export_query query = {forward->symbol, forward->is_versioned ? forward->library : NULL,
                                 forward->library, caller};
    void *target = find_global(forward);
    if (target) {
        remember(forward, target);
    } else if ((target = exports_find(query))) {
        site->target = (uintptr_t)target;
        site->check = key ^ (uintptr_t)target;
    }
    errno = saved_errno;
    return target;
}
