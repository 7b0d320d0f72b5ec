#include "stack/unwinder_pipe.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"
#include "loader/patch.h"

enum {
    NO_DESCRIPTOR = INT_MAX /* above any that the kernel hands out */
};

static int open_pipe(int ends[2])
{
    ends[0] = ends[1] = NO_DESCRIPTOR;
    return 0;
}

/* The pipe is recognised by its one-byte reads and writes. Its descriptor cannot be used for that,
 * since the job's own copy of libunwind may have opened a real pipe already. */
static ssize_t read_pipe(int descriptor, void *out, size_t size)
{
    if (size != 1)
        return read(descriptor, out, size);
    errno = EAGAIN;
    return -1;
}

/* Tests whether `data` is readable. rt_sigprocmask reads its mask before it checks the invalid
 * request, so it fails with EINVAL if the memory is readable and with EFAULT if not. */
static ssize_t write_pipe(int descriptor, const void *data, size_t size)
{
    if (size != 1)
        return write(descriptor, data, size);
    uintptr_t word = (uintptr_t)data - (uintptr_t)data % sizeof(uint64_t);
    if (syscall(SYS_rt_sigprocmask, -1, word, NULL, sizeof(uint64_t)) != 0 && errno == EINVAL)
        return 1;
    errno = EFAULT;
    return -1;
}

static long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    return number == SYS_write ? write_pipe((int)a, (const void *)b, (size_t)c)
                               : syscall(number, a, b, c, d, e, f);
}

bool unwinder_pipe_replace(const void *function)
{
    static const struct {
        const char *name;
        void *replacement;
    } imports[] = {
        {"syscall", system_call}, {"write", write_pipe}, {"read", read_pipe},
        {"pipe2", open_pipe},     {"pipe", open_pipe},
    };
    struct elf_object library;
    bool is_replaced = elf_find_holder(function, &library);
    for (size_t i = 0; is_replaced && i < LENGTH(imports); i++) {
        void **slot = patch_find_import(&library, imports[i].name);
        is_replaced = !slot || patch_write(&library, slot, imports[i].replacement);
    }
    return is_replaced;
}
