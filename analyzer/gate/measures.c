#include "gate/measures.h"

#include "base/text.h"

#define OTHER COUNTER_COUNT
#define EXACT .is_exact = TRUE
#define SHOWN .tolerance = {.is_off = TRUE}

const struct measure_kind measures[MEASURE_COUNT] = {
    [MEASURE_SYNCS] = {"syncs", COUNTER_UNPOLLED_SYNCS, EXACT},
    [MEASURE_H2D_COPIES] = {"h2d_copies", COUNTER_H2D_COPIES, EXACT},
    [MEASURE_D2H_COPIES] = {"d2h_copies", COUNTER_D2H_COPIES, EXACT},
    [MEASURE_D2D_COPIES] = {"d2d_copies", COUNTER_D2D_COPIES, EXACT},
    [MEASURE_COLLECTIVES] = {"collectives", COUNTER_COLLECTIVES, EXACT},
    [MEASURE_COLLECTIVE_BYTES] = {"collective_bytes", COUNTER_COLLECTIVE_BYTES, UNIT_BYTES, EXACT},
    [MEASURE_CROSS_HOST_BYTES] = {"cross_host_bytes", COUNTER_CROSS_HOST_BYTES, UNIT_BYTES, EXACT},
    [MEASURE_LAUNCHES] = {"launches", COUNTER_LAUNCHES, EXACT},
    [MEASURE_MEMSETS] = {"memsets", COUNTER_MEMSETS, EXACT},
    [MEASURE_TENSOR_ALLOCS] = {"tensor_allocs", COUNTER_TENSOR_ALLOCS, EXACT},
    [MEASURE_HOOK_CALLS] = {"hook_calls", .counter = OTHER},
    /* scripts/flake-check sees these two move by 2%, and a baseline rounds them by up to 5%. Other
     * threads allocate by the clock, but not in hooks. */
    [MEASURE_HOOK_ALLOCS] = {"hook_allocs", OTHER, UNIT_CALLS, {0.1, 50, FALSE}, .wobbles = TRUE},
    [MEASURE_HOST_ALLOCS] =
        {"host_allocs", COUNTER_HOST_ALLOCS, UNIT_CALLS, {0.1, 200, FALSE}, .wobbles = TRUE},
    /* Threads that load data or run gloo allocate these, and not in step with the loop. */
    [MEASURE_CPU_TENSOR_ALLOCS] = {"cpu_tensor_allocs", COUNTER_CPU_TENSOR_ALLOCS,
                                   .tolerance = {0.1, 8, FALSE}},
    /* A tensor's block may be larger than it, by what the allocator's cache happens to hold. */
    [MEASURE_PEAK_BYTES] = {"peak_bytes", OTHER, UNIT_BYTES, {0.02, 65536, FALSE}, .is_peak = TRUE},
    [MEASURE_H2D_BYTES] = {"h2d_bytes", COUNTER_H2D_BYTES, UNIT_BYTES, SHOWN},
    [MEASURE_D2H_BYTES] = {"d2h_bytes", COUNTER_D2H_BYTES, UNIT_BYTES, SHOWN},
    [MEASURE_STALLS] = {"stalls", COUNTER_STALLS, SHOWN},
    /* On a GPU, the rest depend on timing. */
    [MEASURE_POLLED_SYNCS] = {"polled_syncs", COUNTER_POLLED_SYNCS, SHOWN},
    [MEASURE_DEVICE_ALLOCS] = {"device_allocs", COUNTER_DEVICE_ALLOCS, SHOWN},
    [MEASURE_PINNED_ALLOCS] = {"pinned_allocs", COUNTER_PINNED_ALLOCS, SHOWN},
    [MEASURE_RESERVED_BYTES] = {"reserved_bytes", OTHER, UNIT_BYTES, SHOWN, .is_peak = TRUE},
    [MEASURE_STEP_MS] = {"step_ms", OTHER, UNIT_MILLISECONDS, SHOWN, TRUE},
    [MEASURE_BLOCKED_MS] = {"blocked_ms", COUNTER_BLOCKED_NS, UNIT_MILLISECONDS, SHOWN, TRUE},
    [MEASURE_GPU_IDLE_MS] = {"gpu_idle_ms", OTHER, UNIT_MILLISECONDS, SHOWN, TRUE},
};

