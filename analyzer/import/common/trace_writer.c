#include "import/common/trace_writer.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

#include "base/containers.h"
#include "base/error.h"

struct trace_writer {
    char *path, *unnamed_path;
    FILE *file;
    int failure; /* the first errno */
    GByteArray *record;
    GHashTable *frames, *stacks, *gpu_names, *signatures; /* from a record's bytes to its number */
    GArray *depths;                                       /* guint, of each stack */
};

static void encode(GByteArray *out, enum record_type type, const void *fixed, size_t size,
                   const char *const *strings)
{
    while (size > 0 && ((const guint8 *)fixed)[size - 1] == 0)
        size--;
    g_byte_array_set_size(out, sizeof(struct record_header));
    g_byte_array_append(out, fixed, (guint)size);
    for (size_t i = 0; strings && i < TRACE_MAX_STRINGS && strings[i]; i++) {
        g_byte_array_append(out, (const guint8 *)strings[i],
                            (guint)strnlen(strings[i], TRACE_MAX_STRING - 1));
        g_byte_array_append(out, (const guint8 *)"", 1);
    }
    struct record_header header = {(guint16)out->len, type, (guint8)size};
    memcpy(out->data, &header, sizeof header);
}

static void put(TraceWriter *writer, const void *data, size_t size)
{
    if (!writer->failure && fwrite(data, size, 1, writer->file) != 1)
        writer->failure = errno;
}

void trace_writer_add(TraceWriter *writer, enum record_type type, const void *fixed, size_t size,
                      const char *const *strings)
{
    encode(writer->record, type, fixed, size, strings);
    put(writer, writer->record->data, writer->record->len);
}

void trace_writer_gap(TraceWriter *writer, enum gap_kind kind, const char *detail)
{
    struct gap_record gap = {kind};
    trace_writer_add(writer, RECORD_GAP, &gap, sizeof gap, (const char *[]){detail, NULL});
}

void trace_writer_memory_level(TraceWriter *writer, struct memory_record *level)
{
    trace_writer_add(writer, RECORD_MEMORY, level, sizeof *level, NULL);
    level->peak_bytes = level->live_bytes;
}

/* An encoded record begins with its own size, so its bytes can be a hash table's key. */
static guint16 size_of_record(const void *record)
{
    return ((const struct record_header *)record)->size;
}

static guint hash_record(const void *record)
{
    guint hash = 0;
    for (guint i = 0; i < size_of_record(record); i++)
        hash = hash * 16777619U ^ ((const guint8 *)record)[i];
    return hash;
}

static gboolean records_equal(const void *left, const void *right)
{
    return size_of_record(left) == size_of_record(right) &&
           memcmp(left, right, size_of_record(left)) == 0;
}

/* Writes the record unless an equal one was written before, and returns its number. */
static guint32 intern_record(TraceWriter *writer, GHashTable *known, enum record_type type,
                             const void *fixed, size_t size, const char *const *strings)
{
    GByteArray *record = writer->record;
    encode(record, type, fixed, size, strings);
    guint32 number = GPOINTER_TO_UINT(g_hash_table_lookup(known, record->data));
    if (number)
        return number;
    number = g_hash_table_size(known) + 1;
    g_hash_table_insert(known, g_memdup2(record->data, record->len), GUINT_TO_POINTER(number));
    put(writer, record->data, record->len);
    return number;
}

guint32 trace_writer_python_frame(TraceWriter *writer, const char *file, const char *function,
                                  guint32 line)
{
    return intern_record(writer, writer->frames, RECORD_PYTHON_FRAME,
                         &(struct python_frame_record){line}, sizeof(struct python_frame_record),
                         (const char *[]){file, function, NULL});
}

guint32 trace_writer_native_frame(TraceWriter *writer, const char *file, const char *function,
                                  guint32 line)
{
    return intern_record(
        writer, writer->frames, RECORD_NATIVE_FRAME, &(struct native_frame_record){.line = line},
        sizeof(struct native_frame_record), (const char *[]){file, function, NULL});
}

