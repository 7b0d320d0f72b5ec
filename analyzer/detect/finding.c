#include "detect/finding.h"

#include <string.h>

#include "classify/operation.h"
#include "model/roster.h"
#include "tables/count_table.h"

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"note", "warning", "error"};
    return names[severity];
}

void finding_advise(struct finding *finding, const struct advice *table)
{
    const struct origin *origin = finding->origin;
    while (
        (table->operations && !operation_is(origin->operation, table->operations)) ||
        (table->aten_operations && !operation_is(origin->aten_operation, table->aten_operations)))
        table++;
    finding->message = table->message;
    finding->fix = table->fix;
}

void finding_show_event(struct finding *finding, const struct event *event)
{
    finding->origin = event->origin;
    finding->wait = event->wait;
    finding->hook = event->hook ? *event->hook : (struct hook){0};
    finding->is_reentrant = event->record.phase > 1;
    finding->resends_model_across_hosts = (event->repeats_gather || event->is_reduced_again) &&
                                          event->membership && event->membership->far > 0;
}

gboolean finding_is_wait(const struct finding *finding)
{
    return finding->has_steps && wait_is_steady(&finding->wait) &&
           finding->rule != &repeated_upload;
}

static gboolean is_read(const struct finding *finding)
{
    return finding->rule == &sync_d2h_copy || finding->wait.kind == WAIT_PAGEABLE_DOWNLOAD;
}

gboolean finding_is_cause(const struct finding *finding)
{
    if (finding->is_outside_loop || finding->is_unlisted)
        return FALSE;
    if (finding_is_wait(finding))
        return finding->severity == SEVERITY_ERROR ||
               (finding->severity == SEVERITY_WARNING && !is_read(finding));
    return finding->severity > SEVERITY_NOTE ||
           MAX(finding->steps_fired, finding->events.outside.steps) > 1;
}

gboolean finding_is_only_its_stalls(const struct finding *finding)
{
    return finding_is_wait(finding) && (is_read(finding) || !finding_is_cause(finding));
}

gboolean finding_needs_all_waits(const struct finding *finding)
{
    const struct host_wait *wait = &finding->wait;
    return wait->kind == WAIT_PAGEABLE_DOWNLOAD || wait->kind == WAIT_QUERY_LOOP ||
           (wait->kind == WAIT_FREE && finding->has_steps) || wait->follows_query ||
           origin_is_barrier(finding->origin) || finding->origin->sends_objects ||
           g_str_has_prefix(finding->origin->call, "cuMem"); /* expandable segments */
}

void finding_add_counts(const struct finding *finding, double *counts)
{
    static const struct {
        const struct rule *rule;
        enum counter calls, bytes;
    } consequences[] = {
        {&sync_h2d_copy, COUNTER_H2D_COPIES, COUNTER_H2D_BYTES},
        {&sync_h2d_copy, COUNTER_TENSOR_ALLOCS, COUNTER_TENSOR_BYTES},
        {&sync_d2h_copy, COUNTER_D2H_COPIES, COUNTER_D2H_BYTES},
        {&repeated_upload, COUNTER_EVENTS, COUNTER_H2D_BYTES},
        {&small_collectives, COUNTER_COLLECTIVES, COUNTER_COLLECTIVE_BYTES},
    };
    counts[COUNTER_SYNCS] += finding_is_wait(finding) ? finding->per_step : 0;
    counts[COUNTER_PEAK_BYTES] += finding->growth_bytes * finding->steady_steps;
    const struct rule *like = finding->rule;
    if (like == &pageable_async_copy)
        like = is_read(finding) ? &sync_d2h_copy : &sync_h2d_copy;
    for (size_t i = 0; i < G_N_ELEMENTS(consequences); i++) {
        double calls = consequences[i].rule == like ? finding->per_step : 0;
        counts[consequences[i].calls] += calls;
        counts[consequences[i].bytes] += calls * (double)finding->most_bytes;
    }
}

gboolean finding_is_in_every_hook(const struct finding *finding)
{
    return finding->hook.function && finding->burst > 1 &&
           2 * finding->burst >= finding->hook.usual_invocations;
}

gboolean finding_calls_cuda_directly(const struct finding *finding)
{
    return strcmp(finding->origin->operation, finding->origin->call) == 0;
}

gboolean findings_same_site(const void *left, const void *right)
{
    const struct finding *a = left;
    const struct finding *b = right;
    return a->rule == b->rule && a->variant == b->variant &&
           a->wait.is_background == b->wait.is_background &&
           a->origin->location == b->origin->location &&
           a->origin->operation == b->origin->operation &&
           a->origin->category == b->origin->category && a->origin->in_hook == b->origin->in_hook &&
           a->origin->is_input_batch == b->origin->is_input_batch;
}

guint finding_site_hash(const void *finding)
{
    const struct origin *origin = ((const struct finding *)finding)->origin;
    return g_direct_hash(origin->location) * 31 + g_direct_hash(origin->operation);
}
