#include "output/export/perfetto_host.h"

#include "base/containers.h"
#include "output/export/perfetto_origin.h"

/* Slices on one track must nest. Those of autograd's threads may not, and then take another. */
struct lane {
    guint32 track;
    GArray *open_ends; /* guint64: of the slices that have begun, the outermost first */
};

struct writer {
    Packets *packets;
    const Categories *categories;
    GArray *lanes;
    guint32 sums_track; /* 0 until it is needed */
};

static const char *const cause_names[SPAN_CAUSE_COUNT] = {
    [SPAN_LOADER] = "DataLoader",   [SPAN_COLLECTION] = "full collection",
    [SPAN_SAMPLE] = "sample",       [SPAN_SLEEP] = "sleep",
    [SPAN_FILE] = "file",           [SPAN_SOCKET] = "socket or pipe",
    [SPAN_LOCK] = "lock",           [SPAN_GIL] = "GIL",
    [SPAN_CHILD] = "child process",
};

static guint64 end_of(const struct host_span *span)
{
    return span->record.time_ns + span->record.duration_ns;
}

/* A span is recorded when it ends, and so after those inside it. */
static int outer_first(const void *left, const void *right)
{
    const struct host_span *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(a->record.time_ns, b->record.time_ns);
    return order ? order : COMPARE(end_of(b), end_of(a));
}

static guint64 innermost_end(const struct lane *lane)
{
    return g_array_index(lane->open_ends, guint64, lane->open_ends->len - 1);
}

static void end_slices_until(Packets *packets, struct lane *lane, guint64 time_ns)
{
    while (lane->open_ends->len > 0 && innermost_end(lane) <= time_ns) {
        packets_end(packets, lane->track, innermost_end(lane));
        g_array_set_size(lane->open_ends, lane->open_ends->len - 1);
    }
}

static struct lane *lane_for(struct writer *writer, const struct host_span *span)
{
    GArray *lanes = writer->lanes;
    for (guint i = 0; i < lanes->len; i++) {
        struct lane *lane = &g_array_index(lanes, struct lane, i);
        end_slices_until(writer->packets, lane, span->record.time_ns);
        if (lane->open_ends->len == 0 || end_of(span) <= innermost_end(lane))
            return lane;
    }
    g_autofree char *name = lanes->len ? g_strdup_printf("training thread, overlap %u", lanes->len)
                                       : g_strdup("training thread");
    struct lane lane = {packets_new_track(writer->packets, TRACK_SLICES, name),
                        g_array_new(FALSE, FALSE, sizeof(guint64))};
    g_array_append_val(lanes, lane);
    return &g_array_index(lanes, struct lane, lanes->len - 1);
}

/* Describes the next slice or instant, and returns its name as a new string. */
static char *describe_span(const struct writer *writer, const struct host_span *span)
{
    const struct origin *origin = span->origin;
    const char *label = host_part_label(span->part);
    perfetto_describe_origin(writer->packets, category_name(writer->categories, origin->category),
                             origin);
    packets_text(writer->packets, "cause", cause_names[span->record.cause]);
    if (!origin->location->line)
        return g_strdup(label);
    return g_strdup_printf("%s at %s:%u", label, origin->location->file, origin->location->line);
}

static void write_slice(struct writer *writer, const struct host_span *span)
{
    struct lane *lane = lane_for(writer, span);
    g_autofree char *name = describe_span(writer, span);
    guint64 end_ns = end_of(span);
    packets_begin(writer->packets, lane->track, span->record.time_ns, name);
    g_array_append_val(lane->open_ends, end_ns);
}

/* Only the start of such a span is a real moment, so it is an instant that gives its time. */
static void write_sum(struct writer *writer, const struct host_span *span)
{
    if (!writer->sums_track)
        writer->sums_track =
            packets_new_track(writer->packets, TRACK_SLICES, "training thread, sums and samples");
    g_autofree char *name = describe_span(writer, span);
    packets_number(writer->packets,
                   span->record.cause == SPAN_SAMPLE ? "estimated_ns" : "summed_ns",
                   span->record.duration_ns);
    packets_number(writer->packets, "count", span->record.count);
    packets_instant(writer->packets, writer->sums_track, span->record.time_ns, name);
}

void perfetto_write_host(Packets *packets, const Categories *categories, const struct rank *rank,
                         struct step_range steps)
{
    const struct host_time *host = &rank->timeline->host;
    g_autoptr(GPtrArray) spans = g_ptr_array_new();
    for (guint i = 0; i < host->spans->len; i++)
        if (step_range_holds(steps, rank, host_span_at(host, i)->step))
            g_ptr_array_add(spans, host_span_at(host, i));
    g_ptr_array_sort(spans, outer_first);
    g_autoptr(GArray) lanes = g_array_new(FALSE, FALSE, sizeof(struct lane));
    struct writer writer = {packets, categories, .lanes = lanes};
    for (guint i = 0; i < spans->len; i++) {
        const struct host_span *span = spans->pdata[i];
        if (span->record.flags & SPAN_SUMMED || span->record.cause == SPAN_SAMPLE)
            write_sum(&writer, span);
        else
            write_slice(&writer, span);
    }
    for (guint i = 0; i < lanes->len; i++) {
        struct lane *lane = &g_array_index(lanes, struct lane, i);
        end_slices_until(packets, lane, G_MAXUINT64);
        g_array_unref(lane->open_ends);
    }
}
