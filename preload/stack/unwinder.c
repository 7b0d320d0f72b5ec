#include "stack/unwinder.h"

#include <stdatomic.h>
#include <string.h>

#include "stack/frame_rule.h"

enum {
    WORD = sizeof(uintptr_t),
    SET_BITS = 12,
    WAYS = 4,
    ADDRESS_BITS = 64 - FRAME_RULE_BITS + SET_BITS,
};

/* A set-associative cache of rules by return address, shared by all threads. An entry is one word,
 * so it needs no lock. Its low bits are the rule, and the rest is the address's tag. */
static _Alignas(64) _Atomic uint64_t rules[1 << SET_BITS][WAYS];
static _Atomic uint64_t unloads_seen;

static _Atomic uint64_t *set_of(uintptr_t address)
{
    return rules[(address ^ address >> SET_BITS) % (1 << SET_BITS)];
}

static __attribute__((noinline)) struct frame_rule find_and_cache_rule(uintptr_t address)
{
    struct module module = module_find(address - 1);
    /* Stop at a greenlet's first frame. It runs on its thread's stack, and the frames beyond it
     * have changed since it began. */
    struct frame_rule rule = module.name && strstr(module.name, "/_greenlet.")
                                 ? (struct frame_rule){.shape = FRAME_OUTERMOST}
                                 : frame_rule_find(module.eh_frame_hdr, address - 1);
    uint32_t bits;
    memcpy(&bits, &rule, sizeof bits);
    _Atomic uint64_t *set = set_of(address);
    size_t way = 0;
    while (way < WAYS - 1 && set[way])
        way++;
    if (address >> ADDRESS_BITS == 0)
        set[way] = ((address >> SET_BITS) << FRAME_RULE_BITS) | (bits % (1U << FRAME_RULE_BITS));
    return rule;
}

static inline struct frame_rule rule_of(uintptr_t address)
{
    const _Atomic uint64_t *set = set_of(address);
    for (size_t way = 0; way < WAYS; way++) {
        uint64_t entry = atomic_load_explicit(&set[way], memory_order_relaxed);
        if (entry >> FRAME_RULE_BITS == address >> SET_BITS) {
            struct frame_rule rule;
            memcpy(&rule, &entry, sizeof rule);
            return rule;
        }
    }
    return find_and_cache_rule(address);
}

/* Other code may now be at the addresses of a library that was unloaded. */
static void forget_rules_after_unload(void)
{
    uint64_t unloads = modules_unloads();
    if (unloads_seen == unloads)
        return;
    for (size_t set = 0; set < 1 << SET_BITS; set++)
        for (size_t way = 0; way < WAYS; way++)
            atomic_store_explicit(&rules[set][way], 0, memory_order_relaxed);
    unloads_seen = unloads;
}

/* 0 for a word outside `readable`. A frame may be misread, so no address in one is trusted. */
static inline __attribute__((no_sanitize("address", "thread"))) uintptr_t
word_at(uintptr_t address, struct address_range readable)
{
    bool is_inside = address >= readable.start && address <= readable.end - WORD;
    return is_inside && address % WORD == 0 ? *(const uintptr_t *)address : 0;
}

__attribute__((noinline)) bool unwinder_walk(struct address_range stack, frame_visitor *visit,
                                             void *data)
{
    forget_rules_after_unload();
    /* Asking for its address gives this frame a frame pointer, and so a known layout. */
    uintptr_t own = (uintptr_t)__builtin_frame_address(0);
    uintptr_t address = (uintptr_t)__builtin_return_address(0);
    uintptr_t sp = own + 2 * (uintptr_t)WORD;
    uintptr_t bp = word_at(own, stack);
    while (address >> SET_BITS) {
        struct frame_rule rule = rule_of(address);
        struct address_range rest = {sp, stack.end};
        uintptr_t size = rule.words * (uintptr_t)WORD;
        uintptr_t cfa = (rule.shape == FRAME_FROM_SP ? sp : bp) + size;
        uintptr_t saved_bp = rule.saved_bp ? cfa - rule.saved_bp * (uintptr_t)WORD : 0;
        if (rule.shape == FRAME_REALIGNED) {
            cfa = word_at(bp - size, rest);
            saved_bp = bp;
        } else if (rule.shape == FRAME_OUTERMOST) {
            cfa = sp;
        } else if (rule.shape == FRAME_UNUSUAL) {
            return false;
        }
        uintptr_t caller = word_at(cfa - WORD, rest);
        if (!visit(address, (struct address_range){sp, caller ? cfa : sp}, data))
            break;
        bp = saved_bp ? word_at(saved_bp, rest) : bp;
        sp = cfa;
        address = caller;
    }
    return true;
}

bool unwinder_is_outermost(uintptr_t address)
{
    if (address >> SET_BITS == 0)
        return true;
    struct frame_rule rule = rule_of(address);
    return rule.shape == FRAME_OUTERMOST;
}
