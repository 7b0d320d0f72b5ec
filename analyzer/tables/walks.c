#include "tables/walks.h"

enum {
    /* A search that stops early is too short for the first few layers to count. This leaves room
     * for those in a model of 16. */
    MANY_OWNERS = 12,
    /* A layer may have this many modules, each of which walks the list of layers. */
    MOST_OWNERS_PER_ITEM = 16,
    SHARE_DIVISOR = 4, /* the mean run must be a quarter of the longest */
    UNCOUNTED_OWNERS = 3,
    UNSEEN_TRIPS = 2, /* of a loop that is written on one line */
};

static const struct stack *stack_numbered(const struct rank *rank, guint32 number)
{
    return rank->timeline->stacks->pdata[number];
}

/* Before Python 3.11 a name is not qualified. */
static gboolean is_method_of_module(const struct frame *frame, const char *name)
{
    const char *dot = strrchr(frame->function, '.');
    return g_str_equal(dot ? dot + 1 : frame->function, name) &&
           g_str_has_suffix(frame->path, "torch/nn/modules/module.py");
}

static gboolean is_in_forward(const struct stack *stack)
{
    while (stack && !is_method_of_module(stack->frame, "_call_impl"))
        stack = stack->caller;
    return stack != NULL;
}

static gboolean is_about(guint64 length, guint64 wanted)
{
    return length + UNSEEN_TRIPS >= wanted && length <= wanted + 1;
}

/* Layers that share a block, a set of experts or a bank of weights each go over it too, but that is
 * the model's own arithmetic. */
static gboolean may_be_shared_weights(const struct rank *rank, const struct walk_record *walk)
{
    const struct frame *function = stack_numbered(rank, walk->function)->frame;
    if (!walk_computes(walk) || is_method_of_module(function, "named_modules") ||
        is_method_of_module(function, "_named_members") ||
        is_method_of_module(function, "state_dict"))
        return FALSE;
    return walk->kind == SCAN_MODULES || (is_in_forward(stack_numbered(rank, walk->stack)) &&
                                          walk->longest < rank->timeline->parameters);
}

static gboolean is_over_model(const struct rank *rank, const struct walk_record *walk)
{
    return 2 * (guint64)walk->longest >= walk->distinct &&
           walk->items / walk->runs >= walk->longest / SHARE_DIVISOR &&
           walk->longest >= walk->owners / MOST_OWNERS_PER_ITEM &&
           !may_be_shared_weights(rank, walk);
}

/* Each owner goes as far as itself, or on from there. */
static gboolean is_triangular(const struct walk_record *loop)
{
    double share = (double)loop->items / loop->runs / MAX(loop->longest, 1);
    return share > 0.4 && share < 0.62 && loop->longest + UNSEEN_TRIPS >= loop->owners &&
           loop->longest <= loop->owners + UNCOUNTED_OWNERS;
}

/* A loop may have as many trips as there are layers by chance: over experts, time steps or a batch.
 * Those compute, or go over numbers or tensors, as a DenseNet does with its earlier features. */
static gboolean is_as_long_as_model(const struct rank *rank, const struct walk_record *loop)
{
    if (walk_computes(loop) || loop->flags & WALK_SAW_MODEL ||
        !evidence_covers(rank->coverage.whole, HAS_HOST_ALLOCS))
        return FALSE;
    if (is_triangular(loop))
        return !(loop->flags & WALK_SAW_TENSOR);
    if (loop->items / loop->runs + 1 < loop->longest ||
        stack_numbered(rank, loop->function)->frame->is_installed)
        return FALSE;
    if (is_about(loop->longest, rank->timeline->parameters))
        return loop->flags != 0;
    return loop->flags == WALK_SAW_OBJECT && is_about(loop->longest, loop->owners);
}

static gboolean grows_with_model(const struct rank *rank, const struct walk_record *walk)
{
    if (!stack_numbered(rank, walk->stack) || !stack_numbered(rank, walk->function))
        return FALSE;
    return walk->kind == SCAN_LOOP ? is_as_long_as_model(rank, walk)
                                   : walk->kind != SCAN_ALLOCATIONS && is_over_model(rank, walk);
}

/* A comprehension passes the blame to the line that it is in. */
static const struct origin *origin_of(const struct rank *rank, const struct walk_record *walk)
{
    const struct stack *stack = stack_numbered(rank, walk->stack);
    while (stack->caller && (g_str_has_suffix(stack->frame->function, "comp>") ||
                             g_str_has_suffix(stack->frame->function, "<genexpr>")))
        stack = stack->caller;
    return classifier_origin(rank->classifier, stack);
}

/* The evidence that says most comes first, and then the line where the walk begins. */
static gboolean says_more(const struct walker *a, const struct walker *b)
{
    static const int strength[SCAN_KIND_COUNT] = {
        [SCAN_LOOP] = 1, [SCAN_MODULES] = 2, [SCAN_PARAMETERS] = 3};
    if (a->evidence != b->evidence)
        return strength[a->evidence] > strength[b->evidence];
    if (a->origin->location->line != b->origin->location->line)
        return a->origin->location->line < b->origin->location->line;
    return a->items / a->calls > b->items / b->calls;
}

/* The part of the stack that calls the function with the blame. */
static const struct stack *route_of(const struct origin *origin)
{
    const struct stack *stack = origin->stack;
    while (stack && stack->frame != origin->location)
        stack = stack->caller;
    return stack ? stack->caller : NULL;
}

static struct walker *same_function(GArray *walkers, const struct walker *walker,
                                    gboolean needs_same_route)
{
    for (guint i = walkers->len; i-- > 0;) {
        struct walker *known = &g_array_index(walkers, struct walker, i);
        if (known->stretch != walker->stretch)
            break;
        if (frames_in_same_function(known->origin->location, walker->origin->location) &&
            (!needs_same_route || route_of(known->origin) == route_of(walker->origin)))
            return known;
    }
    return NULL;
}

/* One call of parameters() passes them through many variables, of which one is kept. */
static GArray *best_of_each_route(const struct rank *rank)
{
    GArray *walkers = g_array_new(FALSE, FALSE, sizeof(struct walker));
    for (guint i = 0; i < rank->trace->walks->len; i++) {
        const struct trace_walk *raw = &g_array_index(rank->trace->walks, struct trace_walk, i);
        const struct walk_record *walk = &raw->record;
        if (!grows_with_model(rank, walk))
            continue;
        struct walker walker = {origin_of(rank, walk), raw->stretch, walk->kind,
                                walk->owners,          walk->runs,   walk->items};
        struct walker *known = same_function(walkers, &walker, TRUE);
        if (!known)
            g_array_append_val(walkers, walker);
        else if (says_more(&walker, known))
            *known = walker;
    }
    return walkers;
}

GArray *walks_find_walkers(const struct rank *rank)
{
    g_autoptr(GArray) routes = best_of_each_route(rank);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct walker));
    for (guint i = 0; i < routes->len; i++) {
        const struct walker *route = &g_array_index(routes, struct walker, i);
        struct walker *known = same_function(all, route, FALSE);
        if (!known) {
            g_array_append_vals(all, route, 1);
            continue;
        }
        known->owners += route->owners;
        known->calls += route->calls;
        known->items += route->items;
    }
    GArray *walkers = g_array_new(FALSE, FALSE, sizeof(struct walker));
    for (guint i = 0; i < all->len; i++)
        if (g_array_index(all, struct walker, i).owners >= MANY_OWNERS)
            g_array_append_vals(walkers, &g_array_index(all, struct walker, i), 1);
    return walkers;
}
