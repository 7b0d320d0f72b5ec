/* How to get from a frame to its caller's, as an object's .eh_frame says for one instruction.
 *
 * Compilers use very few of the rules that DWARF can express, and only those are supported. The CFA
 * (canonical frame address) is the stack pointer before the call, so the return address is the word
 * below it. */
#pragma once

#include <stdint.h>

enum frame_shape {
    FRAME_UNUSUAL = 1, /* a signal's, or one that is found through other registers */
    FRAME_OUTERMOST,
    FRAME_FROM_SP,   /* the CFA is `words` above rsp */
    FRAME_FROM_BP,   /* the CFA is `words` above rbp */
    FRAME_REALIGNED, /* the CFA is stored `words` below rbp, and the caller's rbp at rbp */
};

enum {
    FRAME_RULE_BITS = 29
};

struct frame_rule {
    uint32_t shape : 3;
    uint32_t saved_bp : 8; /* words below the CFA; 0 if the function leaves rbp alone */
    uint32_t words : 18;
};

/* `eh_frame_hdr` is that of the object that holds `instruction`, or NULL. Code that it does not
 * describe, such as a JIT compiler's, is taken to keep a frame pointer. */
struct frame_rule frame_rule_find(const uint8_t *eh_frame_hdr, uintptr_t instruction);
