/* The JSON report's collectives, the ranks that differ, and each rank's last collective. */
#include "model/collectives.h"
#include "output/json/parts.h"

json_t *collectives_json(const Analysis *analysis)
{
    json_t *array = json_array();
    for (guint i = 0; i < analysis->collectives.rows->len; i++) {
        const struct collective_row *row =
            &g_array_index(analysis->collectives.rows, struct collective_row, i);
        const struct field fields[] = {
            {"operation", string(collective_name(row->operation))},
            {"group_size", integer_or_null(row->group_size)},
            {"hosts", integer_or_null(row->hosts)},
            {"calls", number(row->calls)},
            {"bytes", row->lacks_size ? json_null() : number(row->bytes)},
            {"within_host_bytes", row->hosts ? number(row->near_bytes) : json_null()},
            {"cross_host_bytes", row->hosts ? number(row->far_bytes) : json_null()},
            {"function", string(row->origin->location->function)},
            {"file", string(row->origin->location->file)},
            {"line", integer(row->origin->location->line)},
            {"user_frame", frame_json(row->origin->user)},
        };
        json_array_append_new(array, object_of(fields, G_N_ELEMENTS(fields)));
    }
    return array;
}

json_t *last_collectives_json(const Analysis *analysis)
{
    json_t *array = json_array();
    for (guint i = 0; i < analysis->collectives.last->len; i++) {
        const struct last_collective *last =
            &g_array_index(analysis->collectives.last, struct last_collective, i);
        g_autofree char *ranks = text_ranges(last->ranks);
        const struct field fields[] = {
            {"ranks", string(ranks)},
            {"ended_well", json_boolean(last->ended_well)},
            {"operation", string(last->origin ? collective_name(last->operation) : NULL)},
            {"bytes", integer(last->bytes)},
            {"group_size", integer_or_null(last->group_size)},
            {"number", integer_or_null(last->number)},
            {"step", integer_or_null(last->origin ? last->step + 1 : 0)},
            {"stack", stack_json(last->origin ? last->origin->stack : NULL)},
        };
        json_array_append_new(array, object_of(fields, G_N_ELEMENTS(fields)));
    }
    return array;
}

json_t *outliers_json(const Analysis *analysis)
{
    json_t *array = json_array();
    for (guint i = 0; i < analysis->outliers->len; i++) {
        const struct outlier *outlier = &g_array_index(analysis->outliers, struct outlier, i);
        const struct field fields[] = {
            {"ranks", string(outlier->ranks)},
            {"counter", string(count_table[outlier->counter].name)},
            {"per_step", integer(outlier->value)},
            {"usual", integer(outlier->usual)},
        };
        json_array_append_new(array, object_of(fields, G_N_ELEMENTS(fields)));
    }
    return array;
}
