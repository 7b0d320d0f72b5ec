#include "import/memory/history.h"

#include <string.h>

#include "base/error.h"
#include "format/trace_format.h"
#include "symbols/pytorch_names.h"

/* These keep sums and times in nanoseconds from overflowing. */
#define LARGEST_SIZE ((gint64)1 << 48)
#define LARGEST_ADDRESS ((gint64)1 << 62)
#define LATEST_US (G_MAXINT64 / 1000)

enum {
    KEYS_SHOWN = 4,
    LONGEST_KEY_SHOWN = 40,
};

struct reading {
    const Pickle *pickle;
    const char *name;
    History *history;
    guint32 records_left;
    GError **error;
};

static gboolean damaged(const struct reading *reading, const char *what, const char *key)
{
    return fail(reading->error, "%s is a damaged memory snapshot: %s has no valid '%s'",
                reading->name, what, key);
}

/* In a real snapshot each record is its own object. More records than objects means that lists
 * share their items, which could make the walk take quadratic time. */
static gboolean count_record(struct reading *reading)
{
    if (reading->records_left == 0)
        return fail(reading->error,
                    "%s is a damaged memory snapshot: its lists repeat the same entries",
                    reading->name);
    reading->records_left--;
    return TRUE;
}

static gboolean read_number(const struct reading *reading, pickle_value record, const char *what,
                            const char *key, gint64 most, guint64 *number)
{
    gint64 value = pickle_get_integer(reading->pickle, record, key, -1);
    *number = (guint64)value;
    if (value < 0 || value > most)
        return damaged(reading, what, key);
    return TRUE;
}

static guint64 time_of(const Pickle *pickle, pickle_value record)
{
    gint64 time_us = pickle_get_integer(pickle, record, "time_us", 0);
    return (guint64)CLAMP(time_us, 0, LATEST_US);
}

static void device_free(void *data)
{
    struct device_history *device = data;
    if (!device)
        return;
    g_array_unref(device->entries);
    g_array_unref(device->segments);
    g_array_unref(device->blocks);
    g_free(device);
}

static struct device_history *device_numbered(const struct reading *reading, gint64 index)
{
    GPtrArray *devices = reading->history->devices;
    if (index < 0 || index >= POOL_DIRECT) {
        fail(reading->error, "%s has device %" G_GINT64_FORMAT ", and the limit is %d",
             reading->name, index, POOL_DIRECT - 1);
        return NULL;
    }
    if (index >= devices->len)
        g_ptr_array_set_size(devices, (gint)index + 1);
    if (!devices->pdata[index]) {
        struct device_history device = {
            .index = (guint)index,
            .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)),
            .segments = g_array_new(FALSE, FALSE, sizeof(struct segment)),
            .blocks = g_array_new(FALSE, FALSE, sizeof(struct block)),
        };
        devices->pdata[index] = g_memdup2(&device, sizeof device);
    }
    return devices->pdata[index];
}

/* A block begins where the one before it ends. */
static gboolean read_blocks(struct reading *reading, pickle_value list, struct segment segment,
                            GArray *blocks)
{
    const Pickle *pickle = reading->pickle;
    if (pickle_type(pickle, list) != PICKLE_LIST)
        return damaged(reading, "a segment", "blocks");
    guint64 used = 0;
    for (guint32 i = 0; i < pickle_length(pickle, list); i++) {
        pickle_value record = pickle_item(pickle, list, i);
        const char *state = pickle_get_text(pickle, record, "state");
        struct block block = {
            segment.address + used, .frames = pickle_get(pickle, record, "frames"),
            .is_allocated = strcmp(state, "active_allocated") == 0, .is_final = TRUE};
        if (!count_record(reading) || !read_number(reading, record, "a block", "size",
                                                   (gint64)(segment.size - used), &block.size))
            return FALSE;
        block.requested =
            MIN((guint64)pickle_get_integer(pickle, record, "requested_size", -1), block.size);
        used += block.size;
        if (g_str_has_prefix(state, "active") && block.size > 0)
            g_array_append_val(blocks, block);
    }
    return TRUE;
}

