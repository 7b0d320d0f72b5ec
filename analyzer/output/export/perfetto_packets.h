/* Writes one process's tracks and events as Perfetto's TracePacket messages. Any bytes may be given
 * as text: they are made printable. Times are in nanoseconds since the process started. */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef struct packets Packets;

/* It declares the process. Tracks take the numbers after `*last_id`, which is borrowed. */
Packets *packets_new(FILE *file, const char *name, guint64 start_unix_ns, guint32 *last_id);
void packets_free(Packets *packets);

enum track_kind {
    TRACK_MAIN_THREAD,
    TRACK_THREAD,
    TRACK_SLICES,
    TRACK_BYTES,
};

guint32 packets_new_track(Packets *packets, enum track_kind kind, const char *name);

/* These describe the next slice that begins, or the next instant. Empty text is left out. */
void packets_category(Packets *packets, const char *category);
void packets_text(Packets *packets, const char *name, const char *text);
void packets_number(Packets *packets, const char *name, guint64 number);

void packets_begin(Packets *packets, guint32 track, guint64 time_ns, const char *name);
void packets_end(Packets *packets, guint32 track, guint64 time_ns);
void packets_instant(Packets *packets, guint32 track, guint64 time_ns, const char *name);
void packets_counter(Packets *packets, guint32 track, guint64 time_ns, guint64 value);
