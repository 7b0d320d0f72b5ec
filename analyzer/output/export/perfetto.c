/* One rank as a process in Perfetto: its steps, backward passes, CUDA calls, pauses and memory. */
#include "model/collectives.h"
#include "output/export/perfetto_gpu.h"
#include "output/export/perfetto_host.h"
#include "output/export/perfetto_origin.h"

/* Slices on one track must nest, so its time never goes back. */
struct track {
    guint32 id;
    guint open_slices;
    guint64 time_ns;
};

struct writer {
    Packets *packets;
    const Categories *categories;
    const struct rank *rank;
    struct step_range steps;
    GHashTable *threads; /* struct track, by tid */
    struct track backward;
    guint64 last_ns;
};

/* The kinds of event that have a time. */
static const char *const slice_names[EVENT_KIND_COUNT] = {
    [EVENT_COPY_H2D] = "copy to device",
    [EVENT_COPY_D2H] = "copy to host",
    [EVENT_COPY_UNKNOWN] = "copy",
    [EVENT_SYNC_STREAM] = "stream sync",
    [EVENT_SYNC_DEVICE] = "device sync",
    [EVENT_SYNC_EVENT] = "event sync",
    [EVENT_QUERY_LOOP] = "query loop",
    [EVENT_DEVICE_ALLOC] = "allocate device memory",
    [EVENT_DEVICE_FREE] = "free device memory",
    [EVENT_PINNED_ALLOC] = "pin host memory",
    [EVENT_PINNED_FREE] = "unpin host memory",
};

static guint64 advance(struct track *track, guint64 time_ns)
{
    return track->time_ns = MAX(track->time_ns, time_ns);
}

static void begin(struct writer *writer, struct track *track, guint64 time_ns, const char *name)
{
    packets_begin(writer->packets, track->id, advance(track, time_ns), name);
    track->open_slices++;
}

static void end(struct writer *writer, struct track *track, guint64 time_ns)
{
    if (track->open_slices == 0)
        return;
    packets_end(writer->packets, track->id, advance(track, time_ns));
    track->open_slices--;
}

static void end_all(struct writer *writer, struct track *track)
{
    while (track->open_slices > 0)
        end(writer, track, writer->last_ns);
}

static struct track *thread_track(struct writer *writer, guint32 tid)
{
    struct track *track = g_hash_table_lookup(writer->threads, GUINT_TO_POINTER(tid));
    if (track)
        return track;
    gboolean is_main = tid == writer->rank->trace->process.pid;
    g_autofree char *name = g_strdup_printf("%sthread %u", is_main ? "main " : "", tid);
    track = g_new0(struct track, 1);
    track->id =
        packets_new_track(writer->packets, is_main ? TRACK_MAIN_THREAD : TRACK_THREAD, name);
    g_hash_table_insert(writer->threads, GUINT_TO_POINTER(tid), track);
    return track;
}

static void describe(struct writer *writer, const struct event *event, guint category)
{
    Packets *packets = writer->packets;
    const struct origin *origin = event->origin;
    perfetto_describe_origin(packets, category_name(writer->categories, category), origin);
    if (!event_is_boundary(event))
        packets_text(packets, "operation", origin->operation);
    if (event->record.amount > 0 && !event_is_boundary(event))
        packets_number(packets, "bytes", event->record.amount);
}

static const char *slice_prefix(const struct event *event)
{
    if (event_is_host_copy(event) && event->wait.kind)
        return "blocking ";
    return event->wait.depends_on_timing ? "polled " : "";
}

/* A copy that a sync makes blocking lasts until the end of that sync. So the copy's slice is left
 * open, and the sync ends both its own slice and the copy's. */
static void write_call(struct writer *writer, const struct event *event)
{
    const struct event_record *record = &event->record;
    struct track *track = thread_track(writer, record->thread);
    g_autofree char *name = g_strconcat(slice_prefix(event), slice_names[record->kind], NULL);
    describe(writer, event, event->origin->category);
    begin(writer, track, record->time_ns, name);
    if (!event->blocks || !(record->flags & EVENT_ASYNC))
        end(writer, track, record->time_ns + record->duration_ns);
    if (event->ends_copy)
        end(writer, track, record->time_ns + record->duration_ns);
}

/* A collective is recorded before the call, in case that never returns, so it has no duration. */
static void write_collective(struct writer *writer, const struct event *event)
{
    struct track *track = thread_track(writer, event->record.thread);
    describe(writer, event, event->origin->category);
    if (event->membership) {
        packets_number(writer->packets, "group_size", event->membership->group->size);
        packets_number(writer->packets, "cross_host_bytes", collective_traffic(event).far);
    }
    packets_instant(writer->packets, track->id, advance(track, event->record.time_ns),
                    collective_name(collective_operation_of(event)));
}

static void write_event(struct writer *writer, const struct event *event)
{
    guint kind = event->record.kind;
    if (kind == EVENT_BACKWARD_BEGIN) {
        if (!writer->backward.id)
            writer->backward.id =
                packets_new_track(writer->packets, TRACK_SLICES, "backward passes");
        describe(writer, event, CATEGORY_BACKWARD);
        begin(writer, &writer->backward, event->record.time_ns, "backward");
    } else if (event_is_collective(event)) {
        write_collective(writer, event);
    } else if (slice_names[kind] && (kind != EVENT_QUERY_LOOP || event->wait.kind)) {
        write_call(writer, event);
    }
}