static gboolean read_segment(struct reading *reading, pickle_value record)
{
    const Pickle *pickle = reading->pickle;
    struct segment segment = {.is_expandable =
                                  pickle_get_integer(pickle, record, "is_expandable", 0) != 0};
    struct device_history *device =
        device_numbered(reading, pickle_get_integer(pickle, record, "device", 0));
    if (!device || !count_record(reading) ||
        !read_number(reading, record, "a segment", "address", LARGEST_ADDRESS, &segment.address) ||
        !read_number(reading, record, "a segment", "total_size", LARGEST_SIZE, &segment.size))
        return FALSE;
    g_array_append_val(device->segments, segment);
    return read_blocks(reading, pickle_get(pickle, record, "blocks"), segment, device->blocks);
}

/* ACTION_COUNT if the name is not known. */
static enum action action_named(const char *name)
{
    static const char *const names[ACTION_COUNT] = {
        [ACTION_ALLOC] = "alloc",
        [ACTION_FREE_REQUESTED] = "free_requested",
        [ACTION_FREE_COMPLETED] = "free_completed",
        [ACTION_SEGMENT_ALLOC] = "segment_alloc",
        [ACTION_SEGMENT_FREE] = "segment_free",
        [ACTION_SEGMENT_MAP] = "segment_map",
        [ACTION_SEGMENT_UNMAP] = "segment_unmap",
        [ACTION_OOM] = "oom",
    };
    enum action action = 0;
    while (action < ACTION_COUNT && strcmp(name, names[action]) != 0)
        action++;
    return action;
}

/* Other actions, such as "snapshot" and "annotate", change no memory. */
static gboolean read_entry(struct reading *reading, pickle_value record, GArray *entries)
{
    const Pickle *pickle = reading->pickle;
    const char *action = pickle_get_text(pickle, record, "action");
    struct entry entry = {.time_us = time_of(pickle, record),
                          .frames = pickle_get(pickle, record, "frames"),
                          .action = action_named(action)};
    if (!action[0])
        return damaged(reading, "an entry", "action");
    if (entry.action == ACTION_COUNT)
        return TRUE;
    gboolean is_oom = entry.action == ACTION_OOM;
    if (!read_number(reading, record, "an entry", is_oom ? "device_free" : "addr", LARGEST_ADDRESS,
                     &entry.address) ||
        !read_number(reading, record, "an entry", "size", is_oom ? G_MAXINT64 : LARGEST_SIZE,
                     &entry.size))
        return FALSE;
    g_array_append_val(entries, entry);
    return TRUE;
}

static gboolean read_entries(struct reading *reading, pickle_value list, guint32 index)
{
    if (pickle_type(reading->pickle, list) != PICKLE_LIST)
        return damaged(reading, "it", "device_traces");
    for (guint32 i = 0; i < pickle_length(reading->pickle, list); i++) {
        struct device_history *device = device_numbered(reading, index);
        if (!device || !count_record(reading) ||
            !read_entry(reading, pickle_item(reading->pickle, list, i), device->entries))
            return FALSE;
    }
    return TRUE;
}

static void read_settings(const Pickle *pickle, pickle_value record,
                          struct allocator_settings *settings)
{
    settings->max_split_size = (guint64)pickle_get_integer(pickle, record, "max_split_size", -1);
    settings->is_expandable = pickle_get_integer(pickle, record, "expandable_segments", 0) != 0;
    pickle_value divisions = pickle_get(pickle, record, "roundup_power2_divisions");
    for (guint i = 0; i < ROUNDING_RANGES; i++) {
        g_autofree char *megabytes = g_strdup_printf("%u", 1U << i);
        gint64 count = pickle_get_integer(pickle, divisions, megabytes, 0);
        settings->divisions[i] = (guint64)CLAMP(count, 0, G_MAXINT32);
    }
}

