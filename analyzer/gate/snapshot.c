#include "gate/snapshot.h"

#include <string.h>

#include "base/text.h"

const char *const fact_names[FACT_COUNT] = {"source", "device",     "gpu",           "values",
                                            "ranks",  "world_size", "gpus_per_host", "pytorch"};

const char *gate_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = text_valid(text);
    return g_intern_string(valid);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct place place_at(const struct frame *frame, const struct origin *origin)
{
    const char *address = frame->kind == FRAME_NATIVE ? strstr(frame->function, "+0x") : NULL;
    g_autofree char *function =
        address ? g_strndup(frame->function, (gsize)(address - frame->function)) : NULL;
    return (struct place){
        gate_text("%s", frame->file[0] == '/' ? base_name(frame->file) : frame->file),
        gate_text("%s", function ? function : frame->function), origin, frame};
}

int place_compare(const struct place *a, const struct place *b)
{
    int order = strcmp(a->file, b->file);
    return order ? order : strcmp(a->function, b->function);
}

static int compare_keys(const struct gate_site *a, const struct gate_site *b)
{
    int order = place_compare(&a->place, &b->place);
    order = order ? order : strcmp(a->rule, b->rule);
    return order ? order : strcmp(a->operation, b->operation);
}

gboolean sites_share_key(const struct gate_site *a, const struct gate_site *b)
{
    return compare_keys(a, b) == 0;
}

static int compare_sites(const void *left, const void *right)
{
    const struct gate_site *a = left;
    const struct gate_site *b = right;
    int order = compare_keys(a, b);
    order = order ? order : (a->steps_fired < b->steps_fired) - (a->steps_fired > b->steps_fired);
    return order ? order : (a->count.usual < b->count.usual) - (a->count.usual > b->count.usual);
}

void sites_sort(GArray *sites)
{
    g_array_sort(sites, compare_sites);
}

void snapshot_index_files(Snapshot *snapshot)
{
    for (guint i = 0; i < snapshot->functions->len; i++)
        g_hash_table_add(
            snapshot->files,
            (void *)g_array_index(snapshot->functions, struct gate_function, i).place.file);
    for (guint i = 0; i < snapshot->sites->len; i++)
        g_hash_table_add(snapshot->files,
                         (void *)g_array_index(snapshot->sites, struct gate_site, i).place.file);
}

gboolean snapshot_has_file(const Snapshot *snapshot, const char *file)
{
    return g_hash_table_contains(snapshot->files, file);
}

gboolean snapshot_is_of_memory(const Snapshot *snapshot)
{
    return g_strcmp0(snapshot->facts[FACT_DEVICE], device_name(DEVICE_UNKNOWN)) == 0;
}

static gboolean can_gate(const struct finding *finding)
{
    return finding->severity > SEVERITY_NOTE || wait_is_steady(&finding->wait);
}

static void add_sites(Snapshot *snapshot, const GArray *findings)
{
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        const struct detector *detector = finding->detector;
        gboolean has_steps = detector->select || finding->wait.kind;
        struct gate_site site = {place_at(finding->origin->location, finding->origin),
                                 g_intern_static_string(detector->rule),
                                 gate_text("%s", finding->origin->operation),
                                 finding->severity,
                                 has_steps ? finding->count : spread_exact(finding->per_step),
                                 has_steps ? finding->steps_fired : finding->steady_steps,
                                 has_steps && finding->is_rare,
                                 finding};
        /* Ranks may have different numbers of steps. */
        site.steps_fired = (guint)((guint64)site.steps_fired * snapshot->steady_steps /
                                   MAX(finding->steady_steps, 1));
        site.count = detector->count_varies ? spread_exact(0) : site.count;
        if (can_gate(finding))
            g_array_append_val(snapshot->sites, site);
    }
}

/* `index` holds each function's position, from 1, under the addresses of its interned names. */
static struct gate_function *function_at(GArray *functions, GHashTable *index, struct place place)
{
    g_autofree char *key = g_strdup_printf("%p %p", place.file, place.function);
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(index, key));
    if (position == 0) {
        position = g_array_append_vals(functions, &(struct gate_function){.place = place}, 1)->len;
        g_hash_table_insert(index, g_steal_pointer(&key), GUINT_TO_POINTER(position));
    }
    return &g_array_index(functions, struct gate_function, position - 1);
}

