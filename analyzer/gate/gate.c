#include "detect/memory_levels.h"
#include "gate/judges.h"

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[] = {"regressed", "improved", "accepted", "shown"};
    return names[outcome];
}

const char *gate_update_advice(const Gate *gate)
{
    if (gate->outcomes[OUTCOME_REGRESSED] > 0)
        return "If this is intended, update the baseline";
    return gate->has_unadopted_waits ? "To gate on every wait" : "To lock the improvements in";
}

const char *gate_spread_text(enum unit unit, struct spread spread)
{
    g_autofree char *text = spread_text(unit, spread);
    return g_intern_string(text);
}

static gboolean runs_are_alike(Gate *gate)
{
    const char *const *before = gate->before.snapshot->facts, *const *now =
                                                                  gate->now.snapshot->facts;
    enum fact fact = 0;
    while (fact < FACT_PYTORCH && before[fact] == now[fact])
        fact++;
    if (fact == FACT_SOURCE)
        notices_add(gate->notices, "other-setup", EFFECT_INCONCLUSIVE,
                    "Nothing was compared: this run is from %s, and %s is from %s. They do not see "
                    "the same things.",
                    now[fact] ? now[fact] : "the recorder", gate->before.name,
                    before[fact] ? before[fact] : "the recorder");
    else if (fact < FACT_PYTORCH)
        notices_add(gate->notices, "other-setup", EFFECT_INCONCLUSIVE,
                    "Nothing was compared: this run has %s %s, and %s has %s. Record both alike.",
                    fact_names[fact], now[fact] ? now[fact] : "unset", gate->before.name,
                    before[fact] ? before[fact] : "it unset");
    if (before[FACT_PYTORCH] && now[FACT_PYTORCH] && before[FACT_PYTORCH] != now[FACT_PYTORCH])
        notices_add(gate->notices, "other-pytorch", EFFECT_NONE,
                    "This run has PyTorch %s, and %s has %s. That alone can change counts.",
                    now[FACT_PYTORCH], gate->before.name, before[FACT_PYTORCH]);
    return fact == FACT_PYTORCH;
}

static void pass_on_doubts(Gate *gate)
{
    const GPtrArray *earlier = gate->before.analysis ? gate->before.analysis->notices : NULL;
    for (guint i = 0; earlier && i < earlier->len; i++) {
        const struct notice *notice = earlier->pdata[i];
        if (notice->effect != EFFECT_NONE)
            notices_add(gate->notices, notice->kind, EFFECT_INCONCLUSIVE, "In %s: %s",
                        gate->before.name, notice->message);
    }
}

static guint steps_needed(const Snapshot *snapshot)
{
    return steady_steps_for_a_gate(snapshot->facts[FACT_SOURCE] != NULL);
}

static gboolean can_be_judged(const Snapshot *snapshot)
{
    return snapshot->steady_steps >= steps_needed(snapshot) || snapshot_is_of_memory(snapshot);
}

static gboolean has_sites(const Snapshot *snapshot)
{
    return !snapshot_is_of_memory(snapshot) || snapshot->steady_steps >= LEVELS_FOR_A_TREND;
}

/* With nearly no rule to run, finding nothing says nothing. */
static void doubt_unjudged_memory(Gate *gate, const Config *config)
{
    if (snapshot_is_of_memory(gate->now.snapshot) && config->budgets->len == 0)
        notices_add(gate->notices, "nothing-to-judge", EFFECT_INCONCLUSIVE,
                    "To pass, a memory snapshot needs a baseline, or a config with a budget for "
                    "peak_bytes.");
}

static void compare(Gate *gate, const Config *config)
{
    struct allowance allowance = {0};
    pass_on_doubts(gate);
    gate->is_compared = runs_are_alike(gate) && can_be_judged(gate->before.snapshot) &&
                        can_be_judged(gate->now.snapshot);
    if (gate->is_compared) {
        if (has_sites(gate->before.snapshot) && has_sites(gate->now.snapshot))
            judge_sites(gate, &allowance);
        judge_figures(gate, config, &allowance);
    } else if (notices_worst(gate->notices) == EFFECT_NONE) {
        notices_add(gate->notices, "too-few-steps", EFFECT_INCONCLUSIVE,
                    "Nothing was compared: a baseline needs %u steady steps.",
                    steps_needed(gate->now.snapshot));
    }
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;
    if (a->outcome != b->outcome || a->subject != b->subject)
        return a->outcome != b->outcome ? (int)a->outcome - (int)b->outcome
                                        : (int)a->subject - (int)b->subject;
    /* Findings are in one array, the worst first. */
    if (a->subject != SUBJECT_SITE || !a->finding || !b->finding)
        return a->subject == SUBJECT_SITE ? !a->finding - !b->finding : 0;
    return (a->finding > b->finding) - (a->finding < b->finding);
}

static void decide(Gate *gate)
{
    enum effect worst = notices_worst(gate->notices);
    for (guint i = 0; i < gate->changes->len; i++) {
        struct change *change = &g_array_index(gate->changes, struct change, i);
        /* What seems to be gone may only not have been seen. */
        if (change->outcome == OUTCOME_IMPROVED && worst != EFFECT_NONE)
            change->outcome = OUTCOME_SHOWN;
        gate->outcomes[change->outcome]++;
    }
    g_array_sort(gate->changes, compare_changes);
    gate->verdict = gate->outcomes[OUTCOME_REGRESSED] > 0 ? VERDICT_FAIL
                    : worst != EFFECT_NONE                ? VERDICT_INCONCLUSIVE
                                                          : VERDICT_PASS;
}

Gate *gate_new(struct side before, struct side now, const Config *config)
{
    Gate *gate = g_new0(Gate, 1);
    gate->before = before;
    gate->now = now;
    gate->notices = now.analysis ? g_ptr_array_ref(now.analysis->notices) : notices_new();
    gate->changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    if (before.snapshot) {
        compare(gate, config);
    } else {
        judge_findings(gate);
        doubt_unjudged_memory(gate, config);
    }
    if (now.analysis && can_be_judged(now.snapshot))
        judge_budgets(gate, config);
    decide(gate);
    return gate;
}

void gate_free(Gate *gate)
{
    g_ptr_array_unref(gate->notices);
    g_array_unref(gate->changes);
    g_free(gate->update_command);
    g_free(gate);
}

gboolean change_shares_key(const struct change *change, const struct gate_site *site)
{
    const struct gate_site own = {change->place, change->rule, .operation = change->operation};
    return sites_share_key(site, &own);
}
