/* Preloaded, it makes STALLTRACE_OUT a slow file system. It knows libc's calls and raw ones.
 *   DISK_DELAY_MS  each call on that folder, or on a file in it, takes this much longer
 *   DISK_SPINS     if set, that time is spent on the CPU, not asleep
 *   DISK_HOLD      while a file of this name exists, writes do not return
 *   DISK_LOG       each call adds a line to this file: the thread's name, and the call's
 *   DISK_KERNEL    "old" has no close_range, and "confined" no unshare either */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

static const char *folder, *hold, *log_path, *kernel;
static long delay_ns;
static bool spins;

__attribute__((constructor)) static void read_settings(void)
{
    const char *delay = getenv("DISK_DELAY_MS");
    delay_ns = delay ? (long)(strtod(delay, NULL) * 1e6) : 0;
    spins = getenv("DISK_SPINS");
    hold = getenv("DISK_HOLD");
    log_path = getenv("DISK_LOG");
    kernel = getenv("DISK_KERNEL");
    folder = getenv("STALLTRACE_OUT");
}

/* Makes a system call that bypasses the wrappers here. It returns an error as a negative number. */
static long raw(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static bool is_slow_path(long path)
{
    return folder && path && strncmp((const char *)path, folder, strlen(folder)) == 0;
}

static bool is_slow_descriptor(long descriptor)
{
    char link[64], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", (int)descriptor);
    long size = raw(SYS_readlink, (long)link, (long)path, sizeof path - 1, 0, 0, 0);
    path[size > 0 ? size : 0] = '\0';
    return is_slow_path((long)path);
}

static void log_call(const char *call)
{
    char thread[16] = "", line[64];
    prctl(PR_GET_NAME, thread);
    long size = snprintf(line, sizeof line, "%s %s\n", thread, call);
    long file = raw(SYS_open, (long)log_path, O_WRONLY | O_APPEND | O_CREAT, 0666, 0, 0, 0);
    raw(SYS_write, file, (long)line, size, 0, 0, 0);
    raw(SYS_close, file, 0, 0, 0, 0, 0);
}

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void sleep_for(long ns)
{
    raw(SYS_nanosleep, (long)&(struct timespec){ns / 1000000000, ns % 1000000000}, 0, 0, 0, 0, 0);
}

static void be_slow(const char *call)
{
    if (log_path)
        log_call(call);
    for (long end = now_ns() + delay_ns; now_ns() < end;)
        if (!spins)
            sleep_for(delay_ns);
    if (!hold || !strstr(call, "write") || raw(SYS_access, (long)hold, 0, 0, 0, 0, 0) != 0)
        return;
    if (log_path)
        log_call("held");
    while (raw(SYS_access, (long)hold, 0, 0, 0, 0, 0) == 0)
        sleep_for(2000000);
}

// clang-format off
/* (libc's name, the system call, whether it is on the slow file system) */
#define FD(argument) is_slow_descriptor(argument)
#define PATH(argument) is_slow_path(argument)
#define CALLS(F) \
    F(open64, open, PATH(a)) F(openat64, openat, PATH(b)) F(stat64, stat, PATH(a)) \
    F(lstat64, lstat, PATH(a)) F(fstatat64, newfstatat, FD(a) || PATH(b)) \
    F(statx, statx, FD(a) || PATH(b)) F(access, access, PATH(a)) F(mkdir, mkdir, PATH(a)) \
    F(rename, rename, PATH(a)) F(unlink, unlink, PATH(a)) F(statfs64, statfs, PATH(a)) \
    F(fstat64, fstat, FD(a)) F(fstatfs64, fstatfs, FD(a)) F(write, write, FD(a)) \
    F(pwrite64, pwrite64, FD(a)) F(writev, writev, FD(a)) F(pwritev64, pwritev, FD(a)) \
    F(lseek64, lseek, FD(a)) F(ftruncate64, ftruncate, FD(a)) F(fallocate64, fallocate, FD(a)) \
    F(fsync, fsync, FD(a)) F(fdatasync, fdatasync, FD(a)) F(close, close, FD(a))

/* All arguments are in registers, so one signature serves for every call. */
#define WRAP(name, call, is_slow) \
    long wrap_##name(long a, long b, long c, long d, long e, long f) __asm__(#name); \
    long wrap_##name(long a, long b, long c, long d, long e, long f) \
    { \
        return slow_syscall(SYS_##call, a, b, c, d, e, f); \
    }
#define CASE(name, call, is_slow) case SYS_##call: return (is_slow) ? #call : NULL;
// clang-format on

static const char *slow_call(long number, long a, long b)
{
    switch (number) {
        CALLS(CASE)
    default:
        return NULL;
    }
}

static bool is_refused(long number)
{
    return kernel && (number == SYS_close_range ||
                      (number == SYS_unshare && strcmp(kernel, "confined") == 0));
}

long slow_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
long slow_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    const char *call = slow_call(number, a, b);
    if (call)
        be_slow(call);
    long result = is_refused(number) ? -ENOSYS : raw(number, a, b, c, d, e, f);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

CALLS(WRAP)
