/* Fields that it does not know are passed over, so a later stalltrace may add some. */
#include <jansson.h>
#include <string.h>

#include "base/error.h"
#include "base/text_file.h"
#include "gate/baseline.h"

static gboolean read_spread(json_t *value, const char *name, struct spread *spread, GError **error)
{
    *spread = spread_exact(json_is_number(value) ? json_number_value(value) : -1);
    if (json_is_array(value) &&
        json_unpack(value, "[FFF!]", &spread->least, &spread->usual, &spread->most) != 0)
        spread->least = -1;
    return (spread->least >= 0 && spread->least <= spread->usual &&
            spread->usual <= spread->most) ||
           fail(error, "\"%s\" must be a number from 0, or [least, usual, most]", name);
}

static gboolean read_run(Snapshot *snapshot, json_t *run, GError **error)
{
    json_error_t cause;
    int steps, steady_steps;
    if (json_unpack_ex(run, &cause, 0, "{ss ss si si}", "device", &(const char *){NULL}, "ranks",
                       &(const char *){NULL}, "steps", &steps, "steady_steps", &steady_steps) != 0)
        return fail(error, "in \"run\": %s", cause.text);
    for (enum fact fact = 0; fact < FACT_COUNT; fact++)
        snapshot->facts[fact] =
            g_intern_string(json_string_value(json_object_get(run, fact_names[fact])));
    if (steady_steps < (snapshot_is_of_memory(snapshot) ? 0 : 1) || steps < steady_steps)
        return fail(error, "\"steady_steps\" must be from 1 to \"steps\"");
    snapshot->steps = (guint)steps;
    snapshot->steady_steps = (guint)steady_steps;
    return TRUE;
}

static gboolean read_measures(Snapshot *snapshot, json_t *object, GError **error)
{
    enum measure needed = snapshot_is_of_memory(snapshot) ? MEASURE_PEAK_BYTES : MEASURE_SYNCS;
    if (!json_is_object(object) || !json_object_get(object, measures[needed].name))
        return fail(error, "\"per_step\" has no counts");
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        json_t *value = json_object_get(object, measures[measure].name);
        snapshot->has[measure] = value != NULL;
        if (value &&
            !read_spread(value, measures[measure].name, &snapshot->measures[measure], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_loads(Snapshot *snapshot, json_t *object, GError **error)
{
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (!measures[measure].is_exact)
            continue;
        struct load *load = &snapshot->loads[measure];
        json_t *row = json_object_get(object, measures[measure].name);
        load->mean = load->most = snapshot->measures[measure].usual;
        if (row && json_unpack(row, "{sF sF}", "mean", &load->mean, "most", &load->most) != 0)
            return fail(error, "in \"uneven\", \"%s\" needs a mean and a most",
                        measures[measure].name);
    }
    return TRUE;
}

static gboolean read_calls(Snapshot *snapshot, json_t *object, GError **error)
{
    if (!json_is_object(object) || json_object_size(object) > TRACE_MAX_COUNTED)
        return fail(error, "\"calls\" must name at most %d functions", TRACE_MAX_COUNTED);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        json_t *row = json_object_iter_value(at);
        struct gate_calls calls = {.name = g_intern_string(json_object_iter_key(at))};
        struct spread per_backward;
        if (!read_spread(json_object_get(row, "per_step"), "per_step", &calls.per_step, error) ||
            !read_spread(json_object_get(row, "per_backward"), "per_backward", &per_backward,
                         error))
            return FALSE;
        calls.per_backward = per_backward.usual;
        g_array_append_val(snapshot->calls, calls);
    }
    return TRUE;
}

static gboolean read_text(json_t *row, const char *name, const char **text, GError **error)
{
    *text = g_intern_string(json_string_value(json_object_get(row, name)));
    return *text || fail(error, "\"%s\" is missing, or is not text", name);
}

static gboolean read_place(json_t *row, struct place *place, GError **error)
{
    return read_text(row, "file", &place->file, error) &&
           read_text(row, "function", &place->function, error);
}

static gboolean read_site(Snapshot *snapshot, json_t *row, GError **error)
{
    struct gate_site site = {0};
    const char *severity;
    if (!read_place(row, &site.place, error) || !read_text(row, "rule", &site.rule, error) ||
        !read_text(row, "operation", &site.operation, error) ||
        !read_text(row, "severity", &severity, error) ||
        !read_spread(json_object_get(row, "count"), "count", &site.count, error))
        return FALSE;
    while (site.severity < SEVERITY_COUNT && strcmp(severity, severity_name(site.severity)) != 0)
        site.severity++;
    if (site.severity == SEVERITY_COUNT)
        return fail(error, "\"severity\" is error, warning or note, not \"%s\"", severity);
    json_int_t fired = snapshot->steady_steps;
    if (json_unpack(row, "{s?I}", "steps_fired", &fired) != 0 || fired < 0 ||
        fired > snapshot->steady_steps)
        return fail(error, "\"steps_fired\" must be from 0 to \"steady_steps\"");
    site.steps_fired = (guint)fired;
    site.is_rare = !steady_is_half(site.steps_fired, snapshot->steady_steps);
    g_array_append_val(snapshot->sites, site);
    return TRUE;
}

static gboolean read_function(Snapshot *snapshot, json_t *row, GError **error)
{
    struct gate_function function = {0};
    if (!read_place(row, &function.place, error))
        return FALSE;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        function.value[measure] = json_number_value(json_object_get(row, measures[measure].name));
    g_array_append_val(snapshot->functions, function);
    return TRUE;
}

static gboolean read_rows(Snapshot *snapshot, json_t *root, const char *name,
                          gboolean (*read_row)(Snapshot *, json_t *, GError **), GError **error)
{
    json_t *rows = json_object_get(root, name);
    if (!json_is_array(rows) || json_array_size(rows) > BASELINE_MAX_ROWS)
        return fail(error, "\"%s\" must be a list of at most %d rows", name, BASELINE_MAX_ROWS);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (!read_row(snapshot, json_array_get(rows, i), error)) {
            g_prefix_error(error, "row %zu of \"%s\": ", i + 1, name);
            return FALSE;
        }
    }
    return TRUE;
}

