#include "interpose/forward.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>

#include "core/compiler.h"
#include "core/hash.h"
#include "stack/modules.h"

enum {
    CALL_SITES = 1024,
    MAX_PROBES = 16,
};

/* Runtimes outside the global scope, by call site. An entry is claimed once and never changes. */
static struct call_site {
    _Atomic uint64_t key;
    void *_Atomic target;
} call_sites[CALL_SITES];

static bool is_ours(const void *address)
{
    return range_holds(module_range((uintptr_t)forward_find), (uintptr_t)address);
}

/* Searches an object that is already loaded, and its dependencies. */
static void *find_from(const char *object, const char *symbol, const char *version)
{
    void *handle = object[0] ? dlopen(object, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle)
        return NULL;
    void *target = version ? dlvsym(handle, symbol, version) : dlsym(handle, symbol);
    Dl_info provider;
    if (target && is_ours(target))
        target = NULL;
    if (target && dladdr(target, &provider))
        dlopen(provider.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    dlclose(handle);
    return target;
}

struct nth_object {
    size_t index;
    char name[PATH_MAX];
};

static int copy_nth_name(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct nth_object *object = data;
    if (object->index-- > 0)
        return 0;
    snprintf(object->name, sizeof object->name, "%s", info->dlpi_name);
    return 1;
}

/* For a library that was renamed when it was bundled into a wheel. Names are copied out one at a
 * time, because dlopen inside dl_iterate_phdr can deadlock. */
static void *find_anywhere(const char *symbol, const char *version)
{
    struct nth_object object;
    void *target = NULL;
    for (size_t index = 0; !target; index++) {
        object.index = index;
        if (!dl_iterate_phdr(copy_nth_name, &object))
            break;
        target = find_from(object.name, symbol, version);
    }
    return target;
}

static void *find_by_name(const struct forward *forward, const char *version)
{
    void *target = find_from(forward->library, forward->symbol, version);
    return target ? target : find_anywhere(forward->symbol, version);
}

void *forward_find(struct forward *forward)
{
    int saved_errno = errno;
    void *target = dlsym(RTLD_NEXT, forward->symbol);
    if (!target)
        target = find_by_name(forward, NULL);
    forward->target = target;
    dlerror();
    errno = saved_errno;
    return target;
}

/* dlvsym skips the unversioned symbols of another interposer, which the loader would have bound. */
static void *find_global_cudart(const struct forward *forward)
{
    Dl_info next;
    void *unversioned = dlsym(RTLD_NEXT, forward->symbol);
    if (unversioned && dladdr(unversioned, &next) && !strstr(next.dli_fname, "libcudart"))
        return unversioned;
    return dlvsym(RTLD_NEXT, forward->symbol, forward->library);
}

static void *find_callers_cudart(const struct forward *forward, const void *caller)
{
    Dl_info object;
    void *target = dladdr(caller, &object)
                       ? find_from(object.dli_fname, forward->symbol, forward->library)
                       : NULL;
    /* After a tail call, the return address is not in the library that made the call. */
    return target ? target : find_by_name(forward, forward->library);
}

static struct call_site *claim_call_site(uint64_t key)
{
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        struct call_site *site = &call_sites[(key + probe) % CALL_SITES];
        uint64_t held = site->key;
        if (held == 0 && atomic_compare_exchange_strong(&site->key, &held, key))
            return site;
        if (held == key)
            return site;
    }
    return NULL;
}

void *forward_find_cudart(struct forward *forward, const void *caller)
{
    struct call_site *site = claim_call_site(hash_word((uintptr_t)forward << 16, (uintptr_t)caller));
    void *target = site ? site->target : NULL;
    if (target)
        return target;
    int saved_errno = errno;
    target = find_global_cudart(forward);
    if (target) {
        forward->target = target;
    } else {
        target = find_callers_cudart(forward, caller);
        if (site)
            site->target = target;
    }
    dlerror();
    errno = saved_errno;
    return target;
}
