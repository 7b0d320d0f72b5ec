#include "track/tracing/walks.h"

#include "base/address_map.h"
#include "base/hash.h"
#include "format/trace_walks.h"
#include "python/python_code.h"
#include "python/python_parameters.h"
#include "stack/stack.h"
#include "track/host/host_allocs.h"
#include "write/recorder.h"

enum {
    MAX_WALKS = 8192,
    /* By a run's third item, every variable that follows the run has changed. */
    OWNED_LENGTH = 3,
};

/* Times are counted in events. */
struct run {
    uint32_t length;
    uint32_t began_at, latest_at;
    uint32_t start; /* of a loop: which start of its function it is in */
    uint64_t host_allocs;
};

struct walk {
    struct walk_record record;
    int32_t key; /* a variable, or the instruction at a loop's head */
    struct run run;
    struct walk *sibling;
};

/* What a frame's variables hold of the model. */
struct holdings {
    uint32_t entered_at;
    bool is_resumed;
    uint64_t mask; /* a bit for each variable that holds something */
    struct {
        uint64_t identity;
        uint32_t since;
    } held[WATCHED_VARIABLES];
};

static struct call_tree tree;
static struct tracer tracer;
static struct holdings holdings[TRACE_MAX_CALL_DEPTH];
static struct function {
    struct walk *first_walk;
    uint32_t starts; /* calls, but not a generator's resumptions */
} functions[CALL_TREE_NODES];
static struct walk walks[MAX_WALKS];
static size_t walk_count;
static uint32_t now;
static uint32_t saw_model_at, saw_tensor_at, saw_object_at;
static bool has_repeat;

/* For a walk and an item, the latest run that had it. For a walk and an owner, 1. */
static struct address_map seen;

/* NULL if there is no room. */
static struct walk *walk_of(const struct traced_frame *frame, enum scan_kind kind, int32_t key)
{
    struct function *function = &functions[call_tree_index(&tree, frame->node)];
    struct walk *walk = function->first_walk;
    while (walk && (walk->key != key || walk->record.kind != kind))
        walk = walk->sibling;
    if (!walk && walk_count < MAX_WALKS) {
        walk = &walks[walk_count++];
        *walk = (struct walk){.record.kind = kind, .key = key, .sibling = function->first_walk};
        function->first_walk = walk;
    }
    return walk;
}

static uintptr_t seen_key(const struct walk *walk, uint64_t thing)
{
    return hash_word(hash_word(0, (uintptr_t)walk), thing) | 1;
}

static void count_owner(struct walk *walk)
{
    uint64_t owner = 0;
    for (size_t level = 0; level < tracer.depth; level++) {
        const struct holdings *frame = &holdings[level];
        for (uint64_t rest = frame->mask; rest; rest &= rest - 1) {
            int index = __builtin_ctzll(rest);
            if (frame->held[index].since <= walk->run.began_at)
                owner = hash_fold(owner, frame->held[index].identity);
        }
    }
    uintptr_t key = seen_key(walk, owner);
    if (!address_map_get(&seen, key) && address_map_put(&seen, key, 1))
        walk->record.owners++;
}

/* A generator or a helper that is entered for each item is left out, so the stack ends at the line
 * that asks for the walk. */
static void locate(struct walk *walk, struct python_frame place)
{
    uint32_t stack = 0;
    for (size_t level = 0; level < tracer.depth; level++) {
        if (level > 0 && holdings[level].entered_at > walk->run.began_at)
            break;
        stack = stack_push_python_frame(stack, level + 1 < tracer.depth ? tracer.frames[level].place
                                                                        : place);
    }
    walk->record.stack = stack;
    walk->record.function = stack_of_python_frame((struct python_frame){place.code, -1, 0});
}

/* A loop over parameters or modules is also the walk of its variable, which says more. */
static bool is_repeated(const struct walk_record *walk)
{
    if (walk->owners < WALK_FEWEST_OWNERS || walk->longest < WALK_SHORTEST)
        return false;
    if (walk->kind == SCAN_LOOP)
        return !(walk->flags & WALK_SAW_MODEL) && !walk_computes(walk);
    return 2 * (uint64_t)walk->longest >= walk->distinct;
}

static void add_item(struct walk *walk, struct python_frame place)
{
    struct walk_record *record = &walk->record;
    struct run *run = &walk->run;
    if (run->length++ == 0) {
        record->runs++;
        run->began_at = now;
    } else {
        record->host_allocs += host_allocs_thread.count - run->host_allocs;
    }
    run->latest_at = now;
    run->host_allocs = host_allocs_thread.count;
    record->items++;
    if (run->length > record->longest)
        record->longest = run->length;
    if (run->length == OWNED_LENGTH)
        count_owner(walk);
    if (run->length >= TRACE_SHORTEST_SCAN && !record->function && is_repeated(record)) {
        locate(walk, place);
        has_repeat = true;
    }
}