guint32 trace_writer_library_frame(TraceWriter *writer, const char *library, const char *function)
{
    return intern_record(writer, writer->frames, RECORD_NATIVE_FRAME, NULL, 0,
                         (const char *[]){"", function, library, NULL});
}

guint32 trace_writer_call_frame(TraceWriter *writer, const char *name)
{
    return intern_record(writer, writer->frames, RECORD_CALL_FRAME, NULL, 0,
                         (const char *[]){name, NULL});
}

guint32 trace_writer_push(TraceWriter *writer, guint32 caller, guint32 frame)
{
    guint depth = g_array_index(writer->depths, guint, caller) + 1;
    if (depth > TRACE_MAX_DEPTH)
        return caller;
    struct stack_record record = {frame, caller};
    guint32 stack =
        intern_record(writer, writer->stacks, RECORD_STACK, &record, sizeof record, NULL);
    if (stack == writer->depths->len)
        g_array_append_val(writer->depths, depth);
    return stack;
}

guint32 trace_writer_gpu_name(TraceWriter *writer, const char *name)
{
    return intern_record(writer, writer->gpu_names, RECORD_GPU_NAME, NULL, 0,
                         (const char *[]){name, NULL});
}

guint32 trace_writer_signature(TraceWriter *writer, const char *name, const char *overload,
                               const char *json)
{
    return intern_record(writer, writer->signatures, RECORD_SIGNATURE, NULL, 0,
                         (const char *[]){name, overload, json, NULL});
}

static GHashTable *new_record_table(void)
{
    return g_hash_table_new_full(hash_record, records_equal, g_free, NULL);
}

TraceWriter *trace_writer_new(const char *path, struct process_record process, const char *host,
                              const char *source, GError **error)
{
    g_autofree char *unnamed_path = g_strconcat(path, TRACE_UNNAMED_SUFFIX, NULL);
    FILE *file = fopen(unnamed_path, "wbe");
    if (!file) {
        fail(error, "cannot write %s: %s", path, g_strerror(errno));
        return NULL;
    }
    TraceWriter *writer = g_new(TraceWriter, 1);
    *writer = (TraceWriter){
        .path = g_strdup(path),
        .unnamed_path = g_steal_pointer(&unnamed_path),
        .file = file,
        .record = g_byte_array_new(),
        .frames = new_record_table(),
        .stacks = new_record_table(),
        .gpu_names = new_record_table(),
        .signatures = new_record_table(),
        .depths = array_new_zeroed(sizeof(guint), 1),
    };
    struct trace_header header = {.version = TRACE_VERSION, .size = sizeof header};
    memcpy(header.magic, TRACE_MAGIC, sizeof header.magic);
    put(writer, &header, sizeof header);
    g_autofree char *name = g_path_get_basename(source);
    trace_writer_add(writer, RECORD_PROCESS, &process, sizeof process,
                     (const char *[]){host, "", name, "", NULL});
    return writer;
}

gboolean trace_writer_finish(TraceWriter *writer, GError **error)
{
    trace_writer_add(writer, RECORD_END, NULL, 0, NULL);
    if (fclose(g_steal_pointer(&writer->file)) != 0 && !writer->failure)
        writer->failure = errno;
    if (!writer->failure && g_rename(writer->unnamed_path, writer->path) != 0)
        writer->failure = errno;
    if (writer->failure)
        return fail(error, "cannot write %s: %s", writer->path, g_strerror(writer->failure));
    return TRUE;
}

void trace_writer_free(TraceWriter *writer)
{
    if (writer->file)
        fclose(writer->file);
    g_unlink(writer->unnamed_path);
    g_byte_array_unref(writer->record);
    g_hash_table_unref(writer->frames);
    g_hash_table_unref(writer->stacks);
    g_hash_table_unref(writer->gpu_names);
    g_hash_table_unref(writer->signatures);
    g_array_unref(writer->depths);
    g_free(writer->unnamed_path);
    g_free(writer->path);
    g_free(writer);
}
