#include "write/trace_queue.h"

#include <string.h>
#include <sys/mman.h>

#include "format/trace_tail.h"

enum {
    CAPACITY = TRACE_QUEUE_MB << 20,
    LARGEST_RECORD =
        sizeof(struct record_header) + UINT8_MAX + (size_t)TRACE_MAX_STRINGS * TRACE_MAX_STRING,
    /* For the record that fills the queue, and the gap record after it. */
    OVERFLOW_ROOM = 2 * LARGEST_RECORD,
    /* A buffer keeps this much in memory between backlogs. */
    RESIDENT_SIZE = 256 * 1024,
};

struct buffer {
    unsigned char *records; /* CAPACITY bytes, of which only the used pages take memory */
    size_t size;
    unsigned char rewritten[TAIL_PAGE];
    size_t rewritten_size, rewritten_offset;
    unsigned char end[sizeof(struct record_header) + sizeof(struct end_record)];
    size_t end_size;
};

/* The job fills one while the other is written. */
static struct buffer buffers[2];
static struct buffer *filling = buffers;
static size_t taken_size;

static bool map_buffers(void)
{
    size_t size = 2 * (size_t)CAPACITY;
    unsigned char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    /* After a job's mlockall, every page would stay in memory. */
    munlock(memory, size);
    madvise(memory, size, MADV_DONTNEED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    buffers[0].records = memory;
    buffers[1].records = memory + CAPACITY;
    return true;
}

static void start_filling(struct buffer *buffer)
{
    buffer->size = buffer->rewritten_size = buffer->end_size = 0;
    filling = buffer;
}

static size_t put(unsigned char *out, const void *data, size_t size)
{
    if (size > 0)
        memcpy(out, data, size);
    return size;
}

bool trace_queue_begin(void)
{
    /* A forked child has its parent's mapping. */
    if (!filling->records && !map_buffers())
        return false;
    struct trace_header header = {.version = TRACE_VERSION, .size = sizeof header};
    memcpy(header.magic, TRACE_MAGIC, sizeof header.magic);
    start_filling(buffers);
    filling->size = put(filling->records, &header, sizeof header);
    taken_size = 0;
    return true;
}

static size_t encode(unsigned char *out, enum record_type type, const void *fixed,
                     size_t fixed_size, const char *const *strings)
{
    while (fixed_size > 0 && ((const unsigned char *)fixed)[fixed_size - 1] == 0)
        fixed_size--;
    size_t size = sizeof(struct record_header);
    size += put(out + size, fixed, fixed_size);
    for (size_t i = 0; strings && i < TRACE_MAX_STRINGS && strings[i]; i++) {
        size += put(out + size, strings[i], strnlen(strings[i], TRACE_MAX_STRING - 1));
        size += put(out + size, "", 1);
    }
    struct record_header header = {(uint16_t)size, type, (uint8_t)fixed_size};
    put(out, &header, sizeof header);
    return size;
}

static bool has_room(void)
{
    return filling->size <= CAPACITY - OVERFLOW_ROOM;
}

bool trace_queue_append(enum record_type type, const void *fixed, size_t fixed_size,
                        const char *const *strings)
{
    filling->size += encode(filling->records + filling->size, type, fixed, fixed_size, strings);
    return has_room();
}

static void append_zeros(enum record_type type, size_t size)
{
    struct record_header header = {(uint16_t)(sizeof header + size), type, 0};
    filling->size += put(filling->records + filling->size, &header, sizeof header);
    memset(filling->records + filling->size, 0, size);
    filling->size += size;
}

bool trace_queue_reserve(enum record_type type, size_t size, size_t *offset)
{
    size_t past_page = (trace_queue_total_size() + sizeof(struct record_header)) % TAIL_PAGE;
    append_zeros(RECORD_PADDING, TAIL_PAGE - past_page);
    append_zeros(type, size);
    *offset = trace_queue_total_size() - size;
    return has_room();
}

void trace_queue_rewrite(size_t offset, const void *data, size_t size)
{
    filling->rewritten_offset = offset;
    filling->rewritten_size = put(filling->rewritten, data, size);
}

void trace_queue_end(enum record_type type, struct end_record end)
{
    filling->end_size = encode(filling->end, type, &end, sizeof end, NULL);
}

size_t trace_queue_total_size(void)
{
    return taken_size + filling->size;
}

struct trace_batch trace_queue_take(void)
{
    const struct buffer *taken = filling;
    taken_size += taken->size;
    start_filling(taken == buffers ? &buffers[1] : buffers);
    return (struct trace_batch){
        .records = {taken->records, taken->size},
        .rewritten = {taken->rewritten, taken->rewritten_size},
        .rewritten_offset = taken->rewritten_offset,
        .end = {taken->end, taken->end_size},
    };
}

void trace_queue_release(const struct trace_batch *batch)
{
    if (batch->records.size > RESIDENT_SIZE)
        madvise((unsigned char *)batch->records.bytes + RESIDENT_SIZE, CAPACITY - RESIDENT_SIZE,
                MADV_DONTNEED);
}
