#include "output/export/perfetto_packets.h"

#include <string.h>

#include "base/text.h"

/* Field numbers and values of Perfetto's schema, perfetto_trace.proto. */
// clang-format off
enum {
    TRACE_PACKET = 1,
    PACKET_TIMESTAMP = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11, PACKET_INTERNED = 12,
    PACKET_FLAGS = 13, PACKET_TRACK = 60,
    FLAG_STATE_CLEARED = 1, FLAG_NEEDS_STATE = 2,
    TRACK_UUID = 1, TRACK_NAME = 2, TRACK_OF_PROCESS = 3, TRACK_OF_THREAD = 4, TRACK_PARENT = 5,
    TRACK_OF_COUNTER = 8,
    PROCESS_PID = 1, PROCESS_NAME = 6,
    THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5,
    COUNTER_UNIT = 3, UNIT_SIZE_BYTES = 3,
    SLICE_CATEGORY_IID = 3, SLICE_ANNOTATION = 4, SLICE_TYPE = 9, SLICE_NAME_IID = 10,
    SLICE_TRACK = 11, SLICE_COUNTER_VALUE = 30,
    TYPE_BEGIN = 1, TYPE_END = 2, TYPE_INSTANT = 3, TYPE_COUNTER = 4,
    ANNOTATION_NAME_IID = 1, ANNOTATION_UINT = 3, ANNOTATION_STRING_IID = 17,
    ENTRY_IID = 1, ENTRY_TEXT = 2,
};
// clang-format on

/* Each text is written once, in one of these tables, and is then given by its number. */
enum table {
    TABLE_CATEGORIES,
    TABLE_NAMES,
    TABLE_ANNOTATION_NAMES,
    TABLE_STRINGS,
    TABLE_COUNT
};

/* Each table's field in the message InternedData. */
static const guint table_fields[TABLE_COUNT] = {
    [TABLE_CATEGORIES] = 1, [TABLE_NAMES] = 2, [TABLE_ANNOTATION_NAMES] = 3, [TABLE_STRINGS] = 29};

struct packets {
    FILE *file;
    guint64 start_unix_ns;
    guint32 process, *last_id;
    GHashTable *tables[TABLE_COUNT];
    GString *packet, *body, *interned, *part; /* messages that are being built */
};

static void put_varint(GString *out, guint64 value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

static void put_number(GString *out, guint field, guint64 value)
{
    put_varint(out, (guint64)field << 3);
    put_varint(out, value);
}

static void put_bytes(GString *out, guint field, const char *bytes, gsize size)
{
    put_varint(out, (guint64)field << 3 | 2);
    put_varint(out, size);
    g_string_append_len(out, bytes, (gssize)size);
}

static void put_text(GString *out, guint field, const char *bytes)
{
    g_autofree char *text = text_printable(bytes);
    put_bytes(out, field, text, strlen(text));
}

/* It empties `message`. */
static void put_message(GString *out, guint field, GString *message)
{
    put_bytes(out, field, message->str, message->len);
    g_string_truncate(message, 0);
}

static void write_packet(Packets *packets, guint body_field, guint flags)
{
    put_number(packets->packet, PACKET_SEQUENCE, packets->process);
    put_number(packets->packet, PACKET_FLAGS, flags);
    if (packets->interned->len > 0)
        put_message(packets->packet, PACKET_INTERNED, packets->interned);
    put_message(packets->packet, body_field, packets->body);
    put_message(packets->part, TRACE_PACKET, packets->packet);
    fwrite(packets->part->str, 1, packets->part->len, packets->file);
    g_string_truncate(packets->part, 0);
}

static guint intern(Packets *packets, enum table table, const char *text)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(packets->tables[table], text));
    if (number)
        return number;
    number = g_hash_table_size(packets->tables[table]) + 1;
    g_hash_table_insert(packets->tables[table], g_strdup(text), GUINT_TO_POINTER(number));
    g_autoptr(GString) entry = g_string_new(NULL);
    put_number(entry, ENTRY_IID, number);
    put_text(entry, ENTRY_TEXT, text);
    put_message(packets->interned, table_fields[table], entry);
    return number;
}

