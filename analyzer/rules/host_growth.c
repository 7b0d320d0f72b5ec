/* Hooks, autograd's nodes and host memory, of which each step leaves more behind. */
#include "base/text.h"
#include "rules/piles/piles.h"
#include "rules/rules.h"

enum {
    LEAST_SHARE_DIVISOR = 10, /* a line that keeps under a tenth of the most memory is left out */
    LEAST_BYTES_TO_WARN = 16 * 1024, /* per step */
};

/* Whether a rare rise shows depends on the run's length, so it must not gate. */
static struct finding growth_at(const struct rank *rank, const Pile *pile,
                                const struct pile_site *site, const char *subject)
{
    struct finding finding = finding_new(&host_growth, site->origin);
    finding.subject = g_intern_static_string(subject);
    finding.is_per_line = TRUE;
    finding.per_step = site->count;
    finding.total = MAX((guint64)(site->count * pile->steps), 1);
    /* The first step has none before it to rise above. */
    finding.steps_fired = pile->all_rises + (pile->all_rises + 1 == rank->steady.count);
    finding.growth_bytes = site->bytes;
    finding.is_rare = finding.is_harmless = !steady_is_half(pile->rises, pile->steps);
    if (finding.is_rare)
        finding.severity = SEVERITY_NOTE;
    return finding;
}

/* What each epoch lets go of looks like a leak in a run of less than one epoch. So a baseline keeps
 * it, unlisted, and the same code passes at any length. */
static void add_latent(GArray *findings, const Pile *pile, const char *subject)
{
    if (pile->sites->len > 0 || !pile->once_rose)
        return;
    struct finding finding = finding_new(&host_growth, pile->once_rose);
    finding.subject = g_intern_static_string(subject);
    finding.is_per_line = finding.is_unlisted = TRUE;
    g_array_append_val(findings, finding);
}

static void add_hooks(GArray *findings, const struct rank *rank)
{
    g_auto(Pile) hooks = pile_find(rank, PILE_HOOKS);
    add_latent(findings, &hooks, "hooks");
    for (guint i = 0; i < hooks.sites->len; i++) {
        struct finding finding = growth_at(rank, &hooks, pile_site_at(&hooks, i), "hooks");
        finding.message = "Hooks are registered here again and again, and never removed. All of "
                          "them still run, so steps get slower and slower.";
        finding.fix = "register them once, before the loop. Or keep the handle that this call "
                      "returns, and call its remove() before registering again.";
        g_array_append_val(findings, finding);
    }
}

/* memory-growth may have found a kept graph's tensors. If it only notes a scalar, the graph is the
 * finding. Returns whether its own finding stands for the graph instead. */
static gboolean settle_with_memory_growth(GArray *findings, const Pile *nodes)
{
    gboolean is_named = FALSE;
    for (guint i = findings->len; i-- > 0;) {
        const struct finding *other = &g_array_index(findings, struct finding, i);
        if (other->rule != &memory_growth || !pile_site_on_line(nodes, other->origin))
            continue;
        if (other->is_harmless)
            g_array_remove_index(findings, i);
        else
            is_named = TRUE;
    }
    return is_named;
}

/* A kept tensor keeps all that it was computed from, so the step's last kept node is its own. The
 * CPU tensors on the graph's lines are part of it. */
static void add_graph(GArray *findings, const struct rank *rank, const Pile *nodes,
                      const Pile *tensors)
{
    struct pile_site graph = {0};
    for (guint i = 0; i < nodes->sites->len; i++) {
        const struct pile_site *site = pile_site_at(nodes, i);
        const struct pile_site *memory = pile_site_on_line(tensors, site->origin);
        if (site->order >= graph.order)
            graph = (struct pile_site){site->origin, graph.count, graph.bytes, site->order};
        graph.count += site->count;
        graph.bytes += memory ? memory->bytes : 0;
    }
    if (!graph.origin)
        return;
    struct finding finding = growth_at(rank, nodes, &graph, "autograd-nodes");
    g_autofree char *count = text_number(graph.count);
    finding.message = text_intern(
        "The tensor that is computed here is kept without detach(), and keeps its autograd graph "
        "alive: %s more node%s with each step.",
        count, graph.count == 1 ? "" : "s");
    finding.fix = "detach it where it is kept, as in total += loss.detach() or "
                  "losses.append(loss.detach()). Update a running statistic under torch.no_grad().";
    finding.is_unlisted = settle_with_memory_growth(findings, nodes);
    g_array_append_val(findings, finding);
}

