/* What a SARIF viewer says of a rule, apart from any one result. */
#include "output/ci/sarif_rules.h"

#include <glib.h>
#include <string.h>

#include "base/text.h"
#include "tables/count_table.h"

static const struct rule_text {
    const char *rule, *level, *title, *description, *help;
} texts[] = {
    {"sync-h2d-copy", "error", "Blocking copy to the GPU",
     "A copy to the GPU makes the host wait for all queued GPU work, however small the copy is.",
     "Create the tensor on the device, or pin it and pass non_blocking=True."},
    {"sync-d2h-copy", "warning", "Blocking copy from the GPU",
     "The host reads a value from the GPU, and waits for all queued GPU work to get it.",
     "Keep values on the GPU, and read them only when they are logged."},
    {"explicit-sync", "warning", "Explicit sync",
     "The host waits for a device, a stream, an event or a barrier, by a sync or a loop of "
     "queries.",
     "Remove the sync, or make one stream wait for the other's event."},
    {"pageable-async-copy", "note", "Non-blocking copy of pageable memory",
     "A copy that is meant not to block uses pageable memory. A download then blocks, and an "
     "upload may.",
     "Pin the host memory."},
    {"repeated-upload", "warning", "Repeated upload",
     "The same data is copied to the GPU again and again.", "Upload it once, and keep it there."},
    {"per-hook-work", "error", "Quadratic work in autograd hooks",
     "Each of n hooks does work that grows with n, so backward grows with the model's square.",
     "Compute it once per backward pass."},
    {"allocator-churn", "warning", "Allocator churn",
     "The steady loop goes on asking CUDA for device or pinned memory, or giving it back.",
     "Reuse buffers, and do not empty the allocator's cache in the loop."},
    {"memory-growth", "warning", "Growing device memory",
     "Live device memory grows step after step.",
     "Detach what is kept between steps, or stop keeping it."},
    {"repeated-gather", "warning", "Repeated gather across hosts",
     "Weights are gathered across hosts again in a later micro-batch, though each host has them.",
     "Keep the host's copy until the optimizer changes the weights."},
    {"reduce-during-accumulation", "warning", "Reduction in every micro-batch",
     "Gradients are reduced in every micro-batch, though only their sum is used.",
     "Run all but the last micro-batch under no_sync()."},
    {"small-collectives", "warning", "Many small collectives",
     "One line makes many small collectives in a step, and each pays the network's latency.",
     "Put the tensors into one, and make one call."},
    {"collective-mismatch", "error", "Ranks disagree on a collective",
     "A group's ranks differ in the operation, size or order of their collectives.",
     "Make every rank of the group take the same path to its collectives."},
    {"budget", "error", "Over budget", "A figure is above the budget that the config sets for it.",
     "Bring the figure down, or raise the budget in the config."},
    {"calls", "error", "More calls of a counted function",
     "A function named with --count is called more often than in the baseline.",
     "Remove the new calls, or update the baseline with stalltrace baseline."},
    {RULE_INCONCLUSIVE, "error", "Inconclusive run",
     "The recording cannot clear the job, so the absence of other results means nothing.",
     "Remove the cause that the message gives, and record again."},
};

json_t *sarif_rule(const char *rule)
{
    g_autofree char *title = g_strdup_printf("A rise in %s", rule);
    struct rule_text text = {rule, "error", title, title, title};
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++) {
        if (strcmp(count_table[count].name, rule) != 0)
            continue;
        text.description = text_intern("It counts %s.", count_table[count].description);
        text.help = count_fix(count);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (strcmp(texts[i].rule, rule) == 0)
            text = texts[i];
    return json_pack("{ss s{ss} s{ss} s{ss} s{ss} s{s[s]}}", "id", rule, "shortDescription", "text",
                     text.title, "fullDescription", "text", text.description, "help", "text",
                     text.help, "defaultConfiguration", "level", text.level, "properties", "tags",
                     "performance");
}
