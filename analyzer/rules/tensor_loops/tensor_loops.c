/* A site is one operator at one line. Between two pieces of the model's work, sites that repeat and
 * take turns are one loop. */
#include "rules/tensor_loops/tensor_loops.h"

#include "base/containers.h"

enum {
    LEAST_TENSORS = 4,
};

struct site {
    const struct frame *location;
    const char *name;
    guint first, last; /* its calls, in the workload */
    GHashTable *tensors;
    double bytes; /* of those */
    /* Tensors of one value, such as BatchNorm's count. They make no loop, but one may have some. */
    GHashTable *scalars;
};

static guint hash_site(const void *key)
{
    const struct site *site = key;
    return g_direct_hash(site->location) * 31 + g_direct_hash(site->name);
}

static gboolean same_site(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return a->location == b->location && a->name == b->name;
}

static void site_free(void *data)
{
    g_hash_table_unref(((struct site *)data)->tensors);
    g_hash_table_unref(((struct site *)data)->scalars);
    g_free(data);
}

/* Those of the calls from `first` to before `end`, in the order in which they began. */
static GPtrArray *sites_of(const struct tensor_call *calls, guint first, guint end)
{
    GPtrArray *sites = g_ptr_array_new_with_free_func(site_free);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_site, same_site);
    for (guint i = first; i < end; i++) {
        const struct op *op = calls[i].op;
        struct site key = {op->event->origin->location, op_as_written(op)->signature->name,
                           .first = i};
        struct site *site = g_hash_table_lookup(known, &key);
        if (!site) {
            key.tensors = g_hash_table_new(g_int64_hash, g_int64_equal);
            key.scalars = g_hash_table_new(g_int64_hash, g_int64_equal);
            g_hash_table_add(known, site = g_memdup2(&key, sizeof key));
            g_ptr_array_add(sites, site);
        }
        site->last = i;
        if (calls[i].tensor && g_hash_table_add(site->tensors, (void *)&calls[i].tensor))
            site->bytes += calls[i].bytes;
        if (calls[i].scalar)
            g_hash_table_add(site->scalars, (void *)&calls[i].scalar);
    }
    return sites;
}

static guint waits_between(const Timeline *timeline, const struct op *first, const struct op *last)
{
    guint waits = 0;
    for (guint i = first->event_index; i <= last->event_index; i++)
        waits += timeline_event(timeline, i)->wait.kind != 0;
    return waits;
}

/* What one site goes over. */
struct extent {
    guint tensors;
    double bytes;
};

static void add_loop(const struct rank *rank, const struct tensor_call *calls, guint count,
                     struct extent extent, GArray *loops)
{
    g_autoptr(GPtrArray) ops = g_ptr_array_new();
    guint uses = 0;
    for (const struct tensor_call *call = calls; call < calls + count; call++) {
        if (!event_is_host_copy(call->op->event))
            g_ptr_array_add(ops, (void *)call->op);
        uses |= call->uses;
    }
    if (ops->len < extent.tensors)
        return;
    guint waits = waits_between(rank->timeline, calls[0].op, calls[count - 1].op);
    struct tensor_loop loop = {g_steal_pointer(&ops), extent.tensors, extent.bytes, uses,
                               2 * waits >= extent.tensors};
    g_array_append_val(loops, loop);
}

static int compare_extents(const void *left, const void *right)
{
    return COMPARE(((const struct extent *)left)->tensors, ((const struct extent *)right)->tensors);
}

/* The median of the sites' tensors, since a site may skip some trips, or come twice in each. */
static struct extent usual_extent(GArray *extents)
{
    g_array_sort(extents, compare_extents);
    return g_array_index(extents, struct extent, (extents->len - 1) / 2);
}

static void find_between(const struct rank *rank, const struct tensor_call *calls, guint first,
                         guint end, GArray *loops)
{
    g_autoptr(GPtrArray) sites = sites_of(calls, first, end);
    for (guint i = 0; i < sites->len;) {
        const struct site *opening = sites->pdata[i];
        guint last = opening->last;
        g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(struct extent));
        for (; i < sites->len && ((const struct site *)sites->pdata[i])->first <= last; i++) {
            const struct site *site = sites->pdata[i];
            last = MAX(last, site->last);
            guint tensors = g_hash_table_size(site->tensors);
            struct extent extent = {tensors + g_hash_table_size(site->scalars), site->bytes};
            if (tensors >= LEAST_TENSORS)
                g_array_append_val(extents, extent);
        }
        if (extents->len > 0)
            add_loop(rank, calls + opening->first, last + 1 - opening->first, usual_extent(extents),
                     loops);
    }
}

static void loop_clear(void *loop)
{
    g_ptr_array_unref(((struct tensor_loop *)loop)->ops);
}

GArray *tensor_loops_find(const struct rank *rank)
{
    GArray *loops = g_array_new(FALSE, FALSE, sizeof(struct tensor_loop));
    g_array_set_clear_func(loops, loop_clear);
    g_autofree struct tensor_call *calls = tensor_calls_new(rank);
    guint count = rank->workload.ops->len;
    for (guint first = 0, end = 0; first < count; first = MAX(end, first + 1)) {
        for (end = first; end < count && !calls[end].ends_loops &&
                          calls[end].op->event->step == calls[first].op->event->step;)
            end++;
        if (end - first >= LEAST_TENSORS)
            find_between(rank, calls, first, end, loops);
    }
    return loops;
}
