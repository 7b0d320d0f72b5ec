#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "gate/baseline.h"

static json_t *figure(double value, gboolean wobbles)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (wobbles)
        value = g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, "%.2g", value), NULL);
    return value < 1e18 && value == (double)(json_int_t)value ? json_integer((json_int_t)value)
                                                              : json_real(value);
}

static json_t *spread_json(struct spread spread, gboolean wobbles)
{
    if (spread.least == spread.most)
        return figure(spread.usual, wobbles);
    return json_pack("[ooo]", figure(spread.least, wobbles), figure(spread.usual, wobbles),
                     figure(spread.most, wobbles));
}

static json_t *place_json(const struct place *place)
{
    return json_pack("{ss ss}", "file", place->file, "function", place->function);
}

static json_t *run_json(const Snapshot *snapshot)
{
    json_t *run = json_object();
    for (enum fact fact = 0; fact < FACT_COUNT; fact++)
        if (snapshot->facts[fact])
            json_object_set_new(run, fact_names[fact], json_string(snapshot->facts[fact]));
    json_object_set_new(run, "steps", json_integer(snapshot->steps));
    json_object_set_new(run, "steady_steps", json_integer(snapshot->steady_steps));
    return run;
}

static json_t *measures_json(const Snapshot *snapshot)
{
    json_t *object = json_object();
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (snapshot->has[measure])
            json_object_set_new(
                object, measures[measure].name,
                spread_json(snapshot->measures[measure], measures[measure].wobbles));
    return object;
}

static json_t *loads_json(const Snapshot *snapshot)
{
    json_t *object = json_object();
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        struct load load = snapshot->loads[measure];
        if (measures[measure].is_exact &&
            (load.mean != load.most || load.mean != snapshot->measures[measure].usual))
            json_object_set_new(object, measures[measure].name,
                                json_pack("{so so}", "mean", figure(load.mean, FALSE), "most",
                                          figure(load.most, FALSE)));
    }
    return object;
}

static json_t *calls_json(const Snapshot *snapshot)
{
    json_t *object = json_object();
    for (guint i = 0; i < snapshot->calls->len; i++) {
        const struct gate_calls *calls = &g_array_index(snapshot->calls, struct gate_calls, i);
        json_object_set_new(object, calls->name,
                            json_pack("{so so}", "per_step", spread_json(calls->per_step, FALSE),
                                      "per_backward", figure(calls->per_backward, FALSE)));
    }
    return object;
}

static json_t *sites_json(const Snapshot *snapshot)
{
    json_t *array = json_array();
    g_autoptr(GArray) sites = g_array_copy(snapshot->sites);
    sites_sort(sites);
    for (guint i = 0; i < sites->len; i++) {
        const struct gate_site *site = &g_array_index(sites, struct gate_site, i);
        json_t *row = place_json(&site->place);
        json_object_update_new(row,
                               json_pack("{ss ss ss so}", "rule", site->rule, "operation",
                                         site->operation, "severity", severity_name(site->severity),
                                         "count", spread_json(site->count, FALSE)));
        if (site->steps_fired < snapshot->steady_steps)
            json_object_set_new(row, "steps_fired", json_integer(site->steps_fired));
        json_array_append_new(array, row);
    }
    return array;
}

static json_t *functions_json(const Snapshot *snapshot)
{
    json_t *array = json_array();
    for (guint i = 0; i < snapshot->functions->len; i++) {
        const struct gate_function *function =
            &g_array_index(snapshot->functions, struct gate_function, i);
        json_t *row = place_json(&function->place);
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
            if (function->value[measure] > 0)
                json_object_set_new(row, measures[measure].name,
                                    figure(function->value[measure], measures[measure].wobbles));
        json_array_append_new(array, row);
    }
    return array;
}

static int append_bytes(const char *bytes, size_t size, void *out)
{
    g_string_append_len(out, bytes, (gssize)size);
    return 0;
}

static void put_json(GString *out, const json_t *value)
{
    json_dump_callback(value, append_bytes, out,
                       JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
}

/* It takes the section. Jansson would indent every level, or none. */
static void put_section(GString *out, const char *name, json_t *section)
{
    gboolean is_list = json_is_array(section);
    g_autoptr(GList) keys = NULL;
    for (void *at = json_object_iter(section); at; at = json_object_iter_next(section, at))
        keys = g_list_insert_sorted(keys, (void *)json_object_iter_key(at), (GCompareFunc)strcmp);
    size_t rows = is_list ? json_array_size(section) : json_object_size(section);
    g_string_append_printf(out, ",\n  \"%s\": %c", name, is_list ? '[' : '{');
    for (size_t i = 0; i < rows; i++) {
        const char *key = g_list_nth_data(keys, (guint)i);
        g_string_append(out, i ? ",\n    " : "\n    ");
        if (key) {
            json_auto_t *quoted = json_string(key);
            put_json(out, quoted);
            g_string_append(out, ": ");
        }
        put_json(out, key ? json_object_get(section, key) : json_array_get(section, i));
    }
    g_string_append_printf(out, "%s%c", rows ? "\n  " : "", is_list ? ']' : '}');
    json_decref(section);
}

GString *baseline_text(const Snapshot *snapshot)
{
    GString *out = g_string_new(NULL);
    g_string_printf(out, "{\n  \"" BASELINE_MARK "\": %d", BASELINE_VERSION);
    put_section(out, "run", run_json(snapshot));
    put_section(out, "per_step", measures_json(snapshot));
    put_section(out, "uneven", loads_json(snapshot));
    put_section(out, "calls", calls_json(snapshot));
    put_section(out, "sites", sites_json(snapshot));
    put_section(out, "functions", functions_json(snapshot));
    return g_string_append(out, "\n}\n");
}
