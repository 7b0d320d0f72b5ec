/* The training thread's time in the JSON report: the job's, and a finding's. */
#include "output/json/parts.h"

static json_t *milliseconds_if(gboolean is_known, double ns)
{
    return is_known ? json_real(ns / 1e6) : json_null();
}

static json_t *row_json(const struct host_row *row)
{
    const struct host_means *means = &row->means;
    json_t *object = json_pack("{so so sf}", "rank", rank_or_null(row->rank), "steady_steps",
                               integer(row->steady_steps), "step_ms", means->step_ns / 1e6);
    for (guint i = 0; i < HOST_PARTS_SHOWN; i++) {
        const struct host_part_kind *kind = &host_part_kinds[i];
        json_object_set_new(object, text_intern("%s_ms", kind->name),
                            milliseconds_if(host_row_knows(row, kind), means->part_ns[kind->part]));
    }
    gboolean knows_compiles = evidence_covers(row->evidence, HAS_HOST_TIME | HAS_COMPILES);
    const struct field fields[] = {
        {"other_ms", json_real(host_row_other_ns(row) / 1e6)},
        {"stand_in_ms", milliseconds_if(row->is_on_null_device, means->part_ns[HOST_STAND_IN])},
        {"total_compile_ms", milliseconds_if(knows_compiles, row->whole_compile_ns)},
    };
    json_object_update_new(object, object_of(fields, G_N_ELEMENTS(fields)));
    return object;
}

json_t *host_json(const Analysis *analysis)
{
    const GArray *rows = analysis->host.rows;
    if (!rows)
        return json_null();
    json_t *object = row_json(host_table_headline(&analysis->host)), *ranks = json_array();
    for (guint i = 0; i < rows->len; i++)
        json_array_append_new(ranks, row_json(&g_array_index(rows, struct host_row, i)));
    json_object_set_new(object, "by_rank", ranks);
    return object;
}

json_t *host_cost_json(const struct finding *finding)
{
    const struct host_cost *cost = &finding->host;
    if (cost->ns <= 0)
        return json_null();
    const struct field fields[] = {
        {"ms", json_real(cost->ns / 1e6)},
        {"share", json_real(cost->share)},
        {"each_ms", json_real(cost->each_ns / 1e6)},
        {"longest_ms", json_real(cost->longest_ns / 1e6)},
        {"rank", rank_or_null(finding->rank)},
    };
    return object_of(fields, G_N_ELEMENTS(fields));
}
