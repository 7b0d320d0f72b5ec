/* The wrappers return the next allocator's blocks unchanged, so free needs no wrapper. */
#include "interpose/libc/host_allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "api/torch_symbols.h"
#include "loader/patch.h"
#include "track/host/host_allocs.h"

// clang-format off
/* (name, result, its value on failure, parameters, arguments, the size) */
#define ALLOCATORS(F) \
    F(malloc, void *, NULL, (size_t size), (size), size) \
    F(calloc, void *, NULL, (size_t count, size_t size), (count, size), count * size) \
    F(realloc, void *, NULL, (void *block, size_t size), (block, size), size) \
    F(aligned_alloc, void *, NULL, (size_t alignment, size_t size), (alignment, size), size) \
    F(memalign, void *, NULL, (size_t alignment, size_t size), (alignment, size), size) \
    F(posix_memalign, int, ENOMEM, (void **out, size_t alignment, size_t size), (out, alignment, size), size) \
    F(valloc, void *, NULL, (size_t size), (size), size) \
    F(pvalloc, void *, NULL, (size_t size), (size), size)

#define DECLARE(name, result, failure, parameters, ...) static result (*next_##name) parameters; /* NOLINT */
#define RESOLVE(name, ...) next_##name = dlsym(RTLD_NEXT, #name);

/* The slow path is a function of its own, so that the fast one needs no stack frame. A thread's
 * first call is always slow. */
#define WRAP(name, result, failure, parameters, arguments, bytes) \
    static __attribute__((noinline)) result slow_##name(UNPACK parameters, const void *caller) \
    { \
        find_next_allocator(); \
        if (!has_next_allocator) \
            return failure; \
        host_allocs_count(bytes, caller); \
        return next_##name arguments; \
    } \
    EXPORT result name parameters /* NOLINT */ \
    { \
        if (host_allocs_count_quickly()) \
            return next_##name arguments; \
        return slow_##name(UNPACK arguments, __builtin_return_address(0)); \
    }
// clang-format on

ALLOCATORS(DECLARE)
static volatile bool has_next_allocator;

/* The first allocation does this, before there are threads. Up to glibc 2.33 dlsym calls calloc for
 * its error state, and does without if that fails. */
__attribute__((constructor, noinline)) static void find_next_allocator(void)
{
    static volatile bool is_started;
    if (is_started)
        return;
    is_started = true;
    int saved_errno = errno;
    ALLOCATORS(RESOLVE)
    errno = saved_errno;
    has_next_allocator = true;
}

ALLOCATORS(WRAP)

/* operator new is not exported from here: a library with its own operator delete would then be
 * given another allocator's blocks. */
static void *(*allocators_new)(size_t);

static void *counted_new(size_t size)
{
    if (!host_allocs_count_quickly())
        host_allocs_count(size, NULL);
    return allocators_new(size);
}

void host_allocator_attach(void)
{
    static const char *const libraries[] = {TORCH_C10_LIBRARY, TORCH_C10_CUDA_LIBRARY,
                                            TORCH_CPU_LIBRARY, TORCH_CUDA_LIBRARY,
                                            TORCH_PYTHON_LIBRARY};
    Dl_info of_new, of_malloc;
    void *function = dlsym(RTLD_DEFAULT, CXX_NEW);
    if (!function || !dladdr(function, &of_new) || !dladdr(next_malloc, &of_malloc) ||
        of_new.dli_fbase != of_malloc.dli_fbase)
        return;
    allocators_new = function;
    for (size_t i = 0; i < LENGTH(libraries); i++) {
        struct elf_object object;
        void **slot = elf_find(libraries[i], &object) ? patch_find_import(&object, CXX_NEW) : NULL;
        if (slot && *slot == function)
            patch_write(&object, slot, counted_new);
    }
}
