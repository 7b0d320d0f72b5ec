/* The config's budgets, which hold with a baseline and without one. A budget only adds a way to
 * fail: an error that is within its budget is still an error. */
#include "base/text.h"
#include "gate/judges.h"

/* Adds up the rule's findings that are not accepted, and points the change at the worst. */
static void add_up_findings(struct change *change, const Analysis *analysis,
                            const struct rule *rule)
{
    for (guint i = 0; i < analysis->findings->len; i++) {
        const struct finding *finding = &g_array_index(analysis->findings, struct finding, i);
        if (finding->rule != rule || finding->accepted_by)
            continue;
        change->after_value += rule->count_varies ? MAX(finding->per_step, 1) : finding->per_step;
        if (!change->place.file)
            change->place = place_at(finding->origin->location, finding->origin);
    }
}

/* Points the change at the line of the category that has the most of the count. */
static void find_in_category(struct change *change, const Digest *digest, enum counter count,
                             guint category)
{
    double most = 0;
    for (guint i = 0; i < digest->lines->len; i++) {
        const struct line_counts *each = &g_array_index(digest->lines, struct line_counts, i);
        const struct origin *origin = each->place.origin;
        if (origin && origin->category == category && each->value[count] > most) {
            most = each->value[count];
            change->place = each->place;
        }
    }
}

/* Points the change at the rule's costliest finding, if it has one. */
static void find_host_line(struct change *change, const Analysis *analysis, const char *rule)
{
    const struct finding *costliest = NULL;
    for (guint i = 0; i < analysis->findings->len; i++) {
        const struct finding *finding = &g_array_index(analysis->findings, struct finding, i);
        if (g_str_equal(finding->rule->name, rule) &&
            (!costliest || finding->host.ns > costliest->host.ns))
            costliest = finding;
    }
    if (!costliest)
        return;
    change->place = place_at(costliest->origin->location, costliest->origin);
    change->fix = costliest->fix;
}

/* Sets the change's name, value and place. FALSE if the run does not have the figure. */
static gboolean measure_budget(struct change *change, const struct side *run,
                               const struct budget *budget)
{
    const char *name = count_table[budget->count].name;
    if (budget->rule) {
        change->name = budget->rule->name;
        add_up_findings(change, run->analysis, budget->rule);
        return sources_ran_rule(&run->analysis->sources, budget->rule);
    }
    if (budget->function) {
        const struct counted_calls *calls =
            counted_calls_named(run->digest->calls, budget->function);
        change->name = text_intern("calls of %s", calls ? calls->name : budget->function);
        if (calls) {
            change->after_value =
                budget->is_per_backward ? (double)calls->per_backward : calls->per_step;
            change_find_function(change, run->digest, calls->name);
        }
        /* A function that was never called may be misspelt or renamed, so it passes only a budget
         * of 0. */
        return calls && (calls->total > 0 || budget->limit == 0);
    }
    if (budget->category) {
        guint category = 0;
        while (!g_str_equal(category_name(run->analysis->categories, category), budget->category))
            category++;
        change->name = text_intern("%s in %s", name, budget->category);
        find_in_category(change, run->digest, budget->count, category);
        const struct counters *part = &run->analysis->counts.categories[category];
        change->after_value = (double)part->value[count_source(budget->count)] /
                              (count_table[budget->count].unit == UNIT_MILLISECONDS ? 1e6 : 1);
        return run->digest->has[budget->count];
    }
    change->name = name;
    change->after_value = run->digest->worst.value[budget->count].usual;
    change_find_contributors(change, NULL, run->digest, budget->count);
    if (count_table[budget->count].host_rule)
        find_host_line(change, run->analysis, count_table[budget->count].host_rule);
    return run->digest->has[budget->count];
}

static void judge_budget(Gate *gate, const struct budget *budget)
{
    const struct statement *statement = &budget->statement;
    struct change change = {.subject = SUBJECT_BUDGET,
                            .outcome = OUTCOME_REGRESSED,
                            .rule = "budget",
                            .before_value = budget->limit,
                            .statement = statement};
    if (!measure_budget(&change, &gate->now, budget)) {
        notices_add(gate->notices, NOTICE_BUDGET_NOT_RECORDED, statement->file, statement->line,
                    change.name,
                    budget->function ? " Check the name, and record with --count " : "",
                    budget->function ? budget->function : "");
        return;
    }
    if (change.after_value <= budget->limit)
        return;
    enum unit unit = count_table[budget->count].unit;
    const char *period = count_table[budget->count].is_of_run ? "" : " per step";
    change.before = spread_text(unit, spread_exact(budget->limit));
    change.after = spread_text(unit, spread_exact(change.after_value));
    change.summary =
        text_intern("%s: %s%s, over the budget of %s (%s:%u%s%s).", change.name, change.after,
                    budget->is_per_backward ? " per backward" : period, change.before,
                    statement->file, statement->line, statement->reason ? ", because " : "",
                    statement->reason ? statement->reason : "");
    g_array_append_val(gate->changes, change);
}

void judge_budgets(Gate *gate, const Config *config)
{
    for (guint i = 0; i < config->budgets->len; i++)
        judge_budget(gate, &g_array_index(config->budgets, struct budget, i));
}
