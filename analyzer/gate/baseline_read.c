/* Reads a baseline file. Unknown fields are ignored, so that a later stalltrace may add some. */
#include <jansson.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"
#include "gate/baseline.h"
#include "model/naming.h"

#define RULES_OF_VERSION_1                                                           \
    "sync-h2d-copy sync-d2h-copy explicit-sync pageable-async-copy repeated-upload " \
    "small-collectives per-hook-work allocator-churn memory-growth repeated-gather " \
    "reduce-during-accumulation collective-mismatch"

/* Version 1 places some sites in generated code, or in what runs it. */
#define COMPILERS_FILES                                                  \
    "^<eval_with_key>|\\.py:\\d+ in |(^|/)c[a-z2-7]{51}\\.py$|^triton/|" \
    "^torch/_(dynamo|functorch|higher_order_ops|inductor|library)/"

enum {
    MAX_RANKS = 1 << 16
};

/* Interned, or NULL. */
static const char *text_in(json_t *row, const char *name)
{
    return g_intern_string(json_string_value(json_object_get(row, name)));
}

/* Version 1 has Dynamo's names for the parts of a function. */
static const char *as_named_now(const char *function)
{
    g_autofree char *name = naming_without_resume(function);
    return g_intern_string(name);
}

static gboolean read_spread(json_t *value, const char *name, struct spread *spread, GError **error)
{
    *spread = spread_exact(json_is_number(value) ? json_number_value(value) : -1);
    if (json_is_array(value) &&
        json_unpack(value, "[FFF!]", &spread->least, &spread->usual, &spread->most) != 0)
        spread->least = -1;
    return (spread->least >= 0 && spread->least <= spread->usual && spread->usual <= spread->most &&
            spread->most < 1e18) ||
           fail(error, "\"%s\" must be a number from 0, or [least, usual, most]", name);
}

static gboolean read_run(Digest *digest, json_t *run, GError **error)
{
    json_error_t cause;
    int steps, steady_steps;
    if (json_unpack_ex(run, &cause, 0, "{ss ss si si}", "device", &(const char *){NULL}, "ranks",
                       &(const char *){NULL}, "steps", &steps, "steady_steps", &steady_steps) != 0)
        return fail(error, "in \"run\": %s", cause.text);
    for (enum fact fact = 0; fact < FACT_COUNT; fact++)
        digest->facts[fact] = text_in(run, fact_names[fact]);
    if (!digest->facts[FACT_RULES])
        digest->facts[FACT_RULES] = RULES_OF_VERSION_1;
    if (steady_steps < (digest_is_of_memory(digest) ? 0 : 1) || steps < steady_steps)
        return fail(error, "\"steady_steps\" must be from 1 to \"steps\"");
    digest->steps = (guint)steps;
    digest->steady_steps = (guint)steady_steps;
    json_int_t compiling = json_integer_value(json_object_get(run, "compiling_steps"));
    digest->compiling_steps = (guint)CLAMP(compiling, 0, steps - steady_steps);
    return TRUE;
}

