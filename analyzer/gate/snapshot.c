#include "gate/snapshot.h"

#include <string.h>

#include "base/text.h"

const char *const fact_names[FACT_COUNT] = {"source",    "device",     "gpu",           "values",
                                            "ranks",     "world_size", "gpus_per_host", "pytorch",
                                            "precision", "rules"};

const char *gate_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = text_valid(text);
    return g_intern_string(valid);
}

struct place place_at(const struct frame *frame, const struct origin *origin)
{
    const char *address = frame->kind == FRAME_NATIVE ? strstr(frame->function, "+0x") : NULL;
    int length = (int)(address ? address - frame->function : (gssize)strlen(frame->function));
    const char *function = gate_text("%.*s", length, frame->function);
    const char *file = frame->file[0] == '/' ? strrchr(frame->file, '/') + 1 : frame->file;
    const char *code = gate_text("%08x", g_str_hash(frame->source ? frame->source : function));
    return (struct place){gate_text("%s", file), function, code, origin, frame};
}

int place_compare(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    int order = strcmp(a->file, b->file);
    order = order ? order : strcmp(a->function, b->function);
    return order ? order : g_strcmp0(a->code, b->code);
}

int sites_compare(const void *left, const void *right)
{
    const struct gate_site *a = left, *b = right;
    int order = place_compare(&a->place, &b->place);
    order = order ? order : strcmp(a->rule, b->rule);
    return order ? order : strcmp(a->operation, b->operation);
}

gboolean snapshot_is_of_memory(const Snapshot *snapshot)
{
    return g_strcmp0(snapshot->facts[FACT_DEVICE], device_name(DEVICE_UNKNOWN)) == 0;
}

const struct figures *snapshot_rank(const Snapshot *snapshot, guint rank)
{
    return rank < snapshot->ranks->len ? &g_array_index(snapshot->ranks, struct figures, rank)
                                       : &snapshot->worst;
}

struct burden burden_of_steady_steps(const Snapshot *snapshot, struct spread count, guint steps)
{
    if (steps >= snapshot->steady_steps)
        return (struct burden){.usual = count};
    guint first = snapshot->steps / (steps + 1) + 1;
    return (struct burden){
        .outside = {count.usual * steps, count.most, steps, first, first * steps}};
}

static void add_callers(struct gate_site *site, Classifier *classifier)
{
    const struct origin *origin = site->place.origin;
    const char *inner = site->place.function;
    guint count = 0;
    for (const struct stack *at = origin->entry; at && count < CALLERS_KEPT; at = at->caller) {
        if (at == origin->entry || at->frame->kind != origin->location->kind ||
            classifier_match(classifier, at->frame, TRAIT_WRAPPER))
            continue;
        const char *function = place_at(at->frame, NULL).function;
        if (function != inner)
            site->callers[count++] = inner = function;
    }
}

static struct gate_site site_of(const Analysis *analysis, const struct finding *finding)
{
    const struct origin *origin = finding->origin;
    struct gate_site site = {
        place_at(origin->location, origin),
        g_intern_static_string(finding->detector->rule),
        gate_text("%s", origin->operation),
        gate_text("%s", rules_category_name(analysis->rules, origin->category)),
        .position = {finding->position.stage,
                     finding->position.after ? gate_text("%s", finding->position.after) : NULL},
        .follows = finding->follows ? place_at(finding->follows->location, NULL).code : NULL,
        .severity = finding->severity,
        .is_wait = finding->has_burden && finding_is_wait(finding),
        .is_cause = finding_is_cause(finding),
        .finding = finding};
    if (finding->has_burden)
        site.burden = site.is_wait ? finding->stalls : finding->events;
    else if (!finding->detector->count_varies)
        site.burden.usual = spread_exact(finding->per_step);
    add_callers(&site, analysis->classifier);
    return site;
}

/* Counts that follow the data differ on every rank, and one row has the range of them all. */
static gboolean absorb(struct gate_site *row, const struct gate_site *site)
{
    struct spread *all = &row->burden.usual, own = site->burden.usual;
    if (row->category != site->category || row->is_cause != site->is_cause ||
        row->burden.outside.total != site->burden.outside.total ||
        row->burden.outside.steps != site->burden.outside.steps ||
        ((all->least == all->most || own.least == own.most) &&
         (all->least != own.least || all->most != own.most)))
        return FALSE;
    *all = (struct spread){MIN(all->least, own.least), MAX(all->usual, own.usual),
                           MAX(all->most, own.most)};
    return TRUE;
}

static int rank_number(const Snapshot *snapshot, int rank)
{
    guint number = (guint)rank < snapshot->ranks->len ? (guint)rank : 0;
    for (guint i = 0; snapshot_rank(snapshot, number)->rank != rank && i < snapshot->ranks->len;
         i++)
        number = i;
    return (int)number;
}

