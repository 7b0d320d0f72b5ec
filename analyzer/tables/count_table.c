#include "tables/count_table.h"

#include "base/text.h"

#define CALLS .unit = UNIT_CALLS
#define BYTES .unit = UNIT_BYTES
#define SHOWN POLICY_SHOWN
#define SAME_JOB(share, amount) \
    POLICY_SAME_JOB,            \
    {                           \
        share, amount           \
    }
#define MEAN .has_mean = TRUE
#define OF_RUN .is_of_run = TRUE
#define WOBBLES .wobbles = TRUE

enum {
    KB = 1024
};

// clang-format off
const struct count_kind count_table[COUNT_TABLE_SIZE] = {
    [COUNTER_STALLS] = {"stalls", "waits with GPU work queued since the last wait", CALLS, POLICY_BY_CAUSE},
    [COUNTER_OUTSIDE_STALLS] = {"outside_stalls", "stalls outside the usual step, in the whole run", CALLS, POLICY_BY_CAUSE, OF_RUN},

    [COUNTER_LAUNCHES] = {"launches", "kernel launches", CALLS, SAME_JOB(0.5, 30), MEAN,
        .fix = "work on whole tensors in place of loops, and compute what does not change once."},
    [COUNTER_LOOPED_LAUNCHES] = {"looped_launches", "launches that a loop outside the model repeats 8 times or more", CALLS, SAME_JOB(0.1, 15),
        .fix = "work on the whole batch, or on lists of tensors (torch._foreach_*, fused=True)."},
    [COUNTER_H2D_BYTES] = {"h2d_bytes", "bytes copied to the GPU", BYTES, SAME_JOB(0.1, 16 * KB), MEAN,
        .fix = "keep what does not change on the GPU, and upload data in its narrowest type."},
    [COUNTER_D2H_BYTES] = {"d2h_bytes", "bytes copied from the GPU", BYTES, SAME_JOB(0.1, 16 * KB), MEAN,
        .fix = "reduce or slice it on the GPU, and copy only the result."},
    [COUNTER_COLLECTIVES] = {"collectives", "collectives", CALLS, SAME_JOB(0.1, 2), MEAN,
        .fix = "stack the tensors and send them in one collective, or send them less often."},
    [COUNTER_COLLECTIVE_BYTES] = {"collective_bytes", "one rank's share of the collectives' bytes", BYTES, SAME_JOB(0.1, KB), MEAN,
        .fix = "reduce before you send, and send once a step at most."},
    [COUNTER_CROSS_HOST_BYTES] = {"cross_host_bytes", "bytes that collectives move between hosts", BYTES, SAME_JOB(0.1, KB), MEAN,
        .fix = "keep this traffic in a group on one host, or send less."},
    [COUNTER_STEADY_PEAK_BYTES] = {"steady_peak_bytes", "the most live device memory in any steady step", BYTES, SAME_JOB(0.1, 64 * KB), OF_RUN,
        .fix = "let go of tensors that the step no longer needs, and run evaluation under torch.no_grad()."},
    [COUNTER_PEAK_BYTES] = {"peak_bytes", "the most live device memory in the whole run", BYTES, SHOWN, {0.1, 64 * KB}, OF_RUN},
    [COUNTER_HOOK_CALLS] = {"hook_calls", "calls of autograd hooks", CALLS, SAME_JOB(0, 0),
        .fix = "register each hook once, and only where it is needed."},
    /* scripts/flake-check sees host allocations move by 2%, and a baseline rounds them by up to 5%. */
    [COUNTER_HOOK_ALLOCS] = {"hook_allocs", "host allocations in hooks", CALLS, SAME_JOB(0.1, 50), WOBBLES,
        .fix = "move work out of the hook, and do it once in each backward pass."},

    [COUNTER_SYNCS] = {"syncs", "waits of training threads, stalls or not", CALLS, SHOWN, MEAN},
    [COUNTER_POLLED_SYNCS] = {"polled_syncs", "waits that depend on timing", CALLS, SHOWN},
    [COUNTER_BACKGROUND_SYNCS] = {"background_syncs", "waits of background threads", CALLS, SHOWN},
    [COUNTER_H2D_COPIES] = {"h2d_copies", "copies to the GPU", CALLS, SHOWN, MEAN},
    [COUNTER_D2H_COPIES] = {"d2h_copies", "copies from the GPU", CALLS, SHOWN, MEAN},
    [COUNTER_D2D_COPIES] = {"d2d_copies", "copies on the GPU", CALLS, SHOWN, MEAN},
    [COUNTER_MEMSETS] = {"memsets", "memsets", CALLS, SHOWN, MEAN},
    [COUNTER_TENSOR_ALLOCS] = {"tensor_allocs", "tensors allocated on the GPU", CALLS, SHOWN, MEAN},
    [COUNTER_DEVICE_ALLOCS] = {"device_allocs", "allocations that CUDA itself is asked for", CALLS, SHOWN},
    [COUNTER_PINNED_ALLOCS] = {"pinned_allocs", "allocations of pinned host memory", CALLS, SHOWN},
    [COUNTER_CPU_TENSOR_ALLOCS] = {"cpu_tensor_allocs", "tensors allocated on the CPU", CALLS, SHOWN, {0.1, 8}},
    [COUNTER_HOST_ALLOCS] = {"host_allocs", "calls of malloc and its kin", CALLS, SHOWN, {0.1, 200}, WOBBLES},
    [COUNTER_RESERVED_BYTES] = {"reserved_bytes", "the most device memory that PyTorch's cache held", BYTES, SHOWN, OF_RUN},
    [COUNTER_STEP_MS] = {"step_ms", "time (not on the null device)", UNIT_MILLISECONDS, SHOWN, WOBBLES},
    [COUNTER_BLOCKED_MS] = {"blocked_ms", "time in syncs (on a GPU)", UNIT_MILLISECONDS, SHOWN, WOBBLES},
    [COUNTER_GPU_IDLE_MS] = {"gpu_idle_ms", "time that the GPU waits for the host (with --gpu-times)", UNIT_MILLISECONDS, SHOWN, WOBBLES},

    [COUNTER_PARAMETERS] = {"parameters", "the most values that get gradients in one backward pass", CALLS, POLICY_JOB, OF_RUN},
    [COUNTER_PARAMETER_TENSORS] = {"parameter_tensors", "the most tensors that get gradients in one backward pass", CALLS, POLICY_JOB, OF_RUN},
    [COUNTER_INPUT_SIZE] = {"input_size", "values in the tensors that the forward passes begin with", CALLS, POLICY_JOB},
    [COUNTER_BACKWARD_PASSES] = {"backward_passes", "backward passes", CALLS, POLICY_JOB},

    [COUNTER_TENSOR_BYTES] = {"tensor_bytes", "bytes of the tensors allocated on the GPU", BYTES},
    [COUNTER_CPU_TENSOR_BYTES] = {"cpu_tensor_bytes", "bytes of the tensors allocated on the CPU", BYTES},
    [COUNTER_EVENTS] = {"events", "CUDA calls and tensor allocations of every kind", CALLS},
    [COUNTER_UNPOLLED_SYNCS] = {"unpolled_syncs", "syncs, less those that depend on timing", CALLS},
    [COUNTER_BLOCKED_NS] = {"blocked_ns", "time in syncs, in nanoseconds", CALLS},
};
// clang-format on