static void write_events(struct writer *writer)
{
    const Timeline *timeline = writer->rank->timeline;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        writer->last_ns = MAX(writer->last_ns, event->record.time_ns);
        if (event->record.kind == EVENT_BACKWARD_END)
            end(writer, &writer->backward, event->record.time_ns);
        else if (!event->is_tally && step_range_holds(writer->steps, writer->rank, event->step))
            write_event(writer, event);
    }
    /* A job that was killed may have left slices open. */
    g_autoptr(GList) threads = g_hash_table_get_values(writer->threads);
    for (GList *each = threads; each; each = each->next)
        end_all(writer, each->data);
    end_all(writer, &writer->backward);
}

static const char *step_name(const struct rank *rank, guint step)
{
    if (steady_holds(&rank->steady, step))
        return "step";
    if (step == 0)
        return "set-up and first step";
    return steady_is_warm_up(&rank->steady, step) ? "warm-up step" : "merged steps";
}

static void write_steps(struct writer *writer)
{
    const struct rank *rank = writer->rank;
    struct track track = {packets_new_track(writer->packets, TRACK_SLICES, "steps"), 0, 0};
    for (guint i = 0; i < rank->timeline->steps->len; i++) {
        const struct step *step = timeline_step(rank->timeline, i);
        guint64 end_ns = timeline_event(rank->timeline, step->last_event)->record.time_ns;
        if (step_range_holds(writer->steps, rank, i)) {
            packets_number(writer->packets, "step", i + 1);
            begin(writer, &track, 0, step_name(rank, i));
            end(writer, &track, end_ns);
        }
        advance(&track, end_ns);
    }
}

struct pool_tracks {
    guint32 live, peak, reserved;
    guint64 time_ns; /* of the pool's previous record */
};

static void write_level(struct writer *writer, guint32 *track, guint pool, const char *what,
                        guint64 time_ns, guint64 bytes)
{
    if (!*track) {
        g_autofree char *name = pool == POOL_DIRECT
                                    ? g_strdup_printf("memory from cudaMalloc, %s", what)
                                    : g_strdup_printf("memory of cuda:%u, %s", pool, what);
        *track = packets_new_track(writer->packets, TRACK_BYTES, name);
    }
    packets_counter(writer->packets, *track, time_ns, bytes);
}

/* A memory record has no time of its own. It comes just before an event that may end a step, and
 * takes the time of that. */
static void write_memory(struct writer *writer)
{
    const Timeline *timeline = writer->rank->timeline;
    struct pool_tracks pools[POOL_COUNT] = {0};
    guint mark = 0;
    for (guint i = 0; i < timeline->summaries->len; i++) {
        const struct summary *summary = timeline_summary(timeline, i);
        const struct memory_record *memory = &summary->record.memory;
        if (summary->record.type != RECORD_MEMORY)
            continue;
        mark = MAX(mark, summary->record.position);
        while (mark < timeline->events->len && !event_is_boundary(timeline_event(timeline, mark)))
            mark++;
        struct pool_tracks *pool = &pools[memory->pool];
        guint64 since = pool->time_ns;
        pool->time_ns =
            MAX(since, mark < timeline->events->len ? timeline_event(timeline, mark)->record.time_ns
                                                    : writer->last_ns);
        if (!step_range_holds(writer->steps, writer->rank, summary->step))
            continue;
        write_level(writer, &pool->peak, memory->pool, "peak", since, memory->peak_bytes);
        write_level(writer, &pool->live, memory->pool, "live", pool->time_ns, memory->live_bytes);
        if (memory->cached_bytes > 0)
            write_level(writer, &pool->reserved, memory->pool, "reserved", since,
                        memory->cached_bytes);
    }
}

static char *process_name(const struct rank *rank)
{
    const Trace *trace = rank->trace;
    GString *name = g_string_new(rank->process->is_helper ? "helper of " : "");
    if (rank->process->rank >= 0)
        g_string_append_printf(name, "rank %d", rank->process->rank);
    else
        g_string_append(name, "job");
    if (trace->process.flags & PROCESS_NULL_DEVICE)
        g_string_append(name, " [null device: host times, not a GPU's]");
    g_string_append_printf(name, " pid %u on %s", trace->process.pid, trace->host);
    return g_string_free(name, FALSE);
}

void perfetto_write_rank(FILE *file, const Categories *categories, const struct rank *rank,
                         struct step_range steps, guint32 *last_id)
{
    g_autofree char *name = process_name(rank);
    g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct writer writer = {packets_new(file, name, rank->trace->process.start_unix_ns, last_id),
                            categories, rank, steps, .threads = threads};
    write_steps(&writer);
    write_events(&writer);
    write_memory(&writer);
    perfetto_write_host(writer.packets, categories, rank, steps);
    if (rank->gpu)
        perfetto_write_gpu(writer.packets, categories, rank, steps);
    packets_free(writer.packets);
}