/* Makes one row of the site at `first`, and of the same on other ranks. It empties those. */
static void add_row(Snapshot *snapshot, GArray *all, guint first)
{
    struct gate_site row = g_array_index(all, struct gate_site, first);
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = first; i < all->len; i++) {
        struct gate_site *site = &g_array_index(all, struct gate_site, i);
        if (sites_compare(&row, site) != 0)
            break;
        int rank = site->finding ? rank_number(snapshot, site->finding->rank) : 0;
        if (!site->finding || g_hash_table_contains(seen, GINT_TO_POINTER(rank)) ||
            !absorb(&row, site))
            continue;
        g_hash_table_add(seen, GINT_TO_POINTER(rank));
        g_array_append_val(ranks, rank);
        site->finding = NULL;
    }
    g_autofree char *text = ranks->len < snapshot->ranks->len ? text_ranges(ranks) : NULL;
    row.ranks = g_intern_string(text);
    g_array_append_val(snapshot->sites, row);
}

static void add_sites(Snapshot *snapshot, const Analysis *analysis)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct gate_site));
    for (guint i = 0; i < analysis->rank_findings->len; i++) {
        const struct finding *finding = &g_array_index(analysis->rank_findings, struct finding, i);
        if (!finding->is_harmless)
            g_array_append_vals(all, (struct gate_site[]){site_of(analysis, finding)}, 1);
    }
    g_array_sort(all, sites_compare);
    for (guint i = 0; i < all->len; i++)
        if (g_array_index(all, struct gate_site, i).finding)
            add_row(snapshot, all, i);
}

static void add_part(GHashTable *lines, const struct frame *frame, const struct origin *origin,
                     enum counter count, double value)
{
    struct gate_line *line = g_hash_table_lookup(lines, frame);
    if (value <= 0)
        return;
    if (!line) {
        line = g_memdup2(&(struct gate_line){.place = place_at(frame, origin)}, sizeof *line);
        g_hash_table_insert(lines, (void *)frame, line);
    }
    line->value[count] += value;
}

/* Equal lines of one function must not be ordered by their addresses. */
static int lines_compare(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    int order = place_compare(a, b);
    return order ? order : (a->frame->line > b->frame->line) - (a->frame->line < b->frame->line);
}

static void add_lines(Snapshot *snapshot, const Analysis *analysis)
{
    g_autoptr(GHashTable) lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GList) rows = g_hash_table_get_values(analysis->lines);
    for (const GList *item = rows; item; item = item->next) {
        const struct line_row *row = item->data;
        for (enum counter count = 0; count < COUNTER_COUNT; count++)
            if (count_table[count].has_mean)
                add_part(lines, row->origin->location, row->origin, count,
                         row->per_step[count_source(count)]);
    }
    for (guint i = 0; i < analysis->hooks.rows->len; i++) {
        const struct hook_row *row = &g_array_index(analysis->hooks.rows, struct hook_row, i);
        add_part(lines, row->hook.function, NULL, COUNTER_HOOK_CALLS, row->invocations);
        add_part(lines, row->hook.function, NULL, COUNTER_HOOK_ALLOCS, row->host_allocs);
    }
    for (guint i = 0; analysis->memory.sites && i < analysis->memory.sites->len; i++) {
        const struct memory_site *site =
            &g_array_index(analysis->memory.sites, struct memory_site, i);
        add_part(lines, site->origin->location, site->origin, COUNTER_PEAK_BYTES,
                 (double)site->bytes);
    }
    g_autoptr(GList) parts = g_hash_table_get_values(lines);
    for (const GList *item = parts; item; item = item->next)
        g_array_append_vals(snapshot->lines, item->data, 1);
    g_array_sort(snapshot->lines, lines_compare);
}

Snapshot *snapshot_new(void)
{
    Snapshot *snapshot = g_new0(Snapshot, 1);
    snapshot->ranks = g_array_new(FALSE, FALSE, sizeof(struct figures));
    snapshot->sites = g_array_new(FALSE, FALSE, sizeof(struct gate_site));
    snapshot->lines = g_array_new(FALSE, FALSE, sizeof(struct gate_line));
    snapshot->calls = g_array_new(FALSE, FALSE, sizeof(struct gate_calls));
    return snapshot;
}

static void add_facts(const char **facts, const Analysis *analysis)
{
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
    facts[FACT_PRECISION] = figures_precision(&analysis->figures);
    facts[FACT_RULES] = detectors[0]->rule;
    for (const struct detector *const *detector = detectors + 1; *detector; detector++)
        facts[FACT_RULES] = gate_text("%s %s", facts[FACT_RULES], (*detector)->rule);
}

Snapshot *snapshot_of(const Analysis *analysis)
{
    Snapshot *snapshot = snapshot_new();
    add_facts(snapshot->facts, analysis);
    snapshot->steps = analysis->steps;
    snapshot->steady_steps = analysis->steady_steps;
    snapshot->worst = analysis->figures;
    g_array_append_vals(snapshot->ranks, analysis->rank_figures->data, analysis->rank_figures->len);
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++) {
        snapshot->has[count] =
            count_table[count].policy != POLICY_NONE && figure_is_recorded(analysis, count);
        if (count_table[count].has_mean)
            snapshot->loads[count] = analysis->counts.loads[count_source(count)];
    }
    add_sites(snapshot, analysis);
    add_lines(snapshot, analysis);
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
    g_array_unref(snapshot->ranks);
    g_array_unref(snapshot->sites);
    g_array_unref(snapshot->lines);
    g_array_unref(snapshot->calls);
    g_free(snapshot);
}
