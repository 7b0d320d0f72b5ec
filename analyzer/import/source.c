#include "import/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/error.h"

enum {
    BUFFER_BYTES = 256 * 1024,
    ZLIB_BUFFER_BYTES = 64 * 1024, /* under half of that, so that zlib fills ours directly */
};

struct source {
    char *name;
    gzFile file;
    guint64 offset;
    gsize next, filled;
    guint8 buffer[BUFFER_BYTES];
};

Source *source_open(const char *path, GError **error)
{
    gboolean is_input = strcmp(path, "-") == 0;
    const char *name = is_input ? "standard input" : path;
    int descriptor = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    gzFile file = descriptor < 0 ? NULL : gzdopen(descriptor, "rb");
    if (!file) {
        fail(error, "cannot read %s: %s", name, g_strerror(errno));
        if (descriptor >= 0)
            close(descriptor);
        return NULL;
    }
    gzbuffer(file, ZLIB_BUFFER_BYTES);
    Source *source = g_new(Source, 1);
    source->name = g_strdup(name);
    source->file = file;
    source->offset = source->next = source->filled = 0;
    return source;
}

void source_close(Source *source)
{
    gzclose(source->file);
    g_free(source->name);
    g_free(source);
}

const char *source_name(const Source *source)
{
    return source->name;
}

guint64 source_offset(const Source *source)
{
    return source->offset;
}

static gboolean refill(Source *source, GError **error)
{
    int size = gzread(source->file, source->buffer, BUFFER_BYTES);
    source->next = 0;
    source->filled = (gsize)MAX(size, 0);
    if (size > 0)
        return TRUE;
    int cause = errno, status;
    gzerror(source->file, &status);
    if (status == Z_ERRNO)
        return fail(error, "cannot read %s: %s", source->name, g_strerror(cause));
    if (status == Z_BUF_ERROR)
        return fail(error, "%s is truncated: its gzip stream has no end", source->name);
    return status == Z_OK || fail(error, "%s is damaged: gzip cannot inflate it", source->name);
}

const guint8 *source_peek(Source *source, gsize *size, GError **error)
{
    gboolean is_read = source->next < source->filled || refill(source, error);
    *size = source->filled - source->next;
    return is_read ? source->buffer + source->next : NULL;
}

void source_skip(Source *source, gsize size)
{
    source->next += size;
    source->offset += size;
}

gboolean source_read(Source *source, void *out, guint64 size, GError **error)
{
    for (guint64 done = 0; done < size;) {
        gsize available;
        const guint8 *bytes = source_peek(source, &available, error);
        if (!bytes)
            return FALSE;
        if (available == 0)
            return fail(error, "%s is truncated: it ends after %" G_GUINT64_FORMAT " bytes",
                        source->name, source->offset);
        gsize taken = MIN(available, size - done);
        if (out)
            memcpy((guint8 *)out + done, bytes, taken);
        source_skip(source, taken);
        done += taken;
    }
    return TRUE;
}
