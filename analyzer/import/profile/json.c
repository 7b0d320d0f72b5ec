#include "import/profile/json.h"

#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/decimal.h"
#include "base/error.h"
#include "import/profile/events.h"

#define NOT_A_PROFILE "%s is JSON, but not a PyTorch profiler trace: "

enum {
    MAX_NESTING = 64,
    /* YAJL scans an unfinished token again with each buffer, so a huge one would take minutes. */
    MAX_TOKEN_MEGABYTES = 8,
};

/* What a value is, by its key and where that is. */
enum place {
    PLACE_OTHER,
    PLACE_ROOT,
    PLACE_EVENTS,
    PLACE_EVENT,
    PLACE_ARGUMENTS,
    PLACE_JOB,
    PLACE_TEXT,
    PLACE_NUMBER,
    PLACE_SHAPES,
    PLACE_FIRST_SHAPE,
    PLACE_DIMENSION,
    PLACE_TYPES,
    PLACE_RANK,
    PLACE_WORLD_SIZE,
    PLACE_BASE_TIME,
    PLACE_HOST,
};

struct slot {
    enum place place;
    int field;
};

struct key {
    const char *text;
    size_t length;
    struct slot slot;
};

#define KEY(text, ...)         \
    {                          \
        text, sizeof text - 1, \
        {                      \
            __VA_ARGS__        \
        }                      \
    }

static const struct key root_keys[] = {
    KEY("traceEvents", PLACE_EVENTS, 0),
    KEY("distributedInfo", PLACE_JOB, 0),
    KEY("baseTimeNanoseconds", PLACE_BASE_TIME, 0),
    KEY("host_name", PLACE_HOST, 0),
    {0},
};

static const struct key job_keys[] = {
    KEY("rank", PLACE_RANK, 0),
    KEY("world_size", PLACE_WORLD_SIZE, 0),
    {0},
};

static const struct key event_keys[] = {
    KEY("ph", PLACE_TEXT, TEXT_PHASE),
    KEY("cat", PLACE_TEXT, TEXT_CATEGORY),
    KEY("name", PLACE_TEXT, TEXT_NAME),
    KEY("pid", PLACE_NUMBER, NUMBER_PID),
    KEY("tid", PLACE_NUMBER, NUMBER_TID),
    KEY("ts", PLACE_NUMBER, NUMBER_START),
    KEY("dur", PLACE_NUMBER, NUMBER_DURATION),
    KEY("args", PLACE_ARGUMENTS, 0),
    {0},
};

static const struct key argument_keys[] = {
    KEY("CallFrom", PLACE_TEXT, TEXT_CALL_FROM),
    KEY("Call stack", PLACE_TEXT, TEXT_CALL_STACK),
    KEY("Sequence number", PLACE_NUMBER, NUMBER_SEQUENCE),
    KEY("Fwd thread id", PLACE_NUMBER, NUMBER_FORWARD_THREAD),
    KEY("correlation", PLACE_NUMBER, NUMBER_CORRELATION),
    KEY("device", PLACE_NUMBER, NUMBER_DEVICE),
    KEY("stream", PLACE_NUMBER, NUMBER_STREAM),
    KEY("bytes", PLACE_NUMBER, NUMBER_COPY_BYTES),
    KEY("size", PLACE_NUMBER, NUMBER_COPY_BYTES),
    KEY("kind", PLACE_NUMBER, NUMBER_COPY_KIND),
    KEY("copy kind", PLACE_TEXT, TEXT_DIRECTION),
    KEY("src kind", PLACE_TEXT, TEXT_SOURCE_MEMORY),
    KEY("dst kind", PLACE_TEXT, TEXT_TARGET_MEMORY),
    KEY("channel_type", PLACE_NUMBER, NUMBER_CHANNEL_TYPE),
    KEY("warps per SM", PLACE_NUMBER, NUMBER_WARPS),
    KEY("Input Dims", PLACE_SHAPES, 0),
    KEY("Input dims", PLACE_SHAPES, 0),
    KEY("Input type", PLACE_TYPES, 0),
    KEY("Collective name", PLACE_TEXT, TEXT_COLLECTIVE),
    KEY("dtype", PLACE_TEXT, TEXT_TYPE),
    KEY("In msg nelems", PLACE_NUMBER, NUMBER_IN_ELEMENTS),
    KEY("Out msg nelems", PLACE_NUMBER, NUMBER_OUT_ELEMENTS),
    KEY("Group size", PLACE_NUMBER, NUMBER_GROUP_SIZE),
    KEY("Global rank start", PLACE_NUMBER, NUMBER_FIRST_RANK),
    KEY("Global rank stride", PLACE_NUMBER, NUMBER_RANK_STRIDE),
    KEY("Process Group Name", PLACE_TEXT, TEXT_GROUP_NAME),
    KEY("Process Group Ranks", PLACE_TEXT, TEXT_GROUP_RANKS),
    KEY("Device Type", PLACE_NUMBER, NUMBER_DEVICE_TYPE),
    KEY("Device Id", PLACE_NUMBER, NUMBER_DEVICE_ID),
    KEY("Addr", PLACE_NUMBER, NUMBER_ADDRESS),
    KEY("Bytes", PLACE_NUMBER, NUMBER_BLOCK_BYTES),
    KEY("Total Allocated", PLACE_NUMBER, NUMBER_LIVE_BYTES),
    KEY("Total Reserved", PLACE_NUMBER, NUMBER_CACHED_BYTES),
    {0},
};

