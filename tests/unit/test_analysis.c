/* The arithmetic of steps and findings, on traces whose every event is chosen. */
#include "output/output.h"
#include "rules/rules.h"
#include "suites.h"
#include "trace_builder.h"

enum {
    COPY_LINE = 10,
    UPDATE_LINE = 20,
    MILLISECOND = 1000000,
};

/* One character for each step: how many blocking uploads it makes. */
static void build_pattern(const char *pattern)
{
    build_begin();
    for (; *pattern; pattern++) {
        for (char copy = '0'; copy < *pattern; copy++)
            build_copy(EVENT_COPY_H2D, COPY_LINE, MILLISECOND);
        build_update(1, UPDATE_LINE);
    }
    build_end();
}

static Analysis *analyse_pattern(const char *pattern)
{
    build_pattern(pattern);
    return build_analyse();
}

static const struct finding *only_finding(const Analysis *analysis)
{
    ck_assert_uint_eq(analysis->findings->len, 1);
    return &g_array_index(analysis->findings, struct finding, 0);
}

START_TEST(per_step_is_the_median)
{
    g_autoptr(Analysis) analysis = analyse_pattern("992222292222");
    ck_assert_double_eq(only_finding(analysis)->per_step, 2);
    ck_assert_uint_eq(analysis->counts.per_step.value[COUNTER_SYNCS], 2);
    ck_assert_uint_eq(analysis->counts.totals.value[COUNTER_SYNCS], 45);
    ck_assert_int_eq(build_verdict(analysis), VERDICT_FAIL);
}

START_TEST(a_rare_site_is_a_note_with_its_mean)
{
    g_autoptr(Analysis) analysis = analyse_pattern("0100000000010000000001");
    ck_assert_int_eq(only_finding(analysis)->severity, SEVERITY_NOTE);
    ck_assert_double_eq(only_finding(analysis)->per_step, 0.1);
    ck_assert_int_eq(build_verdict(analysis), VERDICT_PASS);
}

START_TEST(every_other_step_is_an_error_whatever_the_length)
{
    const char *patterns[] = {"01010101010101", "010101010101010"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        g_autoptr(Analysis) analysis = analyse_pattern(patterns[i]);
        ck_assert_int_eq(only_finding(analysis)->severity, SEVERITY_ERROR);
        ck_assert_double_eq(only_finding(analysis)->per_step, 1);
    }
}

START_TEST(a_site_that_stops_for_good_extends_warm_up)
{
    g_autoptr(Analysis) analysis = analyse_pattern("11111000000000000000");
    ck_assert_uint_eq(analysis->findings->len, 0);
    ck_assert_uint_eq(analysis->warm_up_steps, 5);
    ck_assert_int_eq(build_verdict(analysis), VERDICT_PASS);
}

START_TEST(a_site_that_only_misses_the_last_steps_has_not_stopped)
{
    g_autoptr(Analysis) analysis = analyse_pattern("11111111111111111000");
    ck_assert_int_eq(only_finding(analysis)->severity, SEVERITY_ERROR);
    ck_assert_uint_eq(analysis->warm_up_steps, 2);
}

START_TEST(a_gate_needs_ten_steady_steps)
{
    g_autoptr(Analysis) nine = analyse_pattern("10000000000");
    g_autoptr(Analysis) ten = analyse_pattern("100000000000");
    ck_assert_int_eq(build_verdict(nine), VERDICT_INCONCLUSIVE);
    ck_assert(nine->is_complete);
    ck_assert_int_eq(build_verdict(ten), VERDICT_PASS);
}

START_TEST(two_updates_may_differ_in_their_passes)
{
    build_begin();
    for (int i = 0; i < 8; i++) {
        build_update(2, UPDATE_LINE);
        build_update(i == 5 ? 2 : 1, UPDATE_LINE + 1);
    }
    build_end();
    g_autoptr(Analysis) analysis = build_analyse();
    ck_assert_uint_eq(analysis->steps, 16);
    ck_assert_uint_eq(analysis->merged_steps, 1);
}

START_TEST(a_site_that_stops_late_is_a_note)
{
    g_autoptr(Analysis) analysis = analyse_pattern("11111111111111000000");
    ck_assert_int_eq(only_finding(analysis)->severity, SEVERITY_NOTE);
    ck_assert_uint_eq(only_finding(analysis)->stops_after_step, 14);
}

START_TEST(a_ramp_of_accumulation_is_no_skipped_update)
{
    build_begin();
    for (int i = 0; i < 20; i++)
        build_update(i < 12 ? 1 : 2, UPDATE_LINE);
    build_end();
    g_autoptr(Analysis) analysis = build_analyse();
    ck_assert_uint_eq(analysis->merged_steps, 0);
}

