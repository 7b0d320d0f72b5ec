#include "track/hooks/scans.h"

#include <stdatomic.h>

#include "base/hash.h"
#include "python/python_code.h"
#include "stack/stack.h"
#include "track/events/progress.h"
#include "write/recorder.h"

enum {
    MAX_SCANS = 4096,
    SEEN_SLOTS = 1 << 15,
    PARAMETER_BITS = 2048,
};

/* What is kept beside a node of the tree. */
struct hook_call {
    struct hook_call_record record;
    uint32_t number; /* once it is written */
    struct scan *first_scan;
};

struct scan {
    struct hook_scan_record record;
    int32_t key;     /* a variable, or an instruction */
    uint32_t length; /* in this invocation */
    uint32_t longest_in_phase;
    uint64_t phase;
    const struct call_node *node;
    struct scan *sibling, *next_touched;
    uint64_t parameters[PARAMETER_BITS / 64]; /* a bit for the hash of each */
};

static atomic_bool is_owned;
static uint32_t owner_hook;
static uint64_t invocation;
static struct call_tree tree;
static struct hook_call calls[CALL_TREE_NODES];
static struct scan scans[MAX_SCANS], *first_touched;
static size_t call_count, scan_count;

/* Fingerprints of (invocation, variable, parameter). If one is evicted, that parameter is counted
 * twice, which does little harm. */
static uint64_t seen[SEEN_SLOTS];

struct call_tree *scans_open(uint32_t hook)
{
    if (atomic_exchange(&is_owned, true))
        return NULL;
    owner_hook = hook;
    invocation++;
    return &tree;
}

/* A hook may need one scan in each phase, so the longest scan of a phase is not counted as
 * repeated. */
static void add_length(struct scan *scan, uint64_t phase)
{
    struct hook_scan_record *record = &scan->record;
    if (scan->phase != phase)
        scan->longest_in_phase = 0;
    scan->phase = phase;
    bool is_longest = scan->length > scan->longest_in_phase;
    record->repeated += is_longest ? scan->longest_in_phase : scan->length;
    record->total += scan->length;
    if (is_longest)
        scan->longest_in_phase = scan->length;
    if (scan->length > record->longest)
        record->longest = scan->length;
}

void scans_close(bool is_whole)
{
    for (; first_touched; first_touched = first_touched->next_touched) {
        if (is_whole)
            add_length(first_touched, progress.phase_changes);
        first_touched->length = 0;
    }
    is_owned = false;
}

static struct hook_call *call_of(const struct call_node *node)
{
    return &calls[call_tree_index(&tree, node)];
}

void scans_call(const struct call_node *node)
{
    if (call_tree_index(&tree, node) < call_count)
        return;
    bool is_generator = python_code_flags(python_runtime()->layout, node->code) & CODE_IS_RESUMABLE;
    struct hook_call_record record = {
        .hook = owner_hook,
        .function = stack_of_python_frame((struct python_frame){node->code, -1, 0}),
        .flags = is_generator ? HOOK_CALL_GENERATOR : 0,
    };
    if (node->caller)
        record.call_site =
            stack_of_python_frame((struct python_frame){node->caller->code, node->site, 0});
    calls[call_count++] = (struct hook_call){.record = record};
}

void scans_return(const struct call_node *node, uint64_t duration_ns)
{
    if (node->active_calls == 0)
        call_of(node)->record.duration_ns += duration_ns;
}

/* NULL if there is no room. */
static struct scan *touch_scan(const struct call_node *node, enum scan_kind kind, int32_t key,
                               struct python_frame place)
{
    struct hook_call *call = call_of(node);
    struct scan *scan = call->first_scan;
    while (scan && (scan->key != key || scan->record.kind != kind))
        scan = scan->sibling;
    if (!scan && scan_count < MAX_SCANS) {
        uint32_t line = python_code_line(python_runtime()->layout, place.code, place.instruction);
        scan = &scans[scan_count++];
        *scan = (struct scan){
            {.kind = kind, .line = line}, key, .node = node, .sibling = call->first_scan};
        call->first_scan = scan;
    }
    if (scan && scan->length == 0) {
        scan->next_touched = first_touched;
        first_touched = scan;
    }
    return scan;
}

/* Parameters are counted for each variable, not for each call. Any hook may hold several objects
 * that lead to parameters, such as its optimizer, but only a scan passes many through one
 * variable. */
void scans_parameter(const struct call_node *node, struct python_frame place, size_t variable,
                     const void *parameter)
{
    const uint64_t parts[] = {invocation, (uintptr_t)node, variable, (uintptr_t)parameter};
    uint64_t fingerprint = hash_bytes(0, parts, sizeof parts);
    if (seen[fingerprint % SEEN_SLOTS] == fingerprint)
        return;
    seen[fingerprint % SEEN_SLOTS] = fingerprint;
    struct scan *scan = touch_scan(node, SCAN_PARAMETERS, (int32_t)variable, place);
    if (!scan)
        return;
    size_t bit = hash_word(0, (uintptr_t)parameter) % PARAMETER_BITS;
    uint64_t mask = (uint64_t)1 << (bit % 64);
    scan->length++;
    if (!(scan->parameters[bit / 64] & mask))
        scan->record.distinct++;
    scan->parameters[bit / 64] |= mask;
}

void scans_loop_trip(const struct call_node *node, struct python_frame place)
{
    struct scan *scan = touch_scan(node, SCAN_LOOP, place.instruction, place);
    if (scan)
        scan->length++;
}

void scans_allocations(const struct call_node *node, struct python_frame place, uint32_t repeats)
{
    struct scan *scan = touch_scan(node, SCAN_ALLOCATIONS, place.instruction, place);
    if (scan && repeats > scan->length)
        scan->length = repeats;
}

/* Callers come first in the file, as they do in the tree. */
static void write_calls(void)
{
    static bool is_wanted[CALL_TREE_NODES];
    for (size_t i = 0; i < scan_count; i++)
        if (scans[i].record.longest >= TRACE_SHORTEST_SCAN)
            for (const struct call_node *node = scans[i].node; node; node = node->caller)
                is_wanted[call_tree_index(&tree, node)] = true;
    for (size_t i = 0; i < call_count; i++) {
        const struct call_node *node = &tree.nodes[i];
        struct hook_call_record *record = &calls[i].record;
        record->calls = node->calls;
        record->caller = node->caller ? call_of(node->caller)->number : 0;
        if (is_wanted[i])
            calls[i].number = recorder_define(0, RECORD_HOOK_CALL, record, sizeof *record, NULL);
        is_wanted[i] = false;
    }
}

static void empty(void)
{
    call_tree_empty(&tree);
    call_count = scan_count = 0;
    first_touched = NULL;
    is_owned = false;
}

void scans_write(void)
{
    if (atomic_exchange(&is_owned, true))
        return;
    write_calls();
    for (size_t i = 0; i < scan_count; i++) {
        scans[i].record.call = call_of(scans[i].node)->number;
        if (scans[i].record.longest >= TRACE_SHORTEST_SCAN)
            recorder_write(RECORD_HOOK_SCAN, &scans[i].record, sizeof scans[i].record);
    }
    empty();
}

void scans_reset_after_fork(void)
{
    empty();
}