static const struct key *const keys_in[] = {
    [PLACE_ROOT] = root_keys,
    [PLACE_EVENT] = event_keys,
    [PLACE_ARGUMENTS] = argument_keys,
    [PLACE_JOB] = job_keys,
};

struct reader {
    Profile *profile;
    const char *name;
    GError **error;
    enum place open[MAX_NESTING + 1]; /* the objects and arrays; the first stands for the file */
    guint depth;
    struct slot next;
    gboolean has_events, has_advanced;
    struct raw_event event;
};

/* Sets what the next value is, after one that has ended. */
static int advance(struct reader *reader)
{
    enum place place = reader->open[reader->depth];
    reader->next.place = place == PLACE_EVENTS        ? PLACE_EVENT
                         : place == PLACE_FIRST_SHAPE ? PLACE_DIMENSION
                                                      : PLACE_OTHER;
    reader->has_advanced = TRUE;
    return TRUE;
}

static int on_key(void *data, const unsigned char *text, size_t length)
{
    struct reader *reader = data;
    const struct key *key = keys_in[reader->open[reader->depth]];
    while (key && key->text && (key->length != length || memcmp(key->text, text, length) != 0))
        key++;
    reader->next = key ? key->slot : (struct slot){0};
    return TRUE;
}

static void set_number(struct raw_event *event, enum number_field field, gint64 value)
{
    event->numbers[field] = value;
    event->has_number |= 1U << field;
}

static void multiply_elements(struct raw_event *event, gint64 dimension)
{
    gint64 elements = event->numbers[NUMBER_INPUT_ELEMENTS];
    if (!(event->has_number >> NUMBER_INPUT_ELEMENTS & 1))
        elements = 1;
    if (__builtin_mul_overflow(elements, dimension, &elements))
        elements = G_MAXINT64;
    set_number(event, NUMBER_INPUT_ELEMENTS, elements);
}

static int on_number(void *data, const char *text, size_t length)
{
    struct reader *reader = data;
    struct slot slot = reader->next;
    if (slot.place == PLACE_OTHER)
        return advance(reader);
    gboolean is_time = slot.place == PLACE_NUMBER && slot.field <= NUMBER_DURATION;
    gint64 value = decimal_scaled(text, length, is_time ? 3 : 0);
    if (slot.place == PLACE_NUMBER)
        set_number(&reader->event, slot.field, value);
    else if (slot.place == PLACE_DIMENSION)
        multiply_elements(&reader->event, value);
    else if (slot.place == PLACE_RANK)
        reader->profile->rank = (gint32)CLAMP(value, -1, G_MAXINT32);
    else if (slot.place == PLACE_WORLD_SIZE)
        reader->profile->world_size = (guint32)CLAMP(value, 0, G_MAXINT32);
    else if (slot.place == PLACE_BASE_TIME)
        reader->profile->base_unix_ns = MAX(value, 0);
    return advance(reader);
}

static int on_string(void *data, const unsigned char *bytes, size_t length)
{
    struct reader *reader = data;
    const char *text = (const char *)bytes;
    length = MIN(length, TRACE_MAX_STRING - 1);
    if (reader->next.place == PLACE_TEXT) {
        char *field = reader->event.texts[reader->next.field];
        *(char *)mempcpy(field, text, length) = '\0';
    } else if (reader->next.place == PLACE_HOST) {
        g_string_append_len(g_string_truncate(reader->profile->host, 0), text, (gssize)length);
    } else {
        /* Old releases quote the ids of threads, and ROCm quotes a call's arguments. */
        return length > 0 && (g_ascii_isdigit(text[0]) || text[0] == '-')
                   ? on_number(reader, text, length)
                   : advance(reader);
    }
    return advance(reader);
}

static int on_null(void *data)
{
    return advance(data);
}

static int on_boolean(void *data, int value)
{
    (void)value;
    return advance(data);
}

static int enter(struct reader *reader, enum place place)
{
    if (reader->depth == MAX_NESTING)
        return fail(reader->error, NOT_A_PROFILE "it is nested more than %d deep", reader->name,
                    MAX_NESTING);
    reader->open[++reader->depth] = place;
    return advance(reader);
}