Packets *packets_new(FILE *file, const char *name, guint64 start_unix_ns, guint32 *last_id)
{
    Packets *packets = g_new0(Packets, 1);
    *packets = (Packets){.file = file,
                         .start_unix_ns = start_unix_ns,
                         .process = ++*last_id,
                         .last_id = last_id,
                         .packet = g_string_new(NULL),
                         .body = g_string_new(NULL),
                         .interned = g_string_new(NULL),
                         .part = g_string_new(NULL)};
    for (enum table table = 0; table < TABLE_COUNT; table++)
        packets->tables[table] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    /* Track numbers stand in for pids and tids, since real ones may be the same on two hosts. */
    put_number(packets->part, PROCESS_PID, packets->process);
    put_text(packets->part, PROCESS_NAME, name);
    put_number(packets->body, TRACK_UUID, packets->process);
    put_message(packets->body, TRACK_OF_PROCESS, packets->part);
    write_packet(packets, PACKET_TRACK, FLAG_STATE_CLEARED);
    return packets;
}

void packets_free(Packets *packets)
{
    for (enum table table = 0; table < TABLE_COUNT; table++)
        g_hash_table_unref(packets->tables[table]);
    g_string_free(packets->packet, TRUE);
    g_string_free(packets->body, TRUE);
    g_string_free(packets->interned, TRUE);
    g_string_free(packets->part, TRUE);
    g_free(packets);
}

guint32 packets_new_track(Packets *packets, enum track_kind kind, const char *name)
{
    guint32 track = ++*packets->last_id;
    put_number(packets->body, TRACK_UUID, track);
    if (kind == TRACK_MAIN_THREAD || kind == TRACK_THREAD) {
        put_number(packets->part, THREAD_PID, packets->process);
        put_number(packets->part, THREAD_TID, kind == TRACK_THREAD ? track : packets->process);
        put_text(packets->part, THREAD_NAME, name);
        put_message(packets->body, TRACK_OF_THREAD, packets->part);
    } else {
        put_text(packets->body, TRACK_NAME, name);
        put_number(packets->body, TRACK_PARENT, packets->process);
    }
    if (kind == TRACK_BYTES) {
        put_number(packets->part, COUNTER_UNIT, UNIT_SIZE_BYTES);
        put_message(packets->body, TRACK_OF_COUNTER, packets->part);
    }
    write_packet(packets, PACKET_TRACK, FLAG_NEEDS_STATE);
    return track;
}

void packets_category(Packets *packets, const char *category)
{
    put_number(packets->body, SLICE_CATEGORY_IID, intern(packets, TABLE_CATEGORIES, category));
}

static void annotate(Packets *packets, const char *name, guint field, guint64 value)
{
    put_number(packets->part, ANNOTATION_NAME_IID, intern(packets, TABLE_ANNOTATION_NAMES, name));
    put_number(packets->part, field, value);
    put_message(packets->body, SLICE_ANNOTATION, packets->part);
}

void packets_text(Packets *packets, const char *name, const char *text)
{
    if (text && text[0])
        annotate(packets, name, ANNOTATION_STRING_IID, intern(packets, TABLE_STRINGS, text));
}

void packets_number(Packets *packets, const char *name, guint64 number)
{
    annotate(packets, name, ANNOTATION_UINT, number);
}

static void write_event(Packets *packets, guint type, guint32 track, guint64 time_ns,
                        const char *name)
{
    if (name)
        put_number(packets->body, SLICE_NAME_IID, intern(packets, TABLE_NAMES, name));
    put_number(packets->body, SLICE_TYPE, type);
    put_number(packets->body, SLICE_TRACK, track);
    put_number(packets->packet, PACKET_TIMESTAMP, packets->start_unix_ns + time_ns);
    write_packet(packets, PACKET_EVENT, FLAG_NEEDS_STATE);
}

void packets_begin(Packets *packets, guint32 track, guint64 time_ns, const char *name)
{
    write_event(packets, TYPE_BEGIN, track, time_ns, name);
}

void packets_end(Packets *packets, guint32 track, guint64 time_ns)
{
    write_event(packets, TYPE_END, track, time_ns, NULL);
}

void packets_instant(Packets *packets, guint32 track, guint64 time_ns, const char *name)
{
    write_event(packets, TYPE_INSTANT, track, time_ns, name);
}

void packets_counter(Packets *packets, guint32 track, guint64 time_ns, guint64 value)
{
    put_number(packets->body, SLICE_COUNTER_VALUE, value);
    write_event(packets, TYPE_COUNTER, track, time_ns, NULL);
}
