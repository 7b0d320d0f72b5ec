#include "import/common/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"

enum {
    BUFFER_BYTES = 256 * 1024,
    ZLIB_BUFFER_BYTES = 64 * 1024, /* under half of ours, so zlib skips its own buffer */
};

struct zstd {
    ZSTD_DStream *stream;
    ZSTD_inBuffer input;
    gboolean is_in_frame;
    guint8 buffer[BUFFER_BYTES];
};

struct source {
    char *name;
    gzFile file;       /* zlib passes on what is not gzipped as it is */
    struct zstd *zstd; /* or NULL */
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
    source->zstd = NULL;
    source->offset = source->next = source->filled = 0;
    return source;
}

void source_close(Source *source)
{
    gzclose(source->file);
    if (source->zstd)
        ZSTD_freeDStream(source->zstd->stream);
    g_free(source->zstd);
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

static gboolean read_file(Source *source, guint8 *buffer, gsize *filled, GError **error)
{
    int size = gzread(source->file, buffer, BUFFER_BYTES);
    *filled = (gsize)MAX(size, 0);
    if (size > 0)
        return TRUE;
    int cause = errno, status;
    gzerror(source->file, &status);
    if (status == Z_ERRNO)
        return fail(error, "cannot read %s: %s", source->name, g_strerror(cause));
    if (status == Z_BUF_ERROR)
        return fail(error, "%s is truncated: its gzip stream has no end", source->name);
    if (status != Z_OK)
        return fail(error, "%s is damaged: gzip cannot inflate it", source->name);
    return TRUE;
}

/* pzstd begins a file with a frame that is to be skipped. */
static gboolean begins_with_zstd(const Source *source)
{
    guint32 magic = 0;
    memcpy(&magic, source->buffer, MIN(source->filled, sizeof magic));
    magic = GUINT32_FROM_LE(magic);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static void begin_zstd(Source *source)
{
    struct zstd *zstd = source->zstd = g_new0(struct zstd, 1);
    zstd->stream = ZSTD_createDStream();
    if (!zstd->stream)
        g_error("out of memory");
    /* The bytes that were read to find the magic number are zstd's first input. */
    memcpy(zstd->buffer, source->buffer, source->filled);
    zstd->input = (ZSTD_inBuffer){.src = zstd->buffer, .size = source->filled};
    source->filled = 0;
}

static gboolean refuse_zstd(const Source *source, size_t status, GError **error)
{
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return fail(error, "%s needs a zstd window of over 128 MB: unpack it first", source->name);
    return fail(error, "%s is damaged: zstd cannot unpack it (%s)", source->name,
                ZSTD_getErrorName(status));
}

static gboolean unpack_zstd(Source *source, GError **error)
{
    struct zstd *zstd = source->zstd;
    ZSTD_outBuffer output = {source->buffer, BUFFER_BYTES, 0};
    while (output.pos < output.size) {
        if (zstd->input.pos == zstd->input.size) {
            zstd->input.pos = 0;
            if (!read_file(source, zstd->buffer, &zstd->input.size, error))
                return FALSE;
        }
        if (zstd->input.size == 0 && !zstd->is_in_frame)
            break;
        size_t before = output.pos;
        size_t status = ZSTD_decompressStream(zstd->stream, &output, &zstd->input);
        if (ZSTD_isError(status))
            return refuse_zstd(source, status, error);
        zstd->is_in_frame = status != 0;
        if (zstd->is_in_frame && zstd->input.size == 0 && output.pos == before)
            return fail(error, "%s is truncated: its zstd stream has no end", source->name);
    }
    source->filled = output.pos;
    return TRUE;
}

static gboolean refill(Source *source, GError **error)
{
    source->next = source->filled = 0;
    if (!source->zstd && !read_file(source, source->buffer, &source->filled, error))
        return FALSE;
    if (!source->zstd && source->offset == 0 && begins_with_zstd(source))
        begin_zstd(source);
    return !source->zstd || unpack_zstd(source, error);
}

const guint8 *source_peek(Source *source, gsize *size, GError **error)
{
    gboolean is_read = source->next < source->filled || refill(source, error);
    *size = source->filled - source->next;
    return is_read ? source->buffer + source->next : NULL;
}

void source_skip(Source *source, gsize size)
{
    g_assert(size <= source->filled - source->next);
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