/* Finds the times at which optimizer steps end. */
static void read_annotations(const Pickle *pickle, pickle_value list, GArray *ends)
{
    for (guint32 i = 0; i < pickle_length(pickle, list); i++) {
        pickle_value record = pickle_item(pickle, list, i);
        guint64 time_us = time_of(pickle, record);
        if (strcmp(pickle_get_text(pickle, record, "stage"), "END") == 0 &&
            g_str_has_prefix(pickle_get_text(pickle, record, "name"), OPTIMIZER_STEP_PREFIX) &&
            (ends->len == 0 || time_us >= g_array_index(ends, guint64, ends->len - 1)))
            g_array_append_val(ends, time_us);
    }
}

static gboolean refuse_other_data(const struct reading *reading, pickle_value root)
{
    const Pickle *pickle = reading->pickle;
    enum pickle_type type = pickle_type(pickle, root);
    /* torch.save's format from before the zip archive begins with this 10-byte magic number. */
    if (type == PICKLE_BIG_INT &&
        g_str_has_prefix(pickle_bytes(pickle, root), "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"))
        return fail(reading->error, "%s is a checkpoint from torch.save, and not " SNAPSHOT_WHAT,
                    reading->name);
    g_autoptr(GString) keys = g_string_new(NULL);
    guint32 count = type == PICKLE_DICT ? pickle_length(pickle, root) / 2 : 0;
    for (guint32 i = 0; i < MIN(count, KEYS_SHOWN); i++) {
        const char *key = pickle_bytes(pickle, pickle_item(pickle, root, 2 * i));
        if (key[0])
            g_string_append_printf(keys, "%s'%.*s'", keys->len ? ", " : " with ", LONGEST_KEY_SHOWN,
                                   key);
    }
    return fail(reading->error,
                "%s is not " SNAPSHOT_WHAT ": its pickle holds %s%s%s, and no list of 'segments'",
                reading->name, pickle_type_name(type), keys->str,
                keys->len && count > KEYS_SHOWN ? " and more" : "");
}

static gboolean read_root(struct reading *reading)
{
    const Pickle *pickle = reading->pickle;
    pickle_value root = pickle_root(pickle);
    /* torch.cuda.memory_snapshot() gives the segments alone. */
    pickle_value segments = pickle_get(pickle, pickle_item(pickle, root, 0), "blocks")
                                ? root
                                : pickle_get(pickle, root, "segments");
    pickle_value traces = pickle_get(pickle, root, "device_traces");
    if (pickle_type(pickle, segments) != PICKLE_LIST)
        return refuse_other_data(reading, root);
    for (guint32 i = 0; i < pickle_length(pickle, segments); i++)
        if (!read_segment(reading, pickle_item(pickle, segments, i)))
            return FALSE;
    for (guint32 i = 0; i < pickle_length(pickle, traces); i++)
        if (!read_entries(reading, pickle_item(pickle, traces, i), i))
            return FALSE;
    read_settings(pickle, pickle_get(pickle, root, "allocator_settings"),
                  &reading->history->settings);
    read_annotations(pickle, pickle_get(pickle, root, "external_annotations"),
                     reading->history->optimizer_ends);
    return TRUE;
}

History *history_read(const Pickle *pickle, const char *name, GError **error)
{
    g_autoptr(History) history = g_new0(History, 1);
    history->devices = g_ptr_array_new_with_free_func(device_free);
    history->optimizer_ends = g_array_new(FALSE, FALSE, sizeof(guint64));
    struct reading reading = {pickle, name, history, pickle_object_count(pickle), error};
    return read_root(&reading) ? g_steal_pointer(&history) : NULL;
}

void history_free(History *history)
{
    g_ptr_array_unref(history->devices);
    g_array_unref(history->optimizer_ends);
    g_free(history);
}