enum counter count_named(const char *name)
{
    enum counter count = 0;
    while (!g_str_equal(count_table[count].name, name))
        count++;
    return count;
}

gboolean count_is_kept_by_rank(enum counter count)
{
    const struct count_kind *kind = &count_table[count];
    return kind->policy != POLICY_NONE && kind->policy != POLICY_SHOWN && !kind->wobbles;
}

const char *count_fix(enum counter count)
{
    return count_table[count].fix ? count_table[count].fix
                                  : "remove the new work, or do it less often.";
}

enum counter count_whole(enum counter count)
{
    if (count == COUNTER_STEADY_PEAK_BYTES)
        return COUNTER_PEAK_BYTES;
    return count == COUNTER_LOOPED_LAUNCHES ? COUNTER_LAUNCHES : count;
}

enum counter count_source(enum counter count)
{
    if (count == COUNTER_SYNCS)
        return COUNTER_UNPOLLED_SYNCS;
    return count == COUNTER_BLOCKED_MS ? COUNTER_BLOCKED_NS : MIN(count, COUNTER_COUNT);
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

static const char *unit_text(enum unit unit, double value)
{
    g_autofree char *text = unit == UNIT_BYTES ? text_bytes(value) : text_number(value);
    return text_intern("%s%s", text, unit == UNIT_MILLISECONDS ? " ms" : "");
}

const char *spread_text(enum unit unit, struct spread spread)
{
    const char *usual = unit_text(unit, spread.usual);
    if (spread.least == spread.most)
        return usual;
    return text_intern("%s (%s to %s)", usual, unit_text(unit, spread.least),
                       unit_text(unit, spread.most));
}

const char *policy_text(enum counter count)
{
    static const char *const texts[] = {
        [POLICY_SHOWN] = "a change is shown",
        [POLICY_BY_CAUSE] = "a rise fails, and is judged line by line",
        [POLICY_SAME_JOB] = "any rise fails, in the same job",
        [POLICY_JOB] = "a change is stated: it is another job",
    };
    const struct count_kind *kind = &count_table[count];
    if (kind->policy != POLICY_SAME_JOB || kind->tolerance.amount == 0)
        return texts[kind->policy];
    return text_intern("a rise over %.0f%% + %s fails, in the same job",
                       100 * kind->tolerance.share, unit_text(kind->unit, kind->tolerance.amount));
}