/* A variable's walk starts again when an item comes a second time. */
static void pass_through(const struct traced_frame *frame, size_t variable, enum scan_kind kind,
                         const void *item)
{
    struct walk *walk = walk_of(frame, kind, (int32_t)variable);
    if (!walk)
        return;
    uintptr_t key = seen_key(walk, (uintptr_t)item);
    uintptr_t latest_run = address_map_get(&seen, key);
    if (!latest_run)
        walk->record.distinct++;
    else if (latest_run == walk->record.runs)
        walk->run.length = 0;
    add_item(walk, frame->place);
    address_map_put(&seen, key, walk->record.runs);
}

static void on_call(const struct traced_frame *frame)
{
    struct holdings *own = &holdings[tracer_level(&tracer, frame)];
    struct function *function = &functions[call_tree_index(&tree, frame->node)];
    own->entered_at = now;
    own->is_resumed = !python_frame_is_starting(py.layout, frame->place);
    own->mask = 0;
    if (!own->is_resumed)
        function->starts++;
}

static void note_seen(enum python_part_kind kind)
{
    if (kind == PART_PARAMETER || kind == PART_MODULE)
        saw_model_at = now;
    else if (kind == PART_TENSOR)
        saw_tensor_at = now;
    else if (kind != PART_NONE)
        saw_object_at = now;
}

static void on_variable(const struct traced_frame *frame, size_t index, void *value,
                        bool is_at_entry)
{
    struct holdings *own = &holdings[tracer_level(&tracer, frame)];
    if (is_at_entry && own->is_resumed)
        return; /* it was seen before the generator yielded */
    struct python_part part = python_part_of(value);
    uint64_t bit = (uint64_t)1 << index;
    own->mask = part.identity ? own->mask | bit : own->mask & ~bit;
    own->held[index].identity = part.identity;
    own->held[index].since = now;
    if (!is_at_entry)
        note_seen(part.kind);
    if (part.item)
        pass_through(frame, index, part.kind == PART_MODULE ? SCAN_MODULES : SCAN_PARAMETERS,
                     part.item);
}

static uint32_t seen_since(uint32_t time)
{
    return (saw_model_at > time ? WALK_SAW_MODEL : 0U) |
           (saw_tensor_at > time ? WALK_SAW_TENSOR : 0U) |
           (saw_object_at > time ? WALK_SAW_OBJECT : 0U);
}

/* A loop starts again when its function does, or when a loop around it makes a trip. */
static void on_loop_trip(const struct traced_frame *frame, struct python_frame head)
{
    const struct function *function = &functions[call_tree_index(&tree, frame->node)];
    for (struct walk *inner = function->first_walk; inner; inner = inner->sibling)
        if (inner->record.kind == SCAN_LOOP && inner->key > head.instruction)
            inner->run.length = 0;
    struct walk *walk = walk_of(frame, SCAN_LOOP, head.instruction);
    if (!walk)
        return;
    if (walk->run.start != function->starts)
        walk->run = (struct run){.start = function->starts};
    if (walk->run.length > 0)
        walk->record.flags |= seen_since(walk->run.latest_at);
    add_item(walk, head);
}

void walks_begin(void)
{
    static const struct tracer_listener listener = {on_call, on_variable, on_loop_trip, NULL};
    tracer.listener = &listener;
    tracer.tree = &tree;
    tracer.adopts_frames = true;
    tracer_forget(&tracer); /* a forked child has its parent's frames */
    memset(functions, 0, tree.count * sizeof *functions);
    call_tree_empty(&tree);
    address_map_clear(&seen);
    walk_count = now = saw_model_at = saw_tensor_at = saw_object_at = 0;
    has_repeat = false;
}

bool walks_follow(const void *object, enum python_event event)
{
    now++;
    tracer_follow(&tracer, object, event);
    return !tracer.is_lost;
}

bool walks_any_is_repeated(void)
{
    return has_repeat;
}

static bool is_same_walk(const struct walk *a, const struct walk *b)
{
    return a->record.stack == b->record.stack && a->record.function == b->record.function &&
           a->record.kind == b->record.kind && a->key == b->key;
}

/* One line may call a function from several nodes, as a comprehension with a condition does from
 * Python 3.12 on. */
static void absorb_later_twins(struct walk *walk)
{
    struct walk_record *record = &walk->record;
    for (struct walk *twin = walk + 1; twin < walks + walk_count; twin++) {
        if (!is_same_walk(walk, twin) || !is_repeated(&twin->record))
            continue;
        record->flags |= twin->record.flags;
        record->owners += twin->record.owners;
        record->runs += twin->record.runs;
        record->items += twin->record.items;
        record->host_allocs += twin->record.host_allocs;
        if (twin->record.longest > record->longest)
            record->longest = twin->record.longest;
        twin->record.stack = 0;
    }
}

void walks_end(void)
{
    tracer_finish(&tracer);
    address_map_clear(&seen);
    has_repeat = false;
    for (struct walk *walk = walks; walk < walks + walk_count; walk++) {
        if (!walk->record.stack || !is_repeated(&walk->record))
            continue;
        absorb_later_twins(walk);
        recorder_write(RECORD_WALK, &walk->record, sizeof walk->record);
        has_repeat = true;
    }
}