START_TEST(nor_is_an_extra_pass_from_another_line)
{
    build_begin();
    for (int i = 0; i < 20; i++) {
        if (i % 4 == 3)
            build_event((struct event_record){build_stack("penalty", 1, NULL),
                                              .kind = EVENT_BACKWARD_BEGIN});
        build_update(1, UPDATE_LINE);
    }
    build_end();
    g_autoptr(Analysis) analysis = build_analyse();
    ck_assert_uint_eq(analysis->merged_steps, 0);
}

START_TEST(a_site_in_a_merged_step_alone_is_a_note)
{
    build_begin();
    for (int i = 0; i < 20; i++) {
        if (i == 9)
            build_copy(EVENT_COPY_H2D, COPY_LINE, 0);
        build_update(i == 9 ? 2 : 1, UPDATE_LINE);
    }
    build_end();
    g_autoptr(Analysis) analysis = build_analyse();
    ck_assert_uint_eq(analysis->merged_steps, 1);
    ck_assert_int_eq(only_finding(analysis)->severity, SEVERITY_NOTE);
}

START_TEST(a_bug_in_every_generator_update_is_an_error_but_logging_is_not)
{
    build_begin();
    for (int i = 0; i < 60; i++) {
        gboolean generator = i % 6 == 5;
        if (generator)
            build_copy(EVENT_COPY_H2D, COPY_LINE, 0);
        if (i % 30 == 5)
            build_copy(EVENT_COPY_H2D, COPY_LINE + 1, 0);
        build_update(1, UPDATE_LINE + generator);
    }
    build_end();
    g_autoptr(Analysis) analysis = build_analyse();
    ck_assert_uint_eq(analysis->severities[SEVERITY_ERROR], 1);
    ck_assert_uint_eq(analysis->severities[SEVERITY_NOTE], 1);
}

START_TEST(ranks_fold_into_the_worst)
{
    build_pattern("111111111111");
    build_pattern("3333333333333");
    g_autoptr(Analysis) analysis = build_analyse();
    ck_assert_uint_eq(analysis->ranks, 2);
    ck_assert_uint_eq(analysis->steps, 12);
    ck_assert_uint_eq(only_finding(analysis)->ranks, 2);
    ck_assert_double_eq(only_finding(analysis)->per_step, 3);
    ck_assert_uint_eq(analysis->counts.totals.value[COUNTER_SYNCS], 12 + 39);
}

START_TEST(on_a_gpu_blocked_time_is_shown_and_ranks_findings)
{
    build_begin();
    for (int i = 0; i < 12; i++) {
        build_copy(EVENT_COPY_H2D, 1, 1000);
        build_copy(EVENT_COPY_H2D, 1, 1000);
        build_copy(EVENT_COPY_H2D, 2, 3100000);
        build_update(1, UPDATE_LINE);
    }
    build_end();
    g_autoptr(Analysis) analysis = build_analyse();
    g_autoptr(GString) text = build_output(output_text, analysis, (struct output_options){0});
    ck_assert_uint_eq(g_array_index(analysis->findings, struct finding, 0).origin->location->line,
                      2);
    ck_assert(
        strstr(text->str, "1 per step, 4 B each, blocked 3.1 ms per step\n  train.py:2 in main"));
}

START_TEST(every_rule_is_whole)
{
    for (const struct rule *const *each = all_rules; *each; each++) {
        const struct rule *rule = *each;
        ck_assert(rule->title && rule->message && rule->fix && rule_named(rule->name) == rule);
        ck_assert(rule->select || rule->select_in_context || rule->examine ||
                  rule->across_ranks.finish);
        ck_assert(!rule->finds_waits || rule->select);
        ck_assert(!rule->left_by_fix_of || rule_named(rule->left_by_fix_of));
    }
}

SUITE(analysis, every_rule_is_whole, a_site_that_stops_late_is_a_note,
      a_ramp_of_accumulation_is_no_skipped_update, nor_is_an_extra_pass_from_another_line,
      a_site_in_a_merged_step_alone_is_a_note,
      a_bug_in_every_generator_update_is_an_error_but_logging_is_not, per_step_is_the_median,
      a_rare_site_is_a_note_with_its_mean, every_other_step_is_an_error_whatever_the_length,
      a_site_that_stops_for_good_extends_warm_up,
      a_site_that_only_misses_the_last_steps_has_not_stopped, a_gate_needs_ten_steady_steps,
      two_updates_may_differ_in_their_passes, ranks_fold_into_the_worst,
      on_a_gpu_blocked_time_is_shown_and_ranks_findings)
