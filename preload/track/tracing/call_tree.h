/* The Python functions that traced code has called, each under its caller. One thread uses a tree
 * at a time, inside the recorder. Zero it to start. */
#pragma once

#include "python/python_frames.h"

enum {
    CALL_TREE_NODES = 4096
};

struct call_node {
    const char *code; /* it may be read only while the node is on the stack */
    int32_t site;     /* the caller's instruction. A root has its user's key here. */
    uint32_t active_calls;
    uint64_t calls; /* a generator that is resumed counts as called */
    struct call_node *caller, *first_callee, *sibling;
};

/* Callers come first in `nodes`. */
struct call_tree {
    size_t count;
    struct call_node *first_root;
    struct call_node nodes[CALL_TREE_NODES];
};

/* Counts a call of `code` from `caller`, which is NULL for a root. Returns NULL if there is no
 * room. */
struct call_node *call_tree_call(struct call_tree *tree, struct call_node *caller, int32_t site,
                                 const char *code);

/* For keeping more about each node, in an array beside the tree. */
static inline size_t call_tree_index(const struct call_tree *tree, const struct call_node *node)
{
    return (size_t)(node - tree->nodes);
}

static inline void call_tree_empty(struct call_tree *tree)
{
    tree->count = 0;
    tree->first_root = NULL;
}
