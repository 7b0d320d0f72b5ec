/* Device memory that is live at the end of each step, and more of it each time. */
#include "rules/rules.h"
#include "tables/memory_levels.h"
#include "tables/memory_peak.h"

enum {
    SMALLEST_BLOCK = 512, /* what PyTorch's allocator rounds a scalar up to */
    FEW_SCALARS = 8 * SMALLEST_BLOCK,
    /* Outputs and gradients of the latest steps are live in any loop. */
    RECENT_STEPS = 2,
    LEAST_SHARE_DIVISOR = 10, /* a site that keeps under a tenth of the largest one is left out */
};

/* The sites of blocks that were allocated in the span's examined steps, and are still live. */
static GArray *kept_sites(const struct rank *rank, guint pool, struct span span, guint *examined)
{
    const Timeline *timeline = rank->timeline;
    guint first = span.levels[0].step;
    guint last = span.levels[span.count - 1].step;
    g_autoptr(GPtrArray) live =
        memory_live_blocks(timeline, pool, timeline_step(timeline, last)->last_event);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (guint i = 0; i < live->len; i++) {
        const struct event *block = live->pdata[i];
        if (block->step >= first && block->step + RECENT_STEPS <= last)
            g_ptr_array_add(kept, (void *)block);
    }
    for (guint step = first; step + RECENT_STEPS <= last; step++)
        *examined += timeline_step(timeline, step)->is_examined;
    return memory_sites(kept);
}

static struct finding growth_at(struct span span, const struct origin *origin,
                                double bytes_per_step)
{
    guint rises = levels_count_changes(span, TRUE);
    struct finding finding = finding_new(&memory_growth, origin);
    finding.total = finding.steps_fired = rises;
    finding.per_step = (double)rises / (span.count - 1);
    finding.growth_bytes = bytes_per_step;
    if (!steady_is_half(rises, span.count))
        finding.severity = SEVERITY_NOTE;
    return finding;
}

static void add_site(GArray *findings, struct finding finding, const struct memory_site *site,
                     guint examined)
{
    if (examined > 0)
        finding.per_step = (double)site->blocks / examined;
    finding.least_bytes = finding.most_bytes = site->largest_block;
    if (site->steps == examined && examined > 1)
        finding.severity = SEVERITY_WARNING;
    finding.message = "Memory that is allocated here is never freed, so live device memory grows "
                      "step after step.";
    finding.fix = finding.origin->call[0] && finding_calls_cuda_directly(&finding)
                      ? "free it, or allocate it once."
                      : "find the list or cache that keeps this tensor, or one computed from it "
                        "without detach(), and bound it or keep a CPU copy.";
    if (site->largest_block <= SMALLEST_BLOCK) {
        finding.severity = SEVERITY_NOTE;
        finding.is_harmless = TRUE;
        finding.message = "Each step keeps one more small tensor from here on the GPU.";
        finding.fix = "none is needed for a short run. In a long one, keep a running sum instead.";
    }
    g_array_append_val(findings, finding);
}

/* The sites of what one step allocated and still held at its end. `forward_bytes` is all that its
 * forward pass allocated. */
static GArray *left_by_step(const struct rank *rank, guint pool, guint step, guint64 *forward_bytes)
{
    guint end = timeline_step(rank->timeline, step)->last_event;
    g_autoptr(GPtrArray) live = memory_live_blocks(rank->timeline, pool, end);
    guint older = 0;
    while (older < live->len && ((const struct event *)live->pdata[older])->step < step)
        older++;
    g_ptr_array_remove_range(live, 0, older);
    for (guint i = end; i > 0 && timeline_event(rank->timeline, i)->step == step; i--) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (memory_is_block(event, pool) && event->origin->base_category == CATEGORY_FORWARD)
            *forward_bytes += event->record.amount;
    }
    return memory_sites(live);
}

static guint64 bytes_at(const GArray *sites, const struct origin *origin)
{
    for (guint i = 0; i < sites->len; i++)
        if (memory_same_site(g_array_index(sites, struct memory_site, i).origin, origin))
            return g_array_index(sites, struct memory_site, i).bytes;
    return 0;
}

/* Looks for a kept tensor that each step replaces with a larger one. If the forward pass grows too,
 * the cause is a growing batch, which is no finding. */
static void add_replaced(GArray *findings, struct finding finding, const struct rank *rank,
                         guint pool, guint first, guint last)
{
    guint64 forward_before = 0, forward_after = 0;
    g_autoptr(GArray) before = left_by_step(rank, pool, first, &forward_before);
    g_autoptr(GArray) after = left_by_step(rank, pool, last, &forward_after);
    for (guint i = 0; i < after->len && forward_after <= forward_before; i++) {
        const struct memory_site *site = &g_array_index(after, struct memory_site, i);
        double growth = (double)site->bytes - (double)bytes_at(before, site->origin);
        if (2 * growth < finding.growth_bytes * (last - first))
            continue;
        finding.origin = site->origin;
        finding.message = "The tensor that is allocated here is kept, and is larger in each step.";
        finding.fix = "do not append to it in the loop: keep a running result, or a CPU copy.";
        g_array_append_val(findings, finding);
        return;
    }
}