static gboolean read_figures(json_t *object, struct figures *figures, GError **error)
{
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++) {
        json_t *value = json_object_get(object, count_table[count].name);
        if (value && !read_spread(value, count_table[count].name, &figures->value[count], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_counts(Digest *digest, json_t *object, json_t *lighter, GError **error)
{
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++)
        digest->has[count] = json_object_get(object, count_table[count].name) != NULL;
    if (!digest->has[digest_is_of_memory(digest) ? COUNTER_PEAK_BYTES : COUNTER_SYNCS])
        return fail(error, "\"per_step\" has no counts");
    if (!read_figures(object, &digest->worst, error))
        return FALSE;
    const char *size =
        digest->facts[FACT_WORLD_SIZE] ? digest->facts[FACT_WORLD_SIZE] : digest->facts[FACT_RANKS];
    guint64 ranks = MIN(g_ascii_strtoull(size, NULL, 10), MAX_RANKS);
    for (guint rank = 0; rank < ranks; rank++) {
        /* The file has only the counts in which a rank differs from the worst. */
        struct figures own = digest->worst;
        own.rank = (int)rank;
        if (!read_figures(json_object_get(lighter, text_intern("%u", rank)), &own, error))
            return FALSE;
        g_array_append_val(digest->ranks, own);
    }
    return TRUE;
}

static gboolean read_step_peaks(Digest *digest, json_t *object, GError **error)
{
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++) {
        struct step_peaks *peaks = &digest->step_peaks[count];
        json_t *row = json_object_get(object, count_table[count].name);
        peaks->mean = peaks->most = digest->worst.value[count].usual;
        if (row && json_unpack(row, "{sF sF}", "mean", &peaks->mean, "most", &peaks->most) != 0)
            return fail(error, "in \"uneven\", \"%s\" needs a mean and a most",
                        count_table[count].name);
    }
    return TRUE;
}

static gboolean read_calls(Digest *digest, json_t *object, GError **error)
{
    if (!json_is_object(object) || json_object_size(object) > TRACE_MAX_COUNTED)
        return fail(error, "\"calls\" must name at most %d functions", TRACE_MAX_COUNTED);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        json_t *row = json_object_iter_value(at);
        struct counted_calls calls = {.name = g_intern_string(json_object_iter_key(at)),
                                      .total = 1};
        struct spread per_backward;
        if (!read_spread(json_object_get(row, "per_step"), "per_step", &calls.spread, error) ||
            !read_spread(json_object_get(row, "per_backward"), "per_backward", &per_backward,
                         error))
            return FALSE;
        calls.per_backward = (guint64)MIN(per_backward.usual, 1e18);
        g_array_append_val(digest->calls, calls);
    }
    return TRUE;
}

/* The sites of version 1 are its errors, its warnings and its notes on waits. It does not say which
 * waits stall. */
static gboolean read_version_1(Digest *digest, json_t *row, struct gate_site *site, GError **error)
{
    json_int_t fired = digest->steady_steps;
    if (json_unpack(row, "{s?I}", "steps_fired", &fired) != 0 || fired < 0 ||
        fired > digest->steady_steps)
        return fail(error, "\"steps_fired\" must be from 0 to \"steady_steps\"");
    site->frequency =
        frequency_from_steps(site->frequency.usual, (guint)fired, digest->steady_steps);
    static const char *const waits[] = {"sync-h2d-copy", "sync-d2h-copy", "explicit-sync", NULL};
    site->is_wait = g_strv_contains(waits, site->rule);
    site->is_cause = site->severity > SEVERITY_NOTE;
    site->is_inexact = g_regex_match_simple(COMPILERS_FILES, site->place.file, 0, 0);
    return TRUE;
}

static gboolean read_outside(json_t *object, struct frequency *frequency, GError **error)
{
    __typeof__(frequency->outside) *own = &frequency->outside;
    if (!object)
        return TRUE;
    gboolean is_valid = json_unpack(object, "{sF sF si si si s?i}", "total", &own->total, "most",
                                    &own->most, "steps", &own->steps, "first", &own->first_step,
                                    "last", &own->last_step, "jump", &own->step_of_jump) == 0 &&
                        own->most >= 0 && own->most <= own->total &&
                        own->total <= MIN(own->most * own->steps, 1e15) &&
                        own->first_step <= own->last_step;
    return is_valid || fail(error, "\"outside\" needs a total, a most, steps, a first and a last");
}

static gboolean read_site(Digest *digest, json_t *row, GError **error)
{
    struct gate_site site = {.is_wait = json_object_get(row, "mean_stalls") != NULL,
                             .is_inexact = json_is_true(json_object_get(row, "inexact")),
                             .is_cause = json_is_true(json_object_get(row, "cause")),
                             .counts_stalls = json_object_get(row, "stalls") != NULL,
                             .stalls =
                                 MAX(json_number_value(json_object_get(row, "mean_stalls")), 0)};
    site.fix_bytes = MAX(json_number_value(json_object_get(row, "fix_bytes")), 0);
    const char *severity = text_in(row, "severity");
    const char *count = site.counts_stalls ? "stalls" : "count";
    for (const struct site_text *text = site_texts; text->name; text++) {
        const char *value = text_in(row, text->name);
        if (!value && text->is_required)
            return fail(error, "\"%s\" is missing, or is not text", text->name);
        G_STRUCT_MEMBER(const char *, &site, text->offset) = value;
    }
    site.place.function = as_named_now(site.place.function);
    while (site.severity < SEVERITY_COUNT && g_strcmp0(severity, severity_name(site.severity)) != 0)
        site.severity++;
    if (site.severity == SEVERITY_COUNT)
        return fail(error, "\"severity\" is error, warning or note");
    gboolean is_read =
        read_spread(json_object_get(row, count), count, &site.frequency.usual, error) &&
        (digest->is_version_1
             ? read_version_1(digest, row, &site, error)
             : read_outside(json_object_get(row, "outside"), &site.frequency, error));
    g_array_append_val(digest->sites, site);
    return is_read;
}

