#include "import/memory/snapshot.h"

#include "base/error.h"
#include "base/text.h"
#include "import/memory/events.h"

/* A snapshot does not record its rank, so it is taken from the path: the number after "rank", or
 * else the number that ends the file's name, unless that follows a word like "step". */
static gint32 rank_named_by(const char *path)
{
    static const char *const patterns[] = {
        "^.*rank[-_=]?(\\d{1,6})(?!\\d)",
        "^(?!.*(?:step|iter|iteration|epoch|batch)[-_=]?\\d+(?:\\.[a-z]+)*$)"
        ".*(?<!\\d)(\\d{1,6})(\\.[a-z]+)*$"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        g_autoptr(GRegex) regex = g_regex_new(patterns[i], G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(regex, path, 0, &match)) {
            g_autofree char *digits = g_match_info_fetch(match, 1);
            return (gint32)g_ascii_strtoll(digits, NULL, 10);
        }
    }
    return -1;
}

static GPtrArray *replay_devices(const History *history)
{
    GPtrArray *replays = g_ptr_array_new_with_free_func((GDestroyNotify)replay_free);
    for (guint i = 0; i < history->devices->len; i++)
        if (history->devices->pdata[i])
            g_ptr_array_add(replays, replay_new(history->devices->pdata[i], &history->settings));
    return replays;
}

static guint64 first_time_us(const GPtrArray *replays)
{
    guint64 first = G_MAXUINT64;
    for (guint i = 0; i < replays->len; i++) {
        const GArray *entries = ((const Replay *)replays->pdata[i])->device->entries;
        if (entries->len > 0)
            first = MIN(first, g_array_index(entries, struct entry, 0).time_us);
    }
    return first == G_MAXUINT64 ? 0 : first;
}

static void put_gaps(TraceWriter *writer, const GPtrArray *replays, struct history_summary summary)
{
    gboolean is_broken = FALSE, has_mismatches = FALSE;
    for (guint i = 0; i < replays->len; i++) {
        is_broken |= ((const Replay *)replays->pdata[i])->is_broken;
        has_mismatches |= ((const Replay *)replays->pdata[i])->size_mismatches > 0;
    }
    g_autofree char *slack = text_bytes((double)(summary.max_peak_bytes - summary.peak_bytes));
    g_autofree char *unsure = g_strdup_printf(
        "blocks from before the history may be larger than was requested, by %s in all", slack);
    if (is_broken)
        trace_writer_gap(writer, GAP_NO_HISTORY,
                         "its entries do not fit together, as with skip_actions");
    else if (!summary.has_history)
        trace_writer_gap(
            writer, GAP_NO_HISTORY,
            "call torch.cuda.memory._record_memory_history() first, and dump while it is on");
    else if (summary.earlier_bytes > 0)
        trace_writer_gap(writer, GAP_LATE_HISTORY, "");
    if (has_mismatches)
        trace_writer_gap(writer, GAP_BLOCK_SIZES,
                         "some blocks were not cut as the allocator's last settings say");
    else if (summary.max_peak_bytes > summary.peak_bytes)
        trace_writer_gap(writer, GAP_BLOCK_SIZES, unsure);
    if (summary.guessed_autograd)
        trace_writer_gap(writer, GAP_PYTHON_FRAMES_ONLY, "");
}

static gboolean write_trace(Source *source, Import *import, const Pickle *pickle,
                            const History *history, GError **error)
{
    const char *name = source_name(source);
    g_autoptr(GPtrArray) replays = replay_devices(history);
    guint64 start_us = first_time_us(replays);
    struct process_record process = {start_us * 1000, .rank = rank_named_by(name),
                                     .flags = PROCESS_FROM_SNAPSHOT};
    g_autoptr(TraceWriter) writer = import_new_trace(import, source, process, "", error);
    if (!writer)
        return FALSE;
    g_autoptr(SnapshotStacks) stacks = snapshot_stacks_new(pickle, writer);
    struct history_summary summary =
        snapshot_write_events(writer, stacks, replays, history->optimizer_ends, start_us);
    if (snapshot_stacks_overflowed(stacks))
        return fail(error, "%s passes the limit of %d MB for the names of its frames", name,
                    SNAPSHOT_MOST_NAME_MEGABYTES);
    if (summary.peak_bytes == 0)
        return fail(error,
                    "%s is a memory snapshot with no allocated memory. Call "
                    "torch.cuda.memory._record_memory_history() before the work, and dump after it",
                    name);
    put_gaps(writer, replays, summary);
    return trace_writer_finish(writer, error);
}

static gboolean read_snapshot(Source *source, Import *import, GError **error)
{
    g_autoptr(Pickle) pickle = pickle_read(source, PICKLE_MOST_MEGABYTES, SNAPSHOT_WHAT, error);
    g_autoptr(History) history = pickle ? history_read(pickle, source_name(source), error) : NULL;
    return history && write_trace(source, import, pickle, history, error);
}

const struct importer snapshot_importer = {
    SNAPSHOT_WHAT, (const char *const[]){".pickle", ".pkl", NULL}, pickle_begins, read_snapshot};
