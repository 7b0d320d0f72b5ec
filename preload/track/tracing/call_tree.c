#include "track/tracing/call_tree.h"

#include "python/python_code.h"

static struct call_node *add_node(struct call_tree *tree, struct call_node *caller, int32_t site,
                                  const char *code)
{
    if (tree->count == CALL_TREE_NODES)
        return NULL;
    struct call_node **list = caller ? &caller->first_callee : &tree->first_root;
    struct call_node *node = &tree->nodes[tree->count++];
    *node = (struct call_node){.code = code, .site = site, .caller = caller, .sibling = *list};
    *list = node;
    return node;
}

static struct call_node *find_node(const struct call_tree *tree, struct call_node *caller,
                                   int32_t site, const char *code)
{
    for (struct call_node *node = caller ? caller->first_callee : tree->first_root; node;
         node = node->sibling)
        if (node->code == code && node->site == site)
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

struct call_node *call_tree_call(struct call_tree *tree, struct call_node *caller, int32_t site,
                                 const char *code)
{
    struct call_node *node = find_node(tree, caller, site, code);
    if (!node)
        node = add_node(tree, caller, site, code);
    if (!node)
        return NULL;
    if (node->active_calls == 0)
        node->calls++;
    node->active_calls++;
    return node;
}
