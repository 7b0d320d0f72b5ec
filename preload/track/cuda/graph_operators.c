#include "track/cuda/graph_operators.h"

#include <string.h>

#include "base/mapping.h"
#include "write/recorder.h"

enum {
    FIRST_CAPACITY = 4096,
    MOST_BYTES = 32 << 20, /* of all graphs together: about 500,000 calls */
};

/* Only its first `size` bytes are kept, since most of a record's places are unused. */
struct entry {
    uint32_t size, position;
    struct operator_record record;
};

static size_t bytes_in_use;

static bool make_room(struct graph_operators *kept, size_t size)
{
    if (kept->size + size <= kept->capacity)
        return true;
    size_t more = kept->capacity ? kept->capacity : FIRST_CAPACITY;
    char *entries = bytes_in_use + more <= MOST_BYTES
                        ? mapping_grow(kept->entries, kept->capacity, kept->capacity + more)
                        : NULL;
    if (entries) {
        kept->entries = entries;
        kept->capacity += more;
        bytes_in_use += more;
    }
    return entries != NULL;
}

void graph_operators_add(struct graph_operators *kept, size_t position,
                         const struct operator_record *record)
{
    size_t places = TRACE_MAX_PLACES;
    while (places > 0 && !record->places[places - 1].storage)
        places--;
    size_t size = offsetof(struct entry, record.places) + places * sizeof record->places[0];
    if (kept->is_dropped || !make_room(kept, size)) {
        graph_operators_clear(kept);
        kept->is_dropped = true;
        return;
    }
    struct entry entry = {(uint32_t)size, (uint32_t)position, *record};
    memcpy(kept->entries + kept->size, &entry, size);
    kept->size += size;
}

static const struct entry *entry_at(const struct graph_operators *kept, size_t cursor)
{
    return (const void *)(kept->entries + cursor);
}

static struct entry take_entry(const struct graph_operators *kept, size_t *cursor)
{
    struct entry entry = {0};
    memcpy(&entry, entry_at(kept, *cursor), entry_at(kept, *cursor)->size);
    *cursor += entry.size;
    return entry;
}

void graph_operators_append(struct graph_operators *kept, size_t position,
                            const struct graph_operators *more)
{
    for (size_t cursor = 0; cursor < more->size;) {
        struct entry entry = take_entry(more, &cursor);
        graph_operators_add(kept, position + entry.position, &entry.record);
    }
}

void graph_operators_clear(struct graph_operators *kept)
{
    if (kept->entries)
        munmap(kept->entries, kept->capacity);
    bytes_in_use -= kept->capacity;
    *kept = (struct graph_operators){0};
}

void graph_operators_write(const struct graph_operators *kept, size_t position, size_t *cursor)
{
    while (*cursor < kept->size && entry_at(kept, *cursor)->position == position) {
        struct entry entry = take_entry(kept, cursor);
        entry.record.thread = recorder_thread_id();
        recorder_write(RECORD_OPERATOR, &entry.record, sizeof entry.record);
    }
}