static int on_object(void *data)
{
    struct reader *reader = data;
    enum place place = reader->next.place;
    if (place == PLACE_EVENT) {
        memset(&reader->event, 0, offsetof(struct raw_event, texts));
        for (enum text_field field = 0; field < TEXT_FIELD_COUNT; field++)
            reader->event.texts[field][0] = '\0';
    }
    return enter(reader, place < G_N_ELEMENTS(keys_in) && keys_in[place] ? place : PLACE_OTHER);
}

static int on_array(void *data)
{
    struct reader *reader = data;
    enum place place = reader->next.place;
    if (place == PLACE_ROOT)
        return fail(reader->error,
                    NOT_A_PROFILE "it is an array, where torch.profiler writes an object",
                    reader->name);
    reader->has_events |= place == PLACE_EVENTS;
    if (!enter(reader, place == PLACE_EVENTS || place == PLACE_FIRST_SHAPE ? place : PLACE_OTHER))
        return FALSE;
    if (place == PLACE_SHAPES)
        reader->next.place = PLACE_FIRST_SHAPE;
    else if (place == PLACE_TYPES)
        reader->next = (struct slot){PLACE_TEXT, TEXT_INPUT_TYPE};
    return TRUE;
}

static int on_end(void *data)
{
    struct reader *reader = data;
    const char *limit = reader->open[reader->depth--] == PLACE_EVENT
                            ? profile_add_event(reader->profile, &reader->event)
                            : NULL;
    return limit ? fail(reader->error, "%s has more than %s: profile fewer steps", reader->name,
                        limit)
                 : advance(reader);
}

static gboolean refuse_syntax(const struct reader *reader, yajl_handle parser, Source *source)
{
    enum {
        SHOWN = 40
    };
    gsize size, at = yajl_get_bytes_consumed(parser);
    const char *bytes = (const char *)source_peek(source, &size, NULL);
    gsize start = MIN(at - MIN(at, SHOWN), size);
    g_autofree char *near = g_strndup(bytes + start, MIN(size - start, 2 * (gsize)SHOWN));
    unsigned char *message = yajl_get_error(parser, 0, NULL, 0);
    gboolean is_in_event = reader->open[reader->depth] == PLACE_EVENT;
    fail(reader->error, "%s is not valid JSON, at byte %" G_GUINT64_FORMAT ": %s%s Near: %s",
         reader->name, source_offset(source) + at, g_strchomp((char *)message),
         is_in_event ? " Some releases of PyTorch do not escape quotes and backslashes in names: "
                       "rename the range, or mend the file."
                     : "",
         g_strdelimit(near, "\r\n", ' '));
    yajl_free_error(parser, message);
    return FALSE;
}

static gboolean parse(struct reader *reader, yajl_handle parser, Source *source)
{
    guint64 last_advance = 0;
    for (;;) {
        gsize size;
        const guint8 *bytes = source_peek(source, &size, reader->error);
        if (!bytes || size == 0)
            return bytes != NULL;
        reader->has_advanced = FALSE;
        yajl_status status = yajl_parse(parser, bytes, size);
        if (status != yajl_status_ok)
            return status == yajl_status_error && refuse_syntax(reader, parser, source);
        source_skip(source, size);
        if (reader->has_advanced)
            last_advance = source_offset(source);
        if (source_offset(source) - last_advance > (guint64)MAX_TOKEN_MEGABYTES << 20)
            return fail(reader->error, NOT_A_PROFILE "one of its values is longer than %d MB",
                        reader->name, MAX_TOKEN_MEGABYTES);
    }
}

static gboolean check_content(const struct reader *reader, const Source *source)
{
    const Profile *profile = reader->profile;
    if (reader->depth > 0)
        return fail(reader->error,
                    "%s is truncated: its JSON stops after %" G_GUINT64_FORMAT " bytes. Was the "
                    "profiler still writing it?",
                    reader->name, source_offset(source));
    if (!reader->has_events)
        return fail(reader->error, NOT_A_PROFILE "it has no traceEvents", reader->name);
    if (profile->spans->len + profile->work->len == 0)
        return fail(reader->error,
                    NOT_A_PROFILE "none of its events is an operator, a CUDA call or a kernel",
                    reader->name);
    return TRUE;
}

gboolean profile_read_json(Profile *profile, Source *source, GError **error)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    g_autofree struct reader *reader = g_new0(struct reader, 1);
    reader->profile = profile;
    reader->name = source_name(source);
    reader->error = error;
    reader->next.place = PLACE_ROOT;
    yajl_handle parser = yajl_alloc(&callbacks, NULL, reader);
    /* Kineto writes names as they are, and so may a trace. */
    yajl_config(parser, yajl_dont_validate_strings, 1);
    gboolean is_read = parse(reader, parser, source) && check_content(reader, source);
    yajl_free(parser);
    return is_read;
}
