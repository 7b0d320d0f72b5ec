/* Device memory that is live at the end of each step, and more of it each time. */
#include "detect/finding.h"
#include "detect/memory_peak.h"

enum {
    FEWEST_STEPS = 8,
    QUARTERS = 4,
    SMALLEST_BLOCK = 512, /* what PyTorch's allocator rounds a scalar up to */
    FEW_SCALARS = 8 * SMALLEST_BLOCK,
    /* Outputs and gradients of the latest steps are live in any loop. */
    RECENT_STEPS = 2,
    LEAST_SHARE_DIVISOR = 10,
};

struct level {
    guint step;
    guint64 bytes;
};

/* A run of steady steps that lasts to the end. */
struct span {
    const struct level *levels;
    guint count;
};

static GArray *steady_levels(const struct rank *rank, guint pool)
{
    GArray *levels = g_array_new(FALSE, FALSE, sizeof(struct level));
    for (guint i = 0; i < rank->timeline->summaries->len; i++) {
        const struct summary *summary = timeline_summary(rank->timeline, i);
        if (summary->record.type != RECORD_MEMORY || summary->record.memory.pool != pool ||
            !steady_holds(&rank->steady, summary->step))
            continue;
        if (levels->len == 0 ||
            g_array_index(levels, struct level, levels->len - 1).step != summary->step)
            g_array_set_size(levels, levels->len + 1);
        g_array_index(levels, struct level, levels->len - 1) =
            (struct level){summary->step, summary->record.memory.live_bytes};
    }
    return levels;
}

/* Lows, because batches vary in size, and a buffer that is flushed now and then comes back down. */
static gboolean lows_rise(struct span span)
{
    guint64 previous = 0;
    for (guint quarter = 0; quarter < QUARTERS; quarter++) {
        guint64 low = G_MAXUINT64;
        for (guint i = quarter * span.count / QUARTERS; i < (quarter + 1) * span.count / QUARTERS;
             i++)
            low = MIN(low, span.levels[i].bytes);
        if (quarter > 0 && low <= previous)
            return FALSE;
        previous = low;
    }
    return TRUE;
}

/* A bounded buffer fills up: it then makes no new high for much longer than ever before. */
static gboolean has_levelled_off(struct span span)
{
    guint highest = 0, longest_pause = 1;
    for (guint i = 1; i < span.count; i++) {
        if (span.levels[i].bytes > span.levels[highest].bytes) {
            longest_pause = MAX(longest_pause, i - highest);
            highest = i;
        }
    }
    return span.count - 1 - highest > 2 * longest_pause;
}

static guint count_changes(struct span span, gboolean upwards)
{
    guint count = 0;
    for (guint i = 1; i < span.count; i++)
        count += upwards ? span.levels[i].bytes > span.levels[i - 1].bytes
                         : span.levels[i].bytes < span.levels[i - 1].bytes;
    return count;
}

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

static struct finding growth_at(const struct rank *rank, struct span span,
                                const struct origin *origin, double bytes_per_step)
{
    guint rises = count_changes(span, TRUE);
    return (struct finding){
        &memory_growth,
        origin,
        .total = rises,
        .steps_fired = rises,
        .steady_steps = rank->steady.count,
        .per_step = (double)rises / (span.count - 1),
        .growth_bytes = bytes_per_step,
        .ranks = 1,
        .severity = steady_is_half(rises, span.count) ? SEVERITY_WARNING : SEVERITY_NOTE,
    };
}

static void add_site(GArray *findings, struct finding finding, const struct memory_site *site,
                     guint examined)
{
    finding.per_step = (double)site->blocks / examined;
    finding.least_bytes = finding.most_bytes = site->largest_block;
    if (site->steps == examined && examined > 1)
        finding.severity = SEVERITY_WARNING;
    finding.message = "Memory that is allocated here is never freed, so live device memory grows "
                      "step after step.";
    finding.fix = finding_calls_cuda_directly(&finding)
                      ? "free it, or allocate it once."
                      : "find the list or cache that keeps this tensor, or one computed from it "
                        "without detach(), and bound it or keep a CPU copy.";
    if (site->largest_block <= SMALLEST_BLOCK) {
        finding.severity = SEVERITY_NOTE;
        finding.message = "Each step keeps one more small tensor from here on the GPU.";
        finding.fix = "none is needed for a short run. In a long one, keep a running sum instead.";
    }
    g_array_append_val(findings, finding);
}

static void add_unplaced(GArray *findings, struct finding finding)
{
    if (finding.growth_bytes <= FEW_SCALARS)
        finding.severity = SEVERITY_NOTE;
    finding.message = "Live device memory keeps growing, in steps that were not examined.";
    finding.fix = "record again with --detail all, which names the line.";
    g_array_append_val(findings, finding);
}

static gboolean examine_span(const struct rank *rank, guint pool, struct span span,
                             GArray *findings)
{
    if (span.count < FEWEST_STEPS || !lows_rise(span) || has_levelled_off(span))
        return FALSE;
    guint examined = 0, before = findings->len;
    g_autoptr(GArray) sites = kept_sites(rank, pool, span, &examined);
    guint64 largest = 0;
    for (guint i = 0; i < sites->len && examined > 0; i++) {
        const struct memory_site *site = &g_array_index(sites, struct memory_site, i);
        if (site->steps < MIN(examined, 2) || site->bytes < largest / LEAST_SHARE_DIVISOR)
            continue;
        largest = MAX(largest, site->bytes);
        add_site(findings, growth_at(rank, span, site->origin, (double)site->bytes / examined),
                 site, examined);
    }
    /* With no block to show for it, only a level that never falls is evidence enough. */
    if (findings->len == before && count_changes(span, FALSE) == 0) {
        double growth = (double)(span.levels[span.count - 1].bytes - span.levels[0].bytes);
        add_unplaced(findings, growth_at(rank, span, classifier_origin(rank->classifier, NULL),
                                         growth / (span.count - 1)));
    }
    return findings->len > before;
}

static void examine(const struct rank *rank, GArray *findings)
{
    guint pool = memory_fullest_pool(rank->timeline).pool;
    g_autoptr(GArray) levels = steady_levels(rank, pool);
    struct span span = {(const struct level *)levels->data, levels->len};
    /* Growth may start late. */
    if (span.count > 0 && !examine_span(rank, pool, span, findings))
        examine_span(rank, pool, (struct span){span.levels + span.count / 2, (span.count + 1) / 2},
                     findings);
}

const struct detector memory_growth = {"memory-growth", .examine = examine};
