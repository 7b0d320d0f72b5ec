/* Triton, and others, open the driver themselves and take its launch functions by dlsym.
 *
 * dlsym tells its caller by the return address, and searches by that for RTLD_NEXT and
 * RTLD_DEFAULT. So this wrapper only chooses a function, and jumps to it with the stack as it was.
 * It may run before any constructor, even from inside an allocator's or a sanitizer's start. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

#include "interpose/cuda/driver.h"
#include "loader/own_calls.h"

#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void *dlsym_fn(void *handle, const char *symbol);

dlsym_fn *choose_dlsym(void *handle, const char *symbol, const void *caller);

// clang-format off
__asm__(".pushsection .text\n"
        ".globl dlsym\n"
        ".type dlsym, @function\n"
        "dlsym:\n"
        "    .cfi_startproc\n"
        "    endbr64\n"
        "    mov (%rsp), %rdx\n"
        "    sub $24, %rsp\n"
        "    .cfi_adjust_cfa_offset 24\n"
        "    mov %rdi, (%rsp)\n"
        "    mov %rsi, 8(%rsp)\n"
        "    call choose_dlsym\n"
        "    mov (%rsp), %rdi\n"
        "    mov 8(%rsp), %rsi\n"
        "    add $24, %rsp\n"
        "    .cfi_adjust_cfa_offset -24\n"
        "    jmp *%rax\n"
        "    .cfi_endproc\n"
        ".size dlsym, . - dlsym\n"
        ".popsection\n");
// clang-format on

static dlsym_fn *_Atomic next_dlsym;

/* dlvsym finds libc's, which then finds any interposer that comes between. */
BEFORE_SANITIZERS static dlsym_fn *find_next(void)
{
    if (!next_dlsym) {
        dlsym_fn *libcs = __real_dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        next_dlsym = libcs(RTLD_NEXT, "dlsym");
    }
    return next_dlsym;
}

static void *look_up_and_wrap(void *handle, const char *symbol)
{
    return driver_wrap_symbol(symbol, next_dlsym(handle, symbol));
}

/* The global scope comes first for every caller, so what the recorder finds there is what the
 * caller would. */
static bool is_wrapped(void *handle, const char *symbol, const void *caller)
{
    int saved_errno = errno;
    bool wraps = driver_wraps_symbol(symbol, caller) &&
                 (handle != RTLD_DEFAULT || next_dlsym(RTLD_DEFAULT, symbol));
    errno = saved_errno;
    return wraps;
}

BEFORE_SANITIZERS __attribute__((used)) dlsym_fn *choose_dlsym(void *handle, const char *symbol,
                                                               const void *caller)
{
    dlsym_fn *next = find_next();
    bool may_be_drivers = handle != RTLD_NEXT && symbol && symbol[0] == 'c' && symbol[1] == 'u';
    return may_be_drivers && is_wrapped(handle, symbol, caller) ? look_up_and_wrap : next;
}
