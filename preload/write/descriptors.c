/* These are raw system calls, since a library that follows the job's descriptors by wrapping libc
 * would take ours for the job's. */
#include "write/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OWN_DESCRIPTORS "/proc/thread-self/fd"

enum {
    LOWEST_DESCRIPTOR = 200,
    /* The headers of older systems lack these two. */
    CLOSE_RANGE_CALL = 436,
    CLOSE_RANGE_IN_A_COPY = 1 << 1,
};

static int open_directory(const char *path, int flags)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_DIRECTORY | O_CLOEXEC | flags);
}

static void close_all_listed(int listing)
{
    _Alignas(struct dirent64) char entries[4096];
    for (long size; (size = syscall(SYS_getdents64, listing, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            long descriptor = strtol(entry->d_name, NULL, 10);
            if (entry->d_name[0] != '.' && descriptor != listing)
                syscall(SYS_close, descriptor);
            at += entry->d_reclen;
        }
    }
    syscall(SYS_close, listing);
}

/* For Linux before 5.9, which has no close_range. The copies must be closed, or the reader of one
 * of the job's pipes would never see its end. */
static bool copy_table_and_empty_it(void)
{
    if (syscall(SYS_access, OWN_DESCRIPTORS, R_OK) != 0 || syscall(SYS_unshare, CLONE_FILES) != 0)
        return false;
    syscall(SYS_close, STDIN_FILENO); /* the table may be full */
    close_all_listed(open_directory(OWN_DESCRIPTORS, O_RDONLY));
    return true;
}

/* Fills the low numbers, so that `open` returns a high one. A library that wraps `open` would
 * otherwise see the writer take descriptor 0, and think that it is stdin. */
static void occupy_low_numbers(void)
{
    long first = open_directory("/", O_PATH), last = first;
    for (long next; last < LOWEST_DESCRIPTOR && (next = syscall(SYS_dup, first)) >= 0;)
        last = next;
    syscall(SYS_close, last);
}

bool descriptors_make_private(void)
{
    if (syscall(CLOSE_RANGE_CALL, 0, ~0U, CLOSE_RANGE_IN_A_COPY) != 0 && !copy_table_and_empty_it())
        return false;
    occupy_low_numbers();
    return true;
}

int descriptors_move_up(int descriptor)
{
    if (descriptor < 0 || descriptor >= LOWEST_DESCRIPTOR)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    if (moved < 0 && descriptor > STDERR_FILENO)
        return descriptor;
    /* It must not take the number of a closed stderr, to which the job may still write. */
    if (moved < 0)
        moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    syscall(SYS_close, descriptor);
    return moved;
}
