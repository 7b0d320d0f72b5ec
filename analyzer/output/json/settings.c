#include "output/json/parts.h"

static json_t *row_json(enum setting_name name, const struct setting_row *row)
{
    const struct frame *place = row->origin ? row->origin->location : NULL;
    const struct field fields[] = {
        {"name", string(setting_text(name))},
        {"value", string(row->value)},
        {"varies", json_boolean(row->varies)},
        {"file", string(place ? place->file : NULL)},
        {"line", integer_or_null(place ? place->line : 0)},
        {"user_frame", frame_json(row->origin ? row->origin->user : NULL)},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}

json_t *settings_json(const Analysis *analysis)
{
    json_t *array = json_array();
    for (enum setting_name name = 0; name < SETTING_COUNT; name++)
        if (analysis->settings.rows[name].value)
            json_array_append_new(array, row_json(name, &analysis->settings.rows[name]));
    return array;
}

json_t *gpu_capability_json(const Analysis *analysis)
{
    guint capability = analysis->settings.gpu.capability;
    return capability ? json_sprintf("%u.%u", capability / 10, capability % 10) : json_null();
}
