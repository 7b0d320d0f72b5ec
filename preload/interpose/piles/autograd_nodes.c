/* A node's constructor is inlined, so it is first seen as it becomes a tensor's grad_fn.
 *
 * In older releases an edge holds a std::shared_ptr, whose deleter ends the node. Newer ones hold
 * an intrusive pointer, and have a destructor that is not inlined. */
#include "api/torch_symbols.h"
#include "interpose/piles/sources.h"
#include "loader/forward.h"
#include "track/host/piles.h"
#include "write/recorder.h"

typedef void node_fn(void *node);

/* The start of libstdc++'s control block. Without a deleter, other data is in its place. */
struct shared_count {
    const void *virtual_functions;
    uint64_t references;
    node_fn *deleter;
};

/* The start of a torch::autograd::Edge. */
struct edge {
    const void *node;
    const struct shared_count *count; /* only in older releases */
};

typedef void set_edge_fn(const void *tensor, struct edge *edge);

EXPORT set_edge_fn set_gradient_edge __asm__(TORCH_SET_GRADIENT_EDGE);
EXPORT node_fn delete_node __asm__(TORCH_DELETE_NODE);
EXPORT node_fn destroy_node __asm__(TORCH_DESTROY_NODE);

static struct forward real_set_edge = {.symbol = TORCH_SET_GRADIENT_EDGE,
                                       .library = TORCH_CPU_LIBRARY};
static struct forward real_delete = {.symbol = TORCH_DELETE_NODE, .library = TORCH_CPU_LIBRARY};
static struct forward real_destroy = {.symbol = TORCH_DESTROY_NODE, .library = TORCH_CPU_LIBRARY};
static bool has_shared_pointers;

/* A few nodes, such as that of copy_, have no deleter. */
static bool end_will_be_seen(const struct edge *edge)
{
    return !has_shared_pointers || (edge->count && edge->count->deleter == delete_node);
}

void set_gradient_edge(const void *tensor, struct edge *edge)
{
    if (piles_want(PILE_NODES) && edge->node && end_will_be_seen(edge) && recorder_enter()) {
        piles_add(PILE_NODES, (uintptr_t)edge->node, 0);
        recorder_leave();
    }
    ((set_edge_fn *)forward_required(&real_set_edge))(tensor, edge);
}

void delete_node(void *node)
{
    piles_remove(PILE_NODES, (uintptr_t)node);
    ((node_fn *)forward_required(&real_delete))(node);
}

void destroy_node(void *node)
{
    piles_remove(PILE_NODES, (uintptr_t)node);
    ((node_fn *)forward_required(&real_destroy))(node);
}

bool autograd_nodes_attach(void)
{
    static struct forward release = {.symbol = TORCH_RELEASE_NODE, .library = TORCH_CPU_LIBRARY};
    bool has_intrusive_pointers = forward_optional(&release) != NULL;
    has_shared_pointers = !has_intrusive_pointers;
    return forward_optional(&real_set_edge) &&
           forward_optional(has_intrusive_pointers ? &real_destroy : &real_delete);
}
