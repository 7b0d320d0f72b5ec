#include "track/hooks/call_tree.h"

#include <stdatomic.h>

#include "base/hash.h"
#include "python/python_code.h"
#include "stack/stack.h"
#include "track/events/progress.h"
#include "write/recorder.h"

enum {
    MAX_NODES = 4096,
    MAX_SCANS = 4096,
    SEEN_SLOTS = 1 << 15,
    PARAMETER_BITS = 2048,
};

struct call_node {
    struct hook_call_record record;
    const char *code; /* only compared: it may have been freed */
    int32_t site;
    uint32_t active_calls;
    uint32_t number; /* once it is written */
    struct call_node *caller, *first_callee, *sibling;
    struct scan *first_scan;
};

struct scan {
    struct hook_scan_record record;
    int32_t key;     /* a variable, or an instruction */
    uint32_t length; /* in this invocation */
    uint32_t longest_in_phase;
    uint64_t phase;
    struct call_node *node;
    struct scan *sibling, *next_touched;
    uint64_t parameters[PARAMETER_BITS / 64]; /* a bit for the hash of each */
};

static atomic_bool is_owned;
static uint32_t owner_hook;
static uint64_t invocation;
static struct call_node nodes[MAX_NODES], *first_root;
static struct scan scans[MAX_SCANS], *first_touched;
static size_t node_count, scan_count;

/* Fingerprints of (invocation, variable, parameter). If one is evicted, that parameter is counted
 * twice, which does little harm. */
static uint64_t seen[SEEN_SLOTS];

bool call_tree_open(uint32_t hook)
{
    if (atomic_exchange(&is_owned, true))
        return false;
    owner_hook = hook;
    invocation++;
    return true;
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

void call_tree_close(bool is_whole)
{
    for (; first_touched; first_touched = first_touched->next_touched) {
        if (is_whole)
            add_length(first_touched, progress.phase_changes);
        first_touched->length = 0;
    }
    is_owned = false;
}

static struct call_node *add_node(struct call_node *caller, struct python_frame site,
                                  const char *code)
{
    if (node_count == MAX_NODES)
        return NULL;
    bool is_generator = python_code_flags(python_runtime()->layout, code) & CODE_IS_RESUMABLE;
    struct call_node **list = caller ? &caller->first_callee : &first_root;
    struct call_node *node = &nodes[node_count++];
    *node = (struct call_node){
        .record = {.hook = owner_hook,
                   .call_site = caller ? stack_of_python_frame(site) : 0,
                   .function = stack_of_python_frame((struct python_frame){code, -1, 0}),
                   .flags = is_generator ? HOOK_CALL_GENERATOR : 0},
        .code = code,
        .site = site.instruction,
        .caller = caller,
        .sibling = *list,
    };
    *list = node;
    return node;
}

static struct call_node *find_node(struct call_node *caller, int32_t site, const char *code)
{
    for (struct call_node *node = caller ? caller->first_callee : first_root; node;
         node = node->sibling)
        if (node->code == code && node->site == site && node->record.hook == owner_hook)
            return node;
    /* A recursive call shares the outer call's node, so that a walk over a tree of modules is one
     * scan. The caller and the call site must match too, since a decorator's wrapper can be on the
     * stack twice without recursion. */
    for (struct call_node *node = caller; node && node->caller; node = node->caller)
        if (node->code == code && node->site == site && node->caller->code == caller->code &&
            !python_code_is_wrapper(python_runtime()->layout, code))
            return node;
    return NULL;
}

struct call_node *call_tree_call(struct call_node *caller, struct python_frame site,
                                 const char *code)
{
    struct call_node *node = find_node(caller, site.instruction, code);
    if (!node)
        node = add_node(caller, site, code);
    if (!node)
        return NULL;
    if (node->active_calls == 0)
        node->record.calls++;
    node->active_calls++;
    return node;
}

void call_tree_return(struct call_node *node, uint64_t duration_ns)
{
    if (--node->active_calls == 0)
        node->record.duration_ns += duration_ns;
}

/* NULL if there is no room. */
static struct scan *touch_scan(struct call_node *node, enum scan_kind kind, int32_t key,
                               struct python_frame place)
{
    struct scan *scan = node->first_scan;
    while (scan && (scan->key != key || scan->record.kind != kind))
        scan = scan->sibling;
    if (!scan && scan_count < MAX_SCANS) {
        uint32_t line = python_code_line(python_runtime()->layout, place.code, place.instruction);
        scan = &scans[scan_count++];
        *scan = (struct scan){
            {.kind = kind, .line = line}, key, .node = node, .sibling = node->first_scan};
        node->first_scan = scan;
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
void call_tree_parameter(struct call_node *node, struct python_frame place, size_t variable,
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

void call_tree_loop_trip(struct call_node *node, struct python_frame place)
{
    struct scan *scan = touch_scan(node, SCAN_LOOP, place.instruction, place);
    if (scan)
        scan->length++;
}

void call_tree_allocations(struct call_node *node, struct python_frame place, uint32_t repeats)
{
    struct scan *scan = touch_scan(node, SCAN_ALLOCATIONS, place.instruction, place);
    if (scan && repeats > scan->length)
        scan->length = repeats;
}

/* Callers come first in the file, as they do in `nodes`. */
static void write_calls(void)
{
    static bool is_wanted[MAX_NODES];
    for (size_t i = 0; i < scan_count; i++)
        if (scans[i].record.longest >= TRACE_SHORTEST_SCAN)
            for (const struct call_node *node = scans[i].node; node; node = node->caller)
                is_wanted[node - nodes] = true;
    for (size_t i = 0; i < node_count; i++) {
        struct hook_call_record *record = &nodes[i].record;
        record->caller = nodes[i].caller ? nodes[i].caller->number : 0;
        if (is_wanted[i])
            nodes[i].number = recorder_define(0, RECORD_HOOK_CALL, record, sizeof *record, NULL);
        is_wanted[i] = false;
    }
}

static void empty(void)
{
    node_count = scan_count = 0;
    first_root = NULL;
    first_touched = NULL;
    is_owned = false;
}

void call_tree_write(void)
{
    if (atomic_exchange(&is_owned, true))
        return;
    write_calls();
    for (size_t i = 0; i < scan_count; i++) {
        scans[i].record.call = scans[i].node->number;
        if (scans[i].record.longest >= TRACE_SHORTEST_SCAN)
            recorder_write(RECORD_HOOK_SCAN, &scans[i].record, sizeof scans[i].record);
    }
    empty();
}

void call_tree_reset_after_fork(void)
{
    empty();
}
