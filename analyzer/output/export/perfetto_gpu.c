#include "output/export/perfetto_gpu.h"

#include "symbols/demangle.h"

struct stream {
    guint32 track;
    guint64 free_ns; /* slices on one track must not overlap */
};

struct writer {
    Packets *packets;
    const Trace *trace;
    GHashTable *streams; /* of the device that is being written, by number */
    GPtrArray *names;    /* demangled, once they are needed */
};

static struct stream *stream_of(struct writer *writer, const struct gpu_work_record *record)
{
    void *key = GUINT_TO_POINTER(record->stream);
    struct stream *stream = g_hash_table_lookup(writer->streams, key);
    if (stream)
        return stream;
    g_autofree char *name = g_strdup_printf("GPU %u, stream %u", record->device, record->stream);
    stream = g_new0(struct stream, 1);
    stream->track = packets_new_track(writer->packets, TRACK_SLICES, name);
    g_hash_table_insert(writer->streams, key, stream);
    return stream;
}

static const char *name_of(struct writer *writer, const struct gpu_work_record *record)
{
    static const char *const kinds[GPU_WORK_KIND_COUNT] = {
        [GPU_KERNEL] = "kernel",           [GPU_COPY_H2D] = "host to device",
        [GPU_COPY_D2H] = "device to host", [GPU_COPY_D2D] = "device to device",
        [GPU_MEMSET] = "memset",
    };
    if (!record->name)
        return kinds[record->kind];
    if (!writer->names->pdata[record->name])
        writer->names->pdata[record->name] =
            demangle_bounded(g_array_index(writer->trace->gpu_names, const char *, record->name));
    return writer->names->pdata[record->name];
}

static void write_work(struct writer *writer, const struct gpu_work_record *record,
                       const char *category)
{
    Packets *packets = writer->packets;
    struct stream *stream = stream_of(writer, record);
    packets_category(packets, category);
    if (record->bytes > 0)
        packets_number(packets, "bytes", record->bytes);
    if (record->queued_ns && record->queued_ns <= record->start_ns)
        packets_number(packets, "queued_for_ns", record->start_ns - record->queued_ns);
    if (record->flags & GPU_WORK_PAGEABLE)
        packets_text(packets, "memory", "pageable");
    if (record->flags & GPU_WORK_UNSEEN)
        packets_text(packets, "call", "not seen");
    stream->free_ns = MAX(stream->free_ns, record->start_ns);
    packets_begin(packets, stream->track, stream->free_ns, name_of(writer, record));
    stream->free_ns = MAX(stream->free_ns, gpu_work_end_ns(record));
    packets_end(packets, stream->track, stream->free_ns);
}

void perfetto_write_gpu(Packets *packets, const Categories *categories, const struct rank *rank,
                        struct step_range steps)
{
    g_autoptr(GHashTable) streams = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(names, (int)rank->trace->gpu_names->len);
    struct writer writer = {packets, rank->trace, streams, names};
    for (guint i = 0; i < rank->gpu->lanes->len; i++) {
        const struct gpu_lane *lane = gpu_lane(rank->gpu, i);
        for (const struct gpu_work *work = lane->work; work < lane->work + lane->work_count; work++)
            if (step_range_holds(steps, rank, work->step))
                write_work(&writer, work->record, category_name(categories, work->category));
        g_hash_table_remove_all(streams);
    }
}