/* Explains memory that never falls, where no line keeps blocks from several examined steps. */
static void add_other_growth(GArray *findings, const struct rank *rank, guint pool,
                             struct span span, const GArray *kept)
{
    double growth = (double)(span.levels[span.count - 1].bytes - span.levels[0].bytes);
    struct finding finding =
        growth_at(span, classifier_origin(rank->classifier, NULL), growth / (span.count - 1));
    finding.is_harmless = finding.growth_bytes <= FEW_SCALARS;
    if (finding.is_harmless)
        finding.severity = SEVERITY_NOTE;
    guint first = G_MAXUINT, last = 0, rises = 0;
    for (guint i = 0; i < span.count; i++) {
        if (!timeline_step(rank->timeline, span.levels[i].step)->is_examined)
            continue;
        first = MIN(first, span.levels[i].step);
        last = span.levels[i].step;
        if (i > 0 && span.levels[i].bytes > span.levels[i - 1].bytes)
            rises++;
    }
    const struct memory_site *largest =
        kept->len ? &g_array_index(kept, struct memory_site, 0) : NULL;
    if (largest && 2.0 * (double)largest->bytes * finding.steps_fired >= growth) {
        finding.origin = largest->origin;
        add_site(findings, finding, largest, 0);
    } else if (rises > 0 && first < last) {
        add_replaced(findings, finding, rank, pool, first, last);
    } else if (rises == 0) {
        finding.message = "Live device memory keeps growing, in steps that were not examined.";
        finding.fix = "record again with --detail all, which names the line.";
        g_array_append_val(findings, finding);
    }
}

static gboolean examine_span(const struct rank *rank, guint pool, struct span span,
                             GArray *findings)
{
    if (!levels_keep_rising(span))
        return FALSE;
    guint examined = 0, before = findings->len;
    g_autoptr(GArray) sites = kept_sites(rank, pool, span, &examined);
    guint64 largest = 0;
    for (guint i = 0; i < sites->len && examined > 0; i++) {
        const struct memory_site *site = &g_array_index(sites, struct memory_site, i);
        if (site->steps < MIN(examined, 2) || site->bytes < largest / LEAST_SHARE_DIVISOR)
            continue;
        largest = MAX(largest, site->bytes);
        add_site(findings, growth_at(span, site->origin, (double)site->bytes / examined), site,
                 examined);
    }
    if (findings->len == before && levels_count_changes(span, FALSE) == 0)
        add_other_growth(findings, rank, pool, span, sites);
    return findings->len > before;
}

static void examine(const struct rank *rank, GArray *findings)
{
    guint pool = memory_fullest_pool(rank->timeline).pool;
    g_autoptr(GArray) levels = levels_of_steady_steps(rank, pool);
    struct span span = {(const struct level *)levels->data, levels->len};
    /* Growth may start late, so the second half gets a look of its own. */
    if (span.count > 0 && !examine_span(rank, pool, span, findings))
        examine_span(rank, pool, (struct span){span.levels + span.count / 2, (span.count + 1) / 2},
                     findings);
}

static void add_counts(const struct finding *finding, double *counts)
{
    counts[COUNTER_PEAK_BYTES] += finding->growth_bytes * finding->steady_steps;
}

// clang-format off
static const char change[] =
    "-outputs = []\n"
    "+total = 0\n"
    " for x in batches:\n"
    "     step(x)\n"
    "-    outputs.append(model(x))\n"
    "+    total = total + model(x).detach()\n";

static const char details[] =
    "This finds leaks of GPU memory, but not of host memory, such as the graph that `total +=\n"
    "loss` keeps. It needs 8 steady steps. Their lowest level must keep rising to the end of\n"
    "the run, so batches of varying size, a bounded queue and a list that is flushed are not\n"
    "reported.\n"
    "\n"
    "It names each line whose tensors from several steps are still live, or else the line\n"
    "whose tensor keeps getting larger. It is a note for scalars, such as a list of losses,\n"
    "and for growth in under half of the steps.\n";
// clang-format on

const struct rule memory_growth = {
    .name = "memory-growth",
    .title = "Growing device memory",
    .severity = SEVERITY_WARNING,
    .message = "Live device memory grows step after step.",
    .fix = "Detach what is kept between steps, or stop keeping it.",
    .example = {change, "warning  memory-growth  FORWARD  32 KB more per step"},
    .details = details,
    .needs = HAS_MEMORY_LEVELS,
    .least_imported_steps = LEVELS_FOR_A_TREND,
    .examine = examine,
    .count_varies = TRUE,
    .raises_peak = TRUE,
    .add_counts = add_counts,
};
