#include "pipeline.h"

#include <glib/gstdio.h>
#include <jansson.h>
#include <string.h>

#include "base/error.h"
#include "cli/formats.h"
#include "gate/baseline.h"
#include "import/import.h"
#include "output/export/export.h"
#include "symbols/names.h"
#include "symbols/object_file.h"

/* The linker's --wrap puts these three in the place of the analyzer's own. */
ObjectFile *__wrap_object_file_open(const char *path, const char *identity, GError **error);
GPtrArray *__wrap_source_file_read(const char *path, guint64 job_start_unix_ns);
gboolean __wrap_names_save(const Names *names, GError **error);

ObjectFile *__wrap_object_file_open(const char *path, const char *identity, GError **error)
{
    fail(error, "%s (%s) is not opened", path, identity);
    return NULL;
}

GPtrArray *__wrap_source_file_read(const char *path, guint64 job_start_unix_ns)
{
    (void)path, (void)job_start_unix_ns;
    return g_ptr_array_new();
}

gboolean __wrap_names_save(const Names *names, GError **error)
{
    (void)names, (void)error;
    return TRUE;
}

struct exports {
    FILE *file;
    Folded *folded;
    guint32 last_id;
};

static void export_rank(const Analysis *analysis, const struct rank *rank, void *data)
{
    struct exports *exports = data;
    guint turn = rank->timeline->events->len % 8;
    struct step_range steps = {1, G_MAXUINT, turn % 2 != 0};
    if (turn / 2 == 0)
        folded_add_rank(exports->folded, rank, steps);
    else if (turn / 2 == 1)
        perfetto_write_rank(exports->file, analysis->categories, rank, steps, &exports->last_id);
}

Analysis *pipeline_analyse(const char *folder, const Config *config)
{
    struct counter_set all;
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        all.has[counter] = TRUE;
    struct exports exports = {fopen("/dev/null", "we"), folded_new(&all), 0};
    const struct analysis_request request = {(const char *[]){folder, NULL},
                                             .extras = {TRUE, TRUE, export_rank, &exports}};
    g_autoptr(GError) error = NULL;
    Analysis *analysis = analyse_with_config(request, config, &error);
    g_assert_true((analysis == NULL) != (error == NULL));
    if (analysis)
        folded_write(exports.folded, exports.file);
    folded_free(exports.folded);
    fclose(exports.file);
    return analysis;
}

static void check_format(const char *name, const Gate *gate, gboolean is_long)
{
    g_autoptr(GString) out = g_string_new(NULL);
    format_named(name, FOR_DIFF, NULL)
        ->write(out, gate, &(struct output_options){FALSE, is_long, is_long, is_long});
    if (!g_utf8_validate(out->str, (gssize)out->len, NULL) || strchr(out->str, '\033'))
        g_error("the %s report is not UTF-8, or can move the cursor", name);
    if (strcmp(name, "json") != 0 && strcmp(name, "sarif") != 0)
        return;
    json_error_t cause;
    json_auto_t *root = json_loadb(out->str, out->len, 0, &cause);
    if (json_object_size(root) == 0)
        g_error("the %s report is not JSON: %s", name, cause.text);
}

guint pipeline_turn(const char *input, gsize size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(input, size);
    return g_bytes_hash(bytes) * 0x9e3779b1U >> 8;
}

void pipeline_judge(struct side before, struct side now, const Config *config, guint turn)
{
    g_autoptr(Gate) gate = gate_new(before, now, config);
    g_autofree char *list = format_names(FOR_DIFF);
    g_auto(GStrv) names = g_strsplit(list, ", ", -1);
    check_format(names[turn / 2 % g_strv_length(names)], gate, turn % 2 != 0);
}

Digest *pipeline_round_trip(const Digest *digest)
{
    g_autoptr(GString) text = baseline_text(digest);
    return baseline_read(scratch_write("again.json", text->str, text->len), NULL);
}

gboolean pipeline_run(guint turn)
{
    const struct fixture *fixture = newest_fixture();
    g_autoptr(Analysis) analysis = pipeline_analyse(scratch_folder(), fixture->config);
    if (!analysis)
        return FALSE;
    g_autoptr(Digest) digest = digest_of(analysis);
    struct side now = {"now", analysis, digest};
    const struct side earlier[] = {{0}, {0}, fixture->baseline, fixture->run};
    pipeline_judge(earlier[turn % 4], now, fixture->config, turn / 4);
    if (!notices_are_inconclusive(analysis->notices)) {
        g_autoptr(Digest) again = pipeline_round_trip(digest);
        g_assert_nonnull(again);
    }
    return TRUE;
}

const struct fixture *newest_fixture(void)
{
    static struct fixture fixture;
    if (fixture.folder)
        return &fixture;
    g_auto(GStrv) folders = committed_paths("traces/v*");
    fixture.folder = g_intern_string(folders[g_strv_length(folders) - 1]);
    g_autofree char *config = g_build_filename(fixture.folder, DEFAULT_CONFIG, NULL);
    g_autofree char *baseline = g_build_filename(fixture.folder, "baseline.json", NULL);
    fixture.config = config_load(config, NULL, NULL);
    fixture.baseline = (struct side){"baseline.json", NULL, baseline_read(baseline, NULL)};
    g_assert_true(fixture.config && fixture.baseline.digest);
    Analysis *analysis = pipeline_analyse(fixture.folder, fixture.config);
    fixture.run = (struct side){"run", analysis, digest_of(analysis)};
    return &fixture;
}

/* The folder stays, since its paths are interned for good. */
static void remove_traces(void)
{
    g_autoptr(GPtrArray) traces = trace_list(scratch_folder(), NULL);
    for (guint i = 0; i < traces->len; i++)
        g_remove(traces->pdata[i]);
}

gboolean pipeline_import(const char *input, gsize size)
{
    g_autoptr(GError) error = NULL;
    remove_traces();
    g_autoptr(Import) import = import_new(scratch_folder());
    gboolean is_imported = import_path(import, scratch_write("input", input, size), &error);
    g_assert_true(is_imported != (error != NULL));
    if (is_imported)
        g_assert_true(pipeline_run(pipeline_turn(input, size)));
    return is_imported;
}
