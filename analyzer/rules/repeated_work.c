/* Each of n layers or parameters does work that grows with n, outside the backward pass. Only a few
 * steps are traced, so this weighs what those steps show. */
#include "rules/rules.h"
#include "tables/walks.h"

#define QUADRATIC ", so the step grows with the square of the model."
#define KEEP_IT \
    "compute it once and keep it. If it is a search, build a dict or a set before the loop."

static const struct diagnosis by_evidence[SCAN_KIND_COUNT] = {
    [SCAN_PARAMETERS] =
        {SEVERITY_WARNING,
         "This walks over the same parameters for each layer or parameter" QUADRATIC, KEEP_IT},
    [SCAN_MODULES] = {SEVERITY_WARNING,
                      "This walks over the same modules for each layer or parameter" QUADRATIC,
                      KEEP_IT},
    [SCAN_LOOP] = {SEVERITY_WARNING,
                   "For each layer or parameter, this loops once for each of them" QUADRATIC,
                   KEEP_IT},
};

/* One function. Its figures are those of the latest traced step that showed it. */
struct suspect {
    struct finding finding;
    const struct stretch_record *stretch; /* the latest that did */
};

static const struct stretch_record *stretch_at(const struct rank *rank, guint index)
{
    return &g_array_index(rank->trace->stretches, struct stretch_record, index);
}

/* The micro-batches that were not traced are taken to be like the last one that was. */
static guint64 stretches_like(const struct rank *rank, guint index)
{
    if (index + 1 == rank->trace->stretches->len)
        return 1;
    const struct stretch_record *own = stretch_at(rank, index), *next = own + 1;
    return next->round == own->round && next->passes > own->passes ? next->passes - own->passes : 1;
}

static struct suspect *suspect_for(GArray *suspects, const struct origin *origin)
{
    for (guint i = 0; i < suspects->len; i++) {
        struct suspect *suspect = &g_array_index(suspects, struct suspect, i);
        if (frames_in_same_function(suspect->finding.origin->location, origin->location))
            return suspect;
    }
    g_array_append_vals(suspects, &(struct suspect){finding_new(&repeated_work, origin), NULL}, 1);
    return &g_array_index(suspects, struct suspect, suspects->len - 1);
}

static void add_walker(GArray *suspects, const struct rank *rank, const struct walker *walker)
{
    const struct stretch_record *stretch = stretch_at(rank, walker->stretch);
    struct suspect *suspect = suspect_for(suspects, walker->origin);
    struct finding *finding = &suspect->finding;
    if (!suspect->stretch || suspect->stretch->round != stretch->round) {
        finding->steps_fired++;
        finding->per_step = 0;
        finding->origin = walker->origin;
        finding->work = (struct repeated_work){
            .evidence = walker->evidence,
            .items_per_call = (walker->items + walker->calls / 2) / walker->calls,
            .line = walker->origin->location->line,
            .is_in_step = TRUE,
        };
    }
    suspect->stretch = stretch;
    guint64 calls = walker->calls * stretches_like(rank, walker->stretch);
    finding->total += calls;
    finding->per_step += (double)calls;
    finding->work.calls_per_backward = MAX(finding->work.calls_per_backward, walker->calls);
    finding->work.is_partial |= stretch->is_cut != 0;
}

/* Whether a later step was traced all through the same stretch, and did not show it. */
static gboolean has_stopped(const struct rank *rank, const struct suspect *suspect)
{
    for (guint i = 0; i < rank->trace->stretches->len; i++) {
        const struct stretch_record *later = stretch_at(rank, i);
        if (later->round > suspect->stretch->round && later->passes == suspect->stretch->passes &&
            !later->is_cut)
            return TRUE;
    }
    return FALSE;
}

static void examine(const struct rank *rank, GArray *findings)
{
    g_autoptr(GArray) walkers = walks_find_walkers(rank);
    g_autoptr(GArray) suspects = g_array_new(FALSE, FALSE, sizeof(struct suspect));
    for (guint i = 0; i < walkers->len; i++)
        add_walker(suspects, rank, &g_array_index(walkers, struct walker, i));
    for (guint i = 0; i < suspects->len; i++) {
        struct suspect *suspect = &g_array_index(suspects, struct suspect, i);
        struct finding *finding = &suspect->finding;
        if (finding->steps_fired < 2 || has_stopped(rank, suspect) || finding->origin->is_exempt)
            continue;
        finding_diagnose(finding, &by_evidence[finding->work.evidence]);
        g_array_append_vals(findings, finding, 1);
    }
}

// clang-format off
static const char change[] =
    " def model_dtype():\n"
    "     return tuple(model.parameters())[0].dtype\n"
    "\n"
    "+dtype = model_dtype()\n"
    " def cast_input(layer, inputs):\n"
    "-    return inputs[0].to(model_dtype())\n"
    "+    return inputs[0].to(dtype)\n"
    "\n"
    " for layer in model:\n"
    "     layer.register_forward_pre_hook(cast_input)\n"
    " for x in batches:\n"
    "     step(x)\n";

static const char details[] =
    "It is `per-hook-work` outside the backward pass: in a layer's forward, a forward hook, or a\n"
    "loop over parameters. It fires if about 16 or more layers or parameters each go over the\n"
    "same parameters or modules, or over a list that is as long as the model. A walk for each\n"
    "time step or micro-batch is no finding, nor is a layer's loop over its own parameters or\n"
    "experts. It has no time, since tracing slows what it looks at.\n";
// clang-format on

const struct rule repeated_work = {
    .name = "repeated-work",
    .title = "Quadratic work in layers or loops over parameters",
    .severity = SEVERITY_WARNING,
    .message = "Each of n layers or parameters walks over n things" QUADRATIC,
    .fix = "Compute it once and keep it.",
    .example = {change, "warning  repeated-work  FORWARD  16 calls per step, each visiting 32 "
                        "parameters"},
    .details = details,
    .needs = HAS_WALKS,
    .examine = examine,
};
