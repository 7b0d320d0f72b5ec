/* The JSON report's hooks, counted calls, kernels and memory. */
#include "output/json/parts.h"

json_t *frame_json(const struct frame *frame)
{
    static const char *const kinds[] = {
        [FRAME_PYTHON] = "python", [FRAME_NATIVE] = "native", [FRAME_CALL] = "cuda"};
    if (!frame)
        return json_null();
    return json_pack("{so so so ss}", "function", string(frame->function), "file",
                     string(frame->file), "line", integer(frame->line), "kind", kinds[frame->kind]);
}

json_t *stack_json(const struct stack *stack)
{
    json_t *array = json_array();
    for (; stack; stack = stack->caller)
        json_array_append_new(array, frame_json(stack->frame));
    return array;
}

json_t *hook_json(const struct hook *hook)
{
    json_t *object = frame_json(hook->function);
    if (hook->function) {
        json_object_set_new(object, "kind", string(hook_kind_name(hook->kind)));
        json_object_set_new(object, "per_backward", integer(hook->usual_invocations));
    }
    return object;
}

json_t *backward_json(const Analysis *analysis)
{
    return json_pack("{so so}", "passes", number(analysis->hooks.passes), "phases",
                     analysis->counts.lacks_hooks ? json_null() : number(analysis->hooks.phases));
}

json_t *hooks_json(const Analysis *analysis)
{
    gboolean lacks_allocs = analysis->counts.is_missing[COUNTER_HOST_ALLOCS];
    json_t *array = analysis->counts.lacks_hooks ? json_null() : json_array();
    for (guint i = 0; json_is_array(array) && i < analysis->hooks.rows->len; i++) {
        const struct hook_row *row = &g_array_index(analysis->hooks.rows, struct hook_row, i);
        const struct field fields[] = {
            {"invocations", number(row->invocations)},
            {"host_ms", json_real(row->host_ns / 1e6)},
            {"host_allocs", lacks_allocs ? json_null() : number(row->host_allocs)},
            {"syncs", number(row->syncs)},
            {"collectives", number(row->collectives)},
        };
        json_t *object = hook_json(&row->hook);
        json_object_update_new(object, object_of(fields, G_N_ELEMENTS(fields)));
        json_array_append_new(array, object);
    }
    return array;
}

json_t *counted_json(const Analysis *analysis)
{
    json_t *array = json_array();
    for (guint i = 0; i < analysis->counted_calls->len; i++) {
        const struct counted_calls *calls =
            &g_array_index(analysis->counted_calls, struct counted_calls, i);
        const struct field fields[] = {
            {"function", string(calls->name)},
            {"per_step", calls->is_missing ? json_null() : number(calls->per_step)},
            {"per_backward", calls->is_missing ? json_null() : integer(calls->per_backward)},
            {"total", calls->is_missing ? json_null() : integer(calls->total)},
        };
        json_array_append_new(array, object_of(fields, G_N_ELEMENTS(fields)));
    }
    return array;
}

json_t *kernels_json(const Analysis *analysis)
{
    json_t *array = json_array();
    g_autoptr(GList) rows = kernel_table_list(analysis->kernels);
    for (const GList *item = rows; item; item = item->next) {
        const struct kernel_row *row = item->data;
        const struct field fields[] = {
            {"name", string(row->name)},
            {"per_step", number(row->per_step)},
            {"category", string(category_name(analysis->categories, row->origin->category))},
            {"function", string(row->origin->location->function)},
            {"file", string(row->origin->location->file)},
            {"line", integer(row->origin->location->line)},
        };
        json_array_append_new(array, object_of(fields, G_N_ELEMENTS(fields)));
    }
    return array;
}

static json_t *site_json(const Analysis *analysis, const struct memory_site *site)
{
    const struct origin *origin = site->origin;
    const struct field fields[] = {
        {"bytes", integer(site->bytes)},
        {"blocks", integer(site->blocks)},
        {"category", string(category_name(analysis->categories, origin->category))},
        {"function", string(origin->location->function)},
        {"file", string(origin->location->file)},
        {"line", integer(origin->location->line)},
        {"operation", string(origin->operation)},
        {"user_frame", frame_json(origin->user)},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}

static json_t *breakdown_json(const Analysis *analysis)
{
    const struct memory_peak *memory = &analysis->memory;
    json_t *categories = json_object();
    json_t *sites = json_array();
    for (guint category = 0; category < category_count(analysis->categories); category++)
        json_object_set_new(categories, category_name(analysis->categories, category),
                            integer(memory->categories[category]));
    for (guint i = 0; i < memory->sites->len; i++)
        json_array_append_new(
            sites, site_json(analysis, &g_array_index(memory->sites, struct memory_site, i)));
    const struct field fields[] = {
        {"bytes", integer(memory->examined_bytes)},
        {"step", integer(memory->examined_step + 1)},
        {"unattributed_bytes", integer(memory->unattributed_bytes)},
        {"categories", categories},
        {"sites", sites},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}

json_t *memory_json(const Analysis *analysis)
{
    const struct memory_peak *memory = &analysis->memory;
    if (!memory->sites)
        return json_null();
    const struct pool_peak *peak = &memory->peak;
    const struct field fields[] = {
        {"peak_bytes", integer(peak->bytes)},
        {"peak_step", integer(peak->step + 1)},
        {"reserved_bytes", peak->cached_bytes ? integer(peak->cached_bytes) : json_null()},
        {"device", peak->pool == POOL_DIRECT ? json_null() : integer(peak->pool)},
        {"rank", rank_or_null(memory->rank)},
        {"breakdown", breakdown_json(analysis)},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}