static gboolean read_line(Digest *digest, json_t *row, GError **error)
{
    struct line_counts line = {.place = {.file = text_in(row, "file"),
                                         .function = text_in(row, "function"),
                                         .code = text_in(row, "code")}};
    if (!line.place.file || !line.place.function)
        return fail(error, "\"file\" or \"function\" is missing, or is not text");
    line.place.function = as_named_now(line.place.function);
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++)
        line.value[count] = json_number_value(json_object_get(row, count_table[count].name));
    g_array_append_val(digest->lines, line);
    return TRUE;
}

static gboolean read_rows(Digest *digest, json_t *root, const char *name,
                          gboolean (*read_row)(Digest *, json_t *, GError **), GError **error)
{
    json_t *rows = json_object_get(root, name);
    if (!json_is_array(rows) || json_array_size(rows) > BASELINE_MAX_ROWS)
        return fail(error, "\"%s\" must be a list of at most %d rows", name, BASELINE_MAX_ROWS);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (!read_row(digest, json_array_get(rows, i), error)) {
            g_prefix_error(error, "row %zu of \"%s\": ", i + 1, name);
            return FALSE;
        }
    }
    return TRUE;
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_counts *a = left, *b = right;
    return place_compare(&a->place, &b->place);
}

static gboolean read_root(Digest *digest, json_t *root, GError **error)
{
    json_int_t version = json_integer_value(json_object_get(root, BASELINE_MARK));
    if (version < 1)
        return fail(error, "it is not a baseline. Make one with: stalltrace baseline DIR -o FILE");
    if (version > BASELINE_VERSION)
        return fail(error,
                    "its format, version %" JSON_INTEGER_FORMAT
                    ", is newer than this stalltrace reads (%d): upgrade stalltrace",
                    version, BASELINE_VERSION);
    digest->is_version_1 = version == 1;
    gboolean is_read =
        read_run(digest, json_object_get(root, "run"), error) &&
        read_counts(digest, json_object_get(root, "per_step"),
                    json_object_get(root, "lighter_ranks"), error) &&
        read_step_peaks(digest, json_object_get(root, "uneven"), error) &&
        read_calls(digest, json_object_get(root, "calls"), error) &&
        read_rows(digest, root, "sites", read_site, error) &&
        read_rows(digest, root, version == 1 ? "functions" : "lines", read_line, error);
    g_array_sort(digest->sites, sites_compare);
    g_array_sort(digest->lines, compare_lines);
    return is_read;
}

Digest *baseline_read(const char *path, GError **error)
{
    g_autoptr(GString) text = text_file_read(path, "baseline", BASELINE_MAX_MEGABYTES, error);
    if (!text)
        return NULL;
    json_error_t cause;
    json_auto_t *root = json_loadb(text->str, text->len, JSON_REJECT_DUPLICATES, &cause);
    g_autoptr(Digest) digest = digest_new();
    if (!root)
        fail(error, "%s:%d: %s. Make the baseline again with: stalltrace baseline DIR -o FILE",
             path, MAX(cause.line, 1),
             strstr(text->str, "\n<<<<<<< ") ? "a merge conflict is not resolved" : cause.text);
    else if (!read_root(digest, root, error))
        g_prefix_error(error, "%s: ", path);
    else
        return g_steal_pointer(&digest);
    return NULL;
}
