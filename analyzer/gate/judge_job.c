/* Whether the job itself has changed: its parameters, its input or its precision. */
#include "gate/judges.h"

static void add_difference(GString *text, const char *name, const char *before, const char *now)
{
    g_string_append_printf(text, "%s%s from %s to %s", text->len ? ", " : "", name, before, now);
}

void judge_job(Gate *gate)
{
    const Snapshot *before = gate->before.snapshot, *now = gate->now.snapshot;
    const char *was = before->facts[FACT_PRECISION], *is = now->facts[FACT_PRECISION];
    g_autoptr(GString) text = g_string_new(NULL);
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++) {
        if (count_table[count].policy != POLICY_JOB || !before->has[count] || !now->has[count])
            continue;
        for (guint rank = 0; rank < now->ranks->len; rank++) {
            struct spread old = snapshot_rank(before, rank)->value[count];
            struct spread new = snapshot_rank(now, rank)->value[count];
            if (spread_compare(old, new, (struct tolerance){0}) == 0)
                continue;
            add_difference(text, count_table[count].name, gate_spread_text(UNIT_CALLS, old),
                           gate_spread_text(UNIT_CALLS, new));
            break;
        }
    }
    if (was && is && was != is)
        add_difference(text, "precision", was, is);
    gate->has_job_changed = text->len > 0;
    if (gate->has_job_changed)
        notices_add(gate->notices, "job-changed", EFFECT_NONE,
                    "The job changed (%s), so launches, bytes and memory are only shown.",
                    text->str);
}