static int compare_functions(const void *left, const void *right)
{
    return place_compare(left, right);
}

static void add_functions(Snapshot *snapshot, const Analysis *analysis)
{
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter each;
    void *key;
    for (g_hash_table_iter_init(&each, analysis->functions);
         g_hash_table_iter_next(&each, &key, NULL);) {
        const struct function_row *row = key;
        for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
            enum counter counter = measures[measure].counter;
            if (!measures[measure].is_exact || row->per_step.value[counter] == 0)
                continue;
            struct gate_function *function =
                function_at(snapshot->functions, index, place_at(row->location, NULL));
            function->value[measure] += (double)row->per_step.value[counter];
            function->busiest[measure] = row->busiest[counter];
        }
    }
    for (guint i = 0; i < analysis->hooks.rows->len; i++) {
        const struct hook_row *row = &g_array_index(analysis->hooks.rows, struct hook_row, i);
        if (row->invocations < 1)
            continue;
        struct place place = place_at(row->hook.function, NULL);
        struct gate_function *function = function_at(snapshot->functions, index, place);
        function->place = place;
        function->value[MEASURE_HOOK_CALLS] += row->invocations;
        function->value[MEASURE_HOOK_ALLOCS] += row->host_allocs < 1 ? 0 : row->host_allocs;
    }
    g_array_sort(snapshot->functions, compare_functions);
}

Snapshot *snapshot_new(void)
{
    Snapshot *snapshot = g_new0(Snapshot, 1);
    snapshot->sites = g_array_new(FALSE, FALSE, sizeof(struct gate_site));
    snapshot->functions = g_array_new(FALSE, FALSE, sizeof(struct gate_function));
    snapshot->calls = g_array_new(FALSE, FALSE, sizeof(struct gate_calls));
    snapshot->files = g_hash_table_new(NULL, NULL);
    return snapshot;
}

Snapshot *snapshot_of(const Analysis *analysis)
{
    Snapshot *snapshot = snapshot_new();
    const char **facts = snapshot->facts;
    facts[FACT_SOURCE] = g_intern_string(sources_description(&analysis->sources));
    facts[FACT_DEVICE] = gate_text("%s", device_name(analysis->device));
    facts[FACT_GPU] = analysis->gpu ? gate_text("%s", analysis->gpu) : NULL;
    facts[FACT_VALUES] = analysis->gpu ? gate_text("%s", values_name(analysis)) : NULL;
    facts[FACT_RANKS] = gate_text("%u", analysis->ranks);
    facts[FACT_WORLD_SIZE] =
        analysis->world_size > analysis->ranks ? gate_text("%u", analysis->world_size) : NULL;
    facts[FACT_GPUS_PER_HOST] =
        analysis->gpus_per_host ? gate_text("%u", analysis->gpus_per_host) : NULL;
    facts[FACT_PYTORCH] = analysis->pytorch;
    snapshot->steps = analysis->steps;
    snapshot->steady_steps = analysis->steady_steps;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (measures[measure].is_exact)
            snapshot->loads[measure] = analysis->counts.loads[measures[measure].counter];
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        snapshot->has[measure] = measure_of(analysis, measure, &snapshot->measures[measure]);
    add_sites(snapshot, analysis->findings);
    add_functions(snapshot, analysis);
    snapshot_index_files(snapshot);
    for (guint i = 0; i < analysis->counted_calls->len; i++) {
        const struct counted_calls *row =
            &g_array_index(analysis->counted_calls, struct counted_calls, i);
        struct gate_calls calls = {gate_text("%s", row->name), row->spread,
                                   (double)row->per_backward, row->per_step, row->total == 0};
        if (!row->is_missing)
            g_array_append_val(snapshot->calls, calls);
    }
    return snapshot;
}

void snapshot_free(Snapshot *snapshot)
{
    g_array_unref(snapshot->sites);
    g_array_unref(snapshot->functions);
    g_array_unref(snapshot->calls);
    g_hash_table_unref(snapshot->files);
    g_free(snapshot);
}
