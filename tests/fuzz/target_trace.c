/* Trace files, through the analysis, the gate and every format. */
#include <string.h>

#include "pipeline.h"
#include "records.h"

enum {
    FEW_STACKS = 12
};

static void fold_stack(struct piece *piece, size_t offset)
{
    guint32 stack;
    memcpy(&stack, piece->fields + offset, sizeof stack);
    stack = stack ? 1 + stack % FEW_STACKS : 0;
    memcpy(piece->fields + offset, &stack, sizeof stack);
}

/* FALSE for a record that is left out. `seen` counts each type in this file. */
static gboolean thin(struct piece *piece, guint *seen)
{
    switch (piece->type) {
    case 0:
        memset(seen, 0, (G_MAXUINT8 + 1) * sizeof *seen);
        return TRUE;
    case RECORD_NATIVE_FRAME:
    case RECORD_PYTHON_FRAME:
    case RECORD_CALL_FRAME:
        return seen[RECORD_CALL_FRAME]++ < 2 * FEW_STACKS;
    case RECORD_STACK:
        return seen[RECORD_STACK]++ < FEW_STACKS;
    case RECORD_HOOK_CALL:
        fold_stack(piece, offsetof(struct hook_call_record, call_site));
        fold_stack(piece, offsetof(struct hook_call_record, function));
        return TRUE;
    case RECORD_HOOK:
    case RECORD_EVENT:
        fold_stack(piece, 0);
        return TRUE;
    default:
        return TRUE;
    }
}

/* Naming and classifying stacks takes most of a real trace's time. This has the same events. */
static GBytes *with_few_stacks(GBytes *job)
{
    g_autoptr(GArray) pieces = pieces_of(g_bytes_get_data(job, NULL), g_bytes_get_size(job));
    guint seen[G_MAXUINT8 + 1] = {0}, kept = 0;
    for (guint i = 0; i < pieces->len; i++)
        if (thin(&g_array_index(pieces, struct piece, i), seen))
            g_array_index(pieces, struct piece, kept++) = g_array_index(pieces, struct piece, i);
    return g_byte_array_free_to_bytes(pieces_join(g_array_set_size(pieces, kept)));
}

/* A trace that reached --max-size is too large for a seed, so its tail is made up. */
static GBytes *with_tail(GBytes *job)
{
    const struct totals_record totals = {
        .open = {200, 150, 1000, {{600, 2, 5}}},
        .latest = {350, 1, 10, {{4, 4, 4}}},
        .tensors = {{.peak_bytes = 1 << 30}, 7},
        .rows = {{EVENT_SYNC_STREAM, .count = 1004}, {EVENT_COLLECTIVE, 0, 1, 1, .count = 351}}};
    struct piece tail[] = {{RECORD_TOTALS, 0, {0}, sizeof totals, (const char *)&totals},
                           {RECORD_BLOCK, sizeof(struct block_record), .strings = ""}};
    memcpy(tail[1].fields, &(struct block_record){0, 200, 2000, {{400, 2, 2}}}, tail[1].fixed_size);
    g_autoptr(GArray) pieces = pieces_of(g_bytes_get_data(job, NULL), g_bytes_get_size(job));
    g_array_insert_vals(pieces, pieces->len - 1, tail, G_N_ELEMENTS(tail));
    return g_byte_array_free_to_bytes(pieces_join(pieces));
}

static void add_seeds(GPtrArray *seeds)
{
    g_auto(GStrv) folders = committed_paths("traces/v*");
    for (char **folder = folders; *folder; folder++) {
        g_autoptr(GBytes) job = job_input(*folder);
        if (g_bytes_get_size(job) == 0)
            continue; /* its trace is compressed */
        GBytes *thinned = with_few_stacks(job);
        g_ptr_array_add(seeds, thinned);
        g_ptr_array_add(seeds, with_tail(thinned));
    }
}

static gboolean run(const char *input, gsize size)
{
    job_write(input, size);
    return pipeline_run(pipeline_turn(input, size));
}

const struct target trace_target = {"trace", add_seeds, run, mutate_records, .rounds = 60};
