/* Plain writes, not a shared mapping: a full disk is then an error and never a SIGBUS. */
#include "write/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "write/descriptors.h"

static const char *folder;
static char path[PATH_MAX];
static char unnamed_path[PATH_MAX + sizeof TRACE_UNNAMED_SUFFIX];
static int descriptor = -1;
static struct stat identity;
static size_t records_size; /* in the file, without an end */
static bool has_end;
static const char *problem; /* a failure that has no errno */

bool trace_file_begin(const char *directory, const char *host)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (snprintf(path, sizeof path, "%s/%s-%d-%llx%08lx" TRACE_SUFFIX, directory, host, getpid(),
                 (long long)now.tv_sec, now.tv_nsec) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return false;
    }
    snprintf(unnamed_path, sizeof unnamed_path, "%s" TRACE_UNNAMED_SUFFIX, path);
    folder = directory;
    records_size = 0;
    has_end = false;
    problem = NULL;
    return true;
}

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
    descriptor = descriptors_move_up(open(name, O_WRONLY | O_CLOEXEC | flags, 0666));
    return descriptor >= 0 && fstat(descriptor, &identity) == 0;
}

static bool create_unnamed(void)
{
    if (open_file(unnamed_path, O_CREAT | O_EXCL))
        return true;
    make_directories(folder);
    return open_file(unnamed_path, O_CREAT | O_EXCL);
}

/* A job that shares our descriptors may have closed this one, and reused its number. */
static bool descriptor_is_ours(struct stat *now)
{
    return descriptor >= 0 && fstat(descriptor, now) == 0 && now->st_dev == identity.st_dev &&
           now->st_ino == identity.st_ino;
}

static bool is_open_and_whole(void)
{
    struct stat now;
    if (!descriptor_is_ours(&now)) {
        if (!open_file(path, 0))
            return false;
        now = identity;
    }
    if (now.st_nlink == 0)
        problem = "it was deleted";
    else if ((size_t)now.st_size < records_size)
        problem = "something else truncated it";
    return !problem;
}

/* Writing past the limit would raise SIGXFSZ. */
static bool may_grow_to(size_t size)
{
    struct rlimit limit;
    errno = EFBIG;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

static bool write_at(size_t offset, struct trace_piece piece)
{
    for (size_t done = 0; done < piece.size;) {
        errno = ENOSPC;
        ssize_t part =
            pwrite(descriptor, piece.bytes + done, piece.size - done, (off_t)(offset + done));
        if (part <= 0 && errno != EINTR)
            return false;
        done += part > 0 ? (size_t)part : 0;
    }
    return true;
}

/* In this order, so that after a kill the totals are never ahead of the records, and a trace that
 * has an end record is complete. */
static bool write_pieces(const struct trace_batch *batch)
{
    size_t end_offset = records_size + batch->records.size;
    return may_grow_to(end_offset + batch->end.size) && write_at(records_size, batch->records) &&
           write_at(batch->rewritten_offset, batch->rewritten) && write_at(end_offset, batch->end);
}

/* The file gets its final name even if nothing could be written, so that a report knows of the
 * process. */
static bool write_first(const struct trace_batch *batch)
{
    if (!create_unnamed())
        return false;
    bool written = write_pieces(batch);
    int cause = errno;
    if (rename(unnamed_path, path) == 0) {
        errno = cause;
        return written;
    }
    /* Some file systems cannot rename. */
    trace_file_close();
    unlink(unnamed_path);
    return open_file(path, O_CREAT | O_EXCL) && write_pieces(batch);
}

static bool write_next(const struct trace_batch *batch)
{
    return is_open_and_whole() && (!has_end || ftruncate(descriptor, (off_t)records_size) == 0) &&
           write_pieces(batch);
}

bool trace_file_is_changed_by(const struct trace_batch *batch)
{
    return has_end || batch->records.size > 0 || batch->rewritten.size > 0 || batch->end.size > 0;
}

const char *trace_file_write(const struct trace_batch *batch)
{
    if (!(records_size == 0 ? write_first(batch) : write_next(batch)))
        return problem ? problem : strerror(errno);
    records_size += batch->records.size;
    has_end = batch->end.size > 0;
    return NULL;
}

void trace_file_close(void)
{
    struct stat now;
    if (descriptor_is_ours(&now))
        close(descriptor);
    descriptor = -1;
}

void trace_file_forget_descriptor(void)
{
    descriptor = -1;
}