static gboolean is_recorded(const Analysis *analysis, enum measure measure)
{
    const gboolean *is_missing = analysis->counts.is_missing;
    if (analysis_is_of_snapshots(analysis))
        return measures[measure].is_peak || (measure == MEASURE_TENSOR_ALLOCS &&
                                             analysis->steady_steps >= STEADY_STEPS_FOR_A_GATE);
    switch (measure) {
    case MEASURE_HOOK_CALLS:
        return !analysis->counts.lacks_hooks;
    case MEASURE_PEAK_BYTES:
    case MEASURE_RESERVED_BYTES:
        return !is_missing[COUNTER_TENSOR_BYTES];
    case MEASURE_HOOK_ALLOCS:
        return !is_missing[COUNTER_HOST_ALLOCS];
    case MEASURE_STEP_MS:
        return analysis->device != DEVICE_NULL;
    case MEASURE_BLOCKED_MS:
        return analysis->device == DEVICE_GPU;
    case MEASURE_GPU_IDLE_MS:
        return analysis->gpu_times.steps > 0 && analysis->gpu_times.is_whole;
    default:
        return measures[measure].counter == OTHER || !is_missing[measures[measure].counter];
    }
}

static struct spread spread_of(const Analysis *analysis, enum measure measure)
{
    switch (measure) {
    case MEASURE_HOOK_CALLS:
        return analysis->hooks.invocations;
    case MEASURE_HOOK_ALLOCS:
        return spread_exact(analysis->hooks.host_allocs.usual);
    case MEASURE_PEAK_BYTES:
        return spread_exact((double)analysis->memory.peak.bytes);
    case MEASURE_RESERVED_BYTES:
        return spread_exact((double)analysis->memory.peak.cached_bytes);
    case MEASURE_STEP_MS:
        return spread_exact(analysis->step_ns / 1e6);
    case MEASURE_BLOCKED_MS:
        return spread_exact((double)analysis->counts.per_step.value[COUNTER_BLOCKED_NS] / 1e6);
    case MEASURE_GPU_IDLE_MS:
        return spread_exact(analysis->gpu_times.ranks
                                ? gpu_figures_at(&analysis->gpu_times, 0)->starved_ns / 1e6
                                : 0);
    default: {
        struct spread spread = analysis->counts.spreads[measures[measure].counter];
        return measures[measure].wobbles ? spread_exact(spread.usual) : spread;
    }
    }
}

gboolean measure_of(const Analysis *analysis, enum measure measure, struct spread *value)
{
    *value = spread_of(analysis, measure);
    return is_recorded(analysis, measure);
}

gboolean measure_in_category(const Analysis *analysis, enum measure measure, guint category,
                             double *value)
{
    *value = (double)analysis->counts.categories[category].value[measures[measure].counter];
    *value /= measures[measure].unit == UNIT_MILLISECONDS ? 1e6 : 1;
    return is_recorded(analysis, measure);
}

/* Of a count that varies, either run's usual step must lie outside all of the other's steps. */
static gboolean is_above(struct spread high, struct spread low, struct tolerance tolerance)
{
    return high.usual > low.most * (1 + tolerance.share) + tolerance.amount ||
           high.least > low.usual * (1 + tolerance.share) + tolerance.amount;
}

int spread_compare(struct spread before, struct spread now, struct tolerance tolerance)
{
    return is_above(now, before, tolerance) - is_above(before, now, tolerance);
}

char *unit_text(enum unit unit, double value)
{
    if (unit == UNIT_BYTES)
        return text_bytes(value);
    g_autofree char *number = text_number(value);
    return g_strconcat(number, unit == UNIT_MILLISECONDS ? " ms" : "", NULL);
}

char *spread_text(enum unit unit, struct spread spread)
{
    g_autofree char *usual = unit_text(unit, spread.usual);
    g_autofree char *least = unit_text(unit, spread.least);
    g_autofree char *most = unit_text(unit, spread.most);
    return spread.least == spread.most ? g_steal_pointer(&usual)
                                       : g_strdup_printf("%s (%s to %s)", usual, least, most);
}
