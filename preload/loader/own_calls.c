#include "loader/own_calls.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "loader/fork_guard.h"
#include "loader/loaded_objects.h"

void *__real_dlopen(const char *, int), *__wrap_dlopen(const char *, int);
void *__real_dlsym(void *, const char *), *__wrap_dlsym(void *, const char *);
void *__wrap_dlvsym(void *, const char *, const char *);
int __real_dl_iterate_phdr(object_visitor *, void *);
int __wrap_dl_iterate_phdr(object_visitor *, void *);

/* From 2.34, glibc keeps a thread's error behind one pointer in static thread-local storage. This
 * is its distance from the thread pointer, or 0 if it is not known. */
static uintptr_t error_offset;

static uintptr_t thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* The first call hands the message out, and the second frees it. */
static void discard_error(void)
{
    dlerror();
    dlerror();
}

/* The name is private to glibc, so it is trusted only if it behaves as expected. */
void loader_find_error_slot(void)
{
    void *volatile *slot = __real_dlvsym(RTLD_NEXT, "__libc_dlerror_result", "GLIBC_PRIVATE");
    bool is_slot = slot && !*slot && !__real_dlsym(RTLD_NEXT, "no such symbol") && *slot;
    discard_error();
    if (is_slot && !*slot)
        error_offset = (uintptr_t)slot - thread_pointer();
}

static void *set_error_aside(void)
{
    if (!error_offset)
        return NULL;
    void **slot = (void **)(thread_pointer() + error_offset);
    void *error = *slot;
    *slot = NULL;
    return error;
}

static void put_error_back(void *const *error)
{
    discard_error();
    if (*error)
        *(void **)(thread_pointer() + error_offset) = *error;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define KEEP_ERROR __attribute__((cleanup(put_error_back), unused)) void *error = set_error_aside()

void *__wrap_dlopen(const char *path, int flags)
{
    KEEP_ERROR;
    return __real_dlopen(path, flags);
}

void *__wrap_dlsym(void *library, const char *symbol)
{
    KEEP_ERROR;
    return __real_dlsym(library, symbol);
}

void *__wrap_dlvsym(void *library, const char *symbol, const char *version)
{
    KEEP_ERROR;
    return __real_dlvsym(library, symbol, version);
}

int __wrap_dl_iterate_phdr(object_visitor *visit, void *data)
{
    fork_guard_enter();
    int result = __real_dl_iterate_phdr(visit, data);
    fork_guard_leave();
    return result;
}
