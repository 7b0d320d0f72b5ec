#include "track/host/samples.h"

#include <stdatomic.h>

#include "base/hash.h"
#include "stack/stack.h"
#include "write/recorder.h"

enum {
    RING_SIZE = 4096,
    MAX_NODES = 4096,
    NODE_SLOTS = 2 * MAX_NODES,
    TEXT_SIZE = 1024 * 1024,
    LONE_SAMPLE_FACTOR = 4,
    SUMS_PER_WRITE = 64, /* a step with more stacks may have several spans for one */
};

/* A frame and its callers, kept as text, since the code may be gone by the step's end. */
struct node {
    uint64_t key;
    struct node *caller;
    const char *file, *function;
    uint32_t line;
    uint32_t stack; /* the trace's number, or 0. Only samples_write uses it. */
};

struct entry {
    struct sample sample;
    struct node *node;
};

static struct entry ring[RING_SIZE];
static _Atomic uint32_t added, written;
static atomic_flag is_writing = ATOMIC_FLAG_INIT;

/* The tree only grows while the ring points into it. */
static struct node nodes[MAX_NODES];
static uint16_t node_slots[NODE_SLOTS]; /* an index in `nodes`, plus 1 */
static char text[TEXT_SIZE];
static size_t node_count, text_used;
static bool must_clear_tree;

static const char *keep_text(const char *string)
{
    size_t size = strlen(string) + 1;
    text_used += size;
    return memcpy(text + text_used - size, string, size);
}

static struct node *node_of(struct node *caller, const struct sampled_frame *frame)
{
    uint64_t key = hash_word(caller ? caller->key : 0, frame->line_key);
    size_t slot = key % NODE_SLOTS;
    for (; node_slots[slot]; slot = (slot + 1) % NODE_SLOTS)
        if (nodes[node_slots[slot] - 1].key == key)
            return &nodes[node_slots[slot] - 1];
    struct sampled_line line;
    must_clear_tree = node_count == MAX_NODES || text_used + sizeof line > sizeof text;
    if (must_clear_tree || !python_sample_name(frame, &line))
        return NULL;
    const char *file = keep_text(line.file);
    nodes[node_count] = (struct node){key, caller, file, keep_text(line.function), line.line, 0};
    node_slots[slot] = (uint16_t)++node_count;
    return &nodes[node_count - 1];
}

void samples_add(struct sample sample, const struct sampled_frame *frames, size_t count)
{
    uint32_t waiting = added - written;
    if (must_clear_tree && waiting == 0) {
        memset(node_slots, 0, sizeof node_slots);
        node_count = text_used = 0;
        must_clear_tree = false;
    }
    struct node *node = NULL;
    while (count > 0 && (node = node_of(node, &frames[count - 1])))
        count--;
    if (node && waiting < RING_SIZE) {
        ring[added % RING_SIZE] = (struct entry){sample, node};
        added++;
    }
}

static uint32_t stack_of(struct node *innermost)
{
    struct node *unwritten[TRACE_MAX_PYTHON_FRAMES];
    size_t count = 0;
    struct node *known = innermost;
    for (; known && !known->stack; known = known->caller)
        unwritten[count++] = known;
    uint32_t stack = known ? known->stack : 0;
    while (count > 0) {
        struct node *node = unwritten[--count];
        stack = node->stack = stack_push_line(stack, node->file, node->function, node->line);
    }
    return stack;
}

static struct host_span_record sums[SUMS_PER_WRITE];
static size_t sum_count;

static void write_sums(void)
{
    for (size_t i = 0; i < sum_count; i++)
        recorder_write(RECORD_HOST_SPAN, &sums[i], sizeof sums[i]);
    sum_count = 0;
}

static void add_to_sums(const struct sample *sample, uint32_t stack)
{
    for (struct host_span_record *sum = sums; sum < sums + sum_count; sum++) {
        if (sum->stack == stack && sum->part == sample->part &&
            sum->asking_frames == sample->asking_frames) {
            sum->duration_ns += sample->duration_ns;
            sum->count++;
            return;
        }
    }
    if (sum_count == SUMS_PER_WRITE)
        write_sums();
    sums[sum_count++] = (struct host_span_record){.stack = stack,
                                                  .part = sample->part,
                                                  .cause = SPAN_SAMPLE,
                                                  .flags = SPAN_SUMMED,
                                                  .time_ns = sample->time_ns,
                                                  .duration_ns = sample->duration_ns,
                                                  .count = 1,
                                                  .asking_frames = sample->asking_frames};
}

/* One sample may be chance. But on a busy machine ticks come late, and one may stand for much. */
static bool is_notable(enum sample_kind kind, uint32_t end, uint64_t notable_ns)
{
    uint64_t count = 0, total_ns = 0;
    for (uint32_t i = written; i != end; i++) {
        const struct sample *sample = &ring[i % RING_SIZE].sample;
        count += sample->kind == kind;
        total_ns += sample->kind == kind ? sample->duration_ns : 0;
    }
    if (count < 2)
        return count == 1 && total_ns >= LONE_SAMPLE_FACTOR * notable_ns;
    return kind == SAMPLE_OF_INPUT || total_ns >= notable_ns;
}

bool samples_write(uint64_t notable_ns)
{
    if (added == written || atomic_flag_test_and_set(&is_writing))
        return false;
    uint32_t end = added;
    bool has_input = is_notable(SAMPLE_OF_INPUT, end, notable_ns);
    bool has_loop = is_notable(SAMPLE_OF_LOOP, end, notable_ns);
    for (uint32_t i = written; i != end && !recorder_only_counts(); i++) {
        const struct entry *entry = &ring[i % RING_SIZE];
        if (entry->sample.kind == SAMPLE_OF_INPUT || has_loop)
            add_to_sums(&entry->sample, stack_of(entry->node));
    }
    write_sums();
    written = end;
    atomic_flag_clear(&is_writing);
    return has_input || has_loop;
}

/* The stacks' numbers belong to the parent's trace. */
void samples_reset_after_fork(void)
{
    added = written = 0;
    sum_count = 0;
    must_clear_tree = true;
    atomic_flag_clear(&is_writing);
}