static gboolean read_root(Snapshot *snapshot, json_t *root, GError **error)
{
    json_int_t version = json_integer_value(json_object_get(root, BASELINE_MARK));
    if (version < 1)
        return fail(error, "it is not a baseline. Make one with: stalltrace baseline DIR -o FILE");
    if (version > BASELINE_VERSION)
        return fail(error,
                    "its format, version %" JSON_INTEGER_FORMAT
                    ", is newer than this stalltrace reads (%d): upgrade stalltrace",
                    version, BASELINE_VERSION);
    gboolean is_read = read_run(snapshot, json_object_get(root, "run"), error) &&
                       read_measures(snapshot, json_object_get(root, "per_step"), error) &&
                       read_loads(snapshot, json_object_get(root, "uneven"), error) &&
                       read_calls(snapshot, json_object_get(root, "calls"), error) &&
                       read_rows(snapshot, root, "sites", read_site, error) &&
                       read_rows(snapshot, root, "functions", read_function, error);
    snapshot_index_files(snapshot);
    return is_read;
}

Snapshot *baseline_read(const char *path, GError **error)
{
    g_autoptr(GString) text = text_file_read(path, "baseline", BASELINE_MAX_MEGABYTES, error);
    if (!text)
        return NULL;
    json_error_t cause;
    json_auto_t *root = json_loadb(text->str, text->len, JSON_REJECT_DUPLICATES, &cause);
    g_autoptr(Snapshot) snapshot = snapshot_new();
    if (!root)
        fail(error, "%s:%d: %s. Make the baseline again with: stalltrace baseline DIR -o FILE",
             path, MAX(cause.line, 1),
             strstr(text->str, "\n<<<<<<< ") ? "a merge conflict is not resolved" : cause.text);
    else if (!read_root(snapshot, root, error))
        g_prefix_error(error, "%s: ", path);
    else
        return g_steal_pointer(&snapshot);
    return NULL;
}
