/* Preloaded, it stands in for file systems that cannot be mounted in a test. FAULT is one of:
 *   full       a write that would end past 20,000 bytes is cut short, and the next one fails
 *   read-only  no file can be made, even by root
 *   plain      a trace can be neither mapped nor renamed
 *   kill N     the process is killed half way through its Nth write */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ROOM = 20000
};

/* What follows the name, or NULL if the fault is another. */
static const char *fault(const char *name)
{
    const char *chosen = getenv("FAULT");
    return chosen && strncmp(chosen, name, strlen(name)) == 0 ? chosen + strlen(name) : NULL;
}

static int refuse(int cause)
{
    errno = cause;
    return -1;
}

static int is_trace(int descriptor)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".trace");
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

ssize_t pwrite64(int descriptor, const void *data, size_t size, off64_t offset)
{
    static long writes;
    const char *fatal = fault("kill");
    if (fatal && ++writes == strtol(fatal, NULL, 10)) {
        syscall(SYS_pwrite64, descriptor, data, size / 2, offset);
        raise(SIGKILL);
    }
    if (fault("full") && offset >= ROOM)
        return refuse(ENOSPC);
    if (fault("full") && offset + size > ROOM)
        size = ROOM - offset;
    return syscall(SYS_pwrite64, descriptor, data, size, offset);
}

int open64(const char *path, int flags, ...)
{
    if (fault("read-only") && (flags & O_CREAT))
        return refuse(EACCES);
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, 0666);
}

int rename(const char *from, const char *to)
{
    if (fault("plain") && strstr(from, ".trace"))
        return refuse(ENOSYS);
    return (int)syscall(SYS_renameat, AT_FDCWD, from, AT_FDCWD, to);
}

void *mmap64(void *address, size_t size, int protection, int flags, int descriptor, off64_t offset)
{
    if (descriptor >= 0 && fault("plain") && is_trace(descriptor)) {
        errno = ENODEV;
        return MAP_FAILED;
    }
    return (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, offset);
}

void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    return mmap64(address, size, protection, flags, descriptor, offset);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