static void add_memory(GArray *findings, const struct rank *rank, const Pile *pile,
                       const Pile *nodes, gboolean are_tensors)
{
    double most = 0;
    for (guint i = 0; i < pile->sites->len; i++)
        most = MAX(most, pile_site_at(pile, i)->bytes);
    for (guint i = 0; i < pile->sites->len; i++) {
        const struct pile_site *site = pile_site_at(pile, i);
        if (site->bytes * LEAST_SHARE_DIVISOR < most ||
            (are_tensors && pile_site_on_line(nodes, site->origin)))
            continue;
        struct finding finding =
            growth_at(rank, pile, site, are_tensors ? "cpu-tensors" : "numpy-arrays");
        /* A buffer may fill for longer than the run, or be emptied by a timer. */
        finding.is_timed = TRUE;
        finding.severity = site->bytes < LEAST_BYTES_TO_WARN ? SEVERITY_NOTE : finding.severity;
        finding.message =
            text_intern("The %s that are made here were not freed during this run, so "
                        "the host's memory grew step after step.",
                        are_tensors ? "CPU tensors" : "NumPy arrays");
        finding.fix = "find the list or cache that keeps them. Unless it has a bound that the run "
                      "did not reach, "
                      "keep a running result instead, or write them out and clear it.";
        g_array_append_val(findings, finding);
    }
}

static void examine(const struct rank *rank, GArray *findings)
{
    g_auto(Pile) nodes = pile_find(rank, PILE_NODES);
    g_auto(Pile) tensors = pile_find(rank, PILE_TENSORS);
    g_auto(Pile) arrays = pile_find(rank, PILE_ARRAYS);
    add_hooks(findings, rank);
    add_graph(findings, rank, &nodes, &tensors);
    add_latent(findings, &nodes, "autograd-nodes");
    add_memory(findings, rank, &tensors, &nodes, TRUE);
    add_memory(findings, rank, &arrays, &nodes, FALSE);
}

static void add_counts(const struct finding *finding, double *counts)
{
    if (g_str_equal(finding->subject, "hooks"))
        counts[COUNTER_HOOK_CALLS] += finding->per_step * finding->steady_steps;
}

// clang-format off
static const char change[] =
    "+model.register_forward_hook(lambda *_: None)\n"
    " for x in batches:\n"
    "-    model.register_forward_hook(lambda *_: None)\n"
    "     step(x)\n";

static const char details[] =
    "It counts four kinds of thing that the training thread makes and that stay alive:\n"
    "\n"
    "| what piles up | as from | the line that it names |\n"
    "|---|---|---|\n"
    "| Python hooks on parameters, nodes, modules or optimizers | a `register_..._hook` in the loop | the registration |\n"
    "| autograd's nodes | `total += loss`, or `losses.append(loss)` | the last that computes a kept tensor |\n"
    "| CPU tensors of 256 bytes or more | `outputs.append(x.cpu())` | the allocation |\n"
    "| NumPy arrays of 256 bytes or more | `rows.append(np.array(x))` | the allocation |\n"
    "\n"
    "It needs 8 steady steps of growth that lasts to the end of the run. A line is not reported\n"
    "if any of what it kept was let go, as by a full queue or a list that is cleared, or if it\n"
    "has stopped adding, as a cache does.\n"
    "\n"
    "Hooks and nodes gate, unless they grow in under half of the steps: then they are a note.\n"
    "Tensors and arrays gate only by a budget, since a buffer that is still filling when the run\n"
    "ends looks like a leak. Under 16 KB a step, they are a note. A line that keeps under a tenth\n"
    "as much as another is left out.\n"
    "\n"
    "A graph whose GPU tensors `memory-growth` reports is left to that rule, and pinned memory to\n"
    "`allocator-churn`. Other Python objects are not followed, nor is a tensor that each step\n"
    "replaces with a larger one.\n";
// clang-format on

const struct rule host_growth = {
    .name = "host-growth",
    .title = "Growth on the host",
    .severity = SEVERITY_WARNING,
    .message = "Hooks, autograd's nodes or host memory pile up step after step.",
    .fix = "Register hooks once, detach what is kept between steps, and bound the lists that keep "
           "it.",
    .example = {change, "warning  host-growth  UNKNOWN  1 per step"},
    .details = details,
    .needs = HAS_PILES,
    .examine = examine,
    .count_varies = TRUE,
    .add_counts = add_counts,
};
