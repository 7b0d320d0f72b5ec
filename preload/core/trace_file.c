/* Plain writes, not a shared mapping: a full disk is then an error and never a SIGBUS. */
#include "core/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "format/trace_tail.h"

enum {
    BUFFER_SIZE = 128 * 1024,
    LARGEST_RECORD =
        sizeof(struct record_header) + UINT8_MAX + (size_t)TRACE_MAX_STRINGS * TRACE_MAX_STRING,
    /* Clear of the low numbers that programs assume are theirs. */
    LOWEST_DESCRIPTOR = 200,
};

static char path[PATH_MAX];
static char unnamed_path[PATH_MAX + sizeof TRACE_UNNAMED_SUFFIX];
static int descriptor = -1;
static struct stat identity;
static size_t bytes_written;
static unsigned char buffer[BUFFER_SIZE];
static size_t buffered;
static const char *problem; /* where errno has no words for it */

static void make_directories(const char *directory)
{
    char partial[PATH_MAX];
    snprintf(partial, sizeof partial, "%s", directory);
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(partial, 0777);
        *slash = '/';
    }
    mkdir(partial, 0777);
}

static bool open_file(const char *name, int flags)
{
    int cancel_state; /* a thread that was cancelled here would keep the recorder's lock */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int low = open(name, O_WRONLY | O_CLOEXEC | flags, 0666);
    pthread_setcancelstate(cancel_state, NULL);
    if (low < 0)
        return false;
    descriptor = fcntl(low, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    /* Never in the place of a closed stderr, to which the job may still write. */
    if (descriptor < 0 && low <= STDERR_FILENO)
        descriptor = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (descriptor < 0 && low > STDERR_FILENO)
        descriptor = low;
    else
        syscall(SYS_close, low);
    return fstat(descriptor, &identity) == 0;
}

/* The job may have closed our descriptor, and reused its number for a file of its own. */
static bool descriptor_is_ours(struct stat *now)
{
    return fstat(descriptor, now) == 0 && now->st_dev == identity.st_dev &&
           now->st_ino == identity.st_ino;
}

static void put(const void *data, size_t size)
{
    if (size > 0)
        memcpy(buffer + buffered, data, size);
    buffered += size;
}

bool trace_file_create(const char *directory, const char *host)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (snprintf(path, sizeof path, "%s/%s-%d-%llx%08lx" TRACE_SUFFIX, directory, host, getpid(),
                 (long long)now.tv_sec, now.tv_nsec) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return false;
    }
    make_directories(directory);
    struct trace_header header = {.version = TRACE_VERSION, .size = sizeof header};
    memcpy(header.magic, TRACE_MAGIC, sizeof header.magic);
    put(&header, sizeof header);
    snprintf(unnamed_path, sizeof unnamed_path, "%s" TRACE_UNNAMED_SUFFIX, path);
    return open_file(unnamed_path, O_CREAT | O_EXCL);
}

static bool can_write(void)
{
    struct stat now;
    struct rlimit limit;
    if (!descriptor_is_ours(&now) && !(open_file(path, 0) && descriptor_is_ours(&now)))
        return false;
    if (now.st_nlink == 0 || (size_t)now.st_size < bytes_written) {
        problem = now.st_nlink == 0 ? "it was deleted" : "something else truncated it";
        return false;
    }
    /* Writing past the limit would raise SIGXFSZ in the job. */
    errno = EFBIG;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes_written + buffered <= limit.rlim_cur;
}

static bool write_at(size_t offset, const unsigned char *data, size_t size)
{
    if (!can_write())
        return false;
    for (size_t done = 0; done < size;) {
        errno = ENOSPC;
        ssize_t part = pwrite(descriptor, data + done, size - done, (off_t)(offset + done));
        if (part <= 0 && errno != EINTR)
            return false;
        done += part > 0 ? (size_t)part : 0;
    }
    return true;
}

/* It is named even if nothing could be written, so that a report knows of the process. */
static bool write_and_name(void)
{
    bool written = write_at(0, buffer, buffered);
    int cause = errno;
    if (rename(unnamed_path, path) == 0) {
        errno = cause;
        return written;
    }
    /* Some file systems cannot rename. */
    close(descriptor);
    descriptor = -1;
    unlink(unnamed_path);
    return open_file(path, O_CREAT | O_EXCL) && write_at(0, buffer, buffered);
}

bool trace_file_flush(void)
{
    if (buffered == 0)
        return true;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool written = bytes_written ? write_at(bytes_written, buffer, buffered) : write_and_name();
    pthread_setcancelstate(cancel_state, NULL);
    bytes_written += buffered;
    buffered = 0;
    return written;
}

bool trace_file_rewrite(size_t offset, const void *data, size_t size)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool written = write_at(offset, data, size);
    pthread_setcancelstate(cancel_state, NULL);
    return written;
}

size_t trace_file_size(void)
{
    return bytes_written + buffered;
}

static void put_zeros(enum record_type type, size_t size)
{
    struct record_header header = {(uint16_t)(sizeof header + size), type, 0};
    put(&header, sizeof header);
    memset(buffer + buffered, 0, size);
    buffered += size;
}

bool trace_file_reserve(enum record_type type, size_t size, size_t *offset)
{
    if (!trace_file_flush())
        return false;
    size_t past_page = (bytes_written + sizeof(struct record_header)) % TAIL_PAGE;
    put_zeros(RECORD_PADDING, TAIL_PAGE - past_page);
    put_zeros(type, size);
    *offset = trace_file_size() - size;
    return true;
}

const char *trace_file_problem(void)
{
    return problem ? problem : strerror(errno);
}

bool trace_file_append(enum record_type type, const void *fixed, size_t fixed_size,
                       const char *const *strings)
{
    if (BUFFER_SIZE - buffered < LARGEST_RECORD && !trace_file_flush())
        return false;
    while (fixed_size > 0 && ((const unsigned char *)fixed)[fixed_size - 1] == 0)
        fixed_size--;
    size_t start = buffered;
    buffered += sizeof(struct record_header);
    put(fixed, fixed_size);
    for (size_t i = 0; strings && i < TRACE_MAX_STRINGS && strings[i]; i++) {
        put(strings[i], strnlen(strings[i], TRACE_MAX_STRING - 1));
        put("", 1);
    }
    struct record_header header = {(uint16_t)(buffered - start), type, (uint8_t)fixed_size};
    memcpy(buffer + start, &header, sizeof header);
    return true;
}

bool trace_file_take_back(size_t size)
{
    bytes_written -= size;
    return can_write() && ftruncate(descriptor, (off_t)bytes_written) == 0;
}

void trace_file_abandon(void)
{
    struct stat now;
    if (descriptor >= 0 && descriptor_is_ours(&now))
        syscall(SYS_close, descriptor);
    descriptor = -1;
    buffered = 0;
    bytes_written = 0;
}
