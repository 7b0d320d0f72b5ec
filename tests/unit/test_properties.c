/* What must hold for any input. The inputs are seeded mutations of the committed ones. */
#include <string.h>

#include "fuzz/pipeline.h"
#include "fuzz/records.h"
#include "gate/baseline.h"
#include "output/output.h"
#include "suites.h"

static GByteArray *mutant(const struct target *target, const GPtrArray *seeds, GRand *random)
{
    GByteArray *input = g_bytes_unref_to_array(g_bytes_ref(seeds->pdata[pick(random, seeds->len)]));
    for (guint changes = 1 + pick(random, 3); changes > 0; changes--)
        (pick(random, 8) ? target->mutate : mutate_bytes)(input, random);
    return input;
}

START_TEST(each_target_reads_its_seeds_and_survives_their_mutations)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    for (const struct target *const *each = targets; *each; each++) {
        const struct target *target = *each;
        g_autoptr(GPtrArray) seeds = target_seeds(target);
        g_autoptr(GRand) random = g_rand_new_with_seed(1);
        guint read = 0;
        for (guint i = 0; i < seeds->len; i++)
            ck_assert_msg(target->run(g_bytes_get_data(seeds->pdata[i], NULL),
                                      g_bytes_get_size(seeds->pdata[i])),
                          "%s refuses its seed %u", target->name, i);
        for (guint round = 0; round < target->rounds; round++) {
            g_autoptr(GByteArray) input = mutant(target, seeds, random);
            read += target->run((const char *)input->data, input->len);
        }
        ck_assert_msg(read > target->rounds / 10, "%s read only %u", target->name, read);
        scratch_remove();
    }
}

static Analysis *analyse_bytes(const void *bytes, gsize size)
{
    job_write(bytes, size);
    return pipeline_analyse(scratch_folder(), newest_fixture()->config);
}

START_TEST(a_longer_prefix_counts_no_less_and_only_the_whole_is_complete)
{
    const gsize parts = 12;
    g_autoptr(GPtrArray) paths = trace_list(newest_fixture()->folder, NULL);
    g_autoptr(GBytes) file = committed_file(paths->pdata[0]);
    struct counters before = {0};
    for (gsize part = 1; part <= parts; part++) {
        g_autoptr(Analysis) analysis =
            analyse_bytes(g_bytes_get_data(file, NULL), g_bytes_get_size(file) * part / parts);
        ck_assert_ptr_nonnull(analysis);
        ck_assert_int_eq(notices_have_name_of(analysis->notices, NOTICE_TRUNCATED_TRACE) ||
                             notices_have_name_of(analysis->notices, NOTICE_UNFINISHED_TRACE),
                         part < parts);
        for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
            ck_assert_uint_ge(analysis->counts.totals.value[counter], before.value[counter]);
        before = analysis->counts.totals;
    }
    ck_assert_uint_gt(before.value[COUNTER_SYNCS], 0);
    scratch_remove();
}

static char *report_of(const GArray *pieces)
{
    g_autoptr(GByteArray) job = pieces_join(pieces);
    g_autoptr(Analysis) analysis = analyse_bytes(job->data, job->len);
    g_autoptr(Digest) digest = digest_of(analysis);
    g_autoptr(Gate) gate = gate_new((struct side){0}, (struct side){"now", analysis, digest},
                                    newest_fixture()->config);
    GString *out = g_string_new(NULL);
    output_json(out, gate, &(struct output_options){0});
    return g_string_free(out, FALSE);
}

START_TEST(unknown_records_kinds_and_fields_change_nothing)
{
    g_autoptr(GBytes) job = job_input(newest_fixture()->folder);
    g_autoptr(GArray) pieces = pieces_of(g_bytes_get_data(job, NULL), g_bytes_get_size(job));
    g_autoptr(GArray) extended = g_array_new(FALSE, FALSE, sizeof(struct piece));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (guint i = 0; i < pieces->len; i++) {
        struct piece piece = g_array_index(pieces, struct piece, i);
        struct piece unknown = {(guint8)(128 + pick(random, 128)), 9, "anything", 2, "x"};
        if (pick(random, 2)) {
            unknown = (struct piece){RECORD_EVENT, sizeof(struct event_record), .strings = ""};
            unknown.fields[offsetof(struct event_record, kind) + 1] = 1;
        }
        if (piece.type > RECORD_PROCESS && pick(random, 4) == 0) {
            g_array_append_val(extended, unknown);
            piece.fixed_size = G_MAXUINT8;
            piece.fields[G_MAXUINT8 - 1] = 1;
        }
        g_array_append_val(extended, piece);
    }
    g_autofree char *plain = report_of(pieces), *with_additions = report_of(extended);
    ck_assert_uint_gt(extended->len, pieces->len);
    ck_assert(strcmp(plain, with_additions) == 0);
    scratch_remove();
}

START_TEST(a_baseline_survives_a_round_trip_and_passes_what_it_was_made_from)
{
    g_autoptr(GPtrArray) seeds = target_seeds(&baseline_target);
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(Config) defaults = config_load(NULL, NULL, NULL);
    guint trips = 0;
    for (int round = 0; round < 100; round++) {
        g_autoptr(GByteArray) input = mutant(&baseline_target, seeds, random);
        g_autoptr(Digest) first =
            baseline_read(scratch_write("input", (const char *)input->data, input->len), NULL);
        if (!first)
            continue;
        g_autoptr(Digest) second = pipeline_round_trip(first);
        ck_assert_ptr_nonnull(second);
        g_autoptr(Digest) third = pipeline_round_trip(second);
        g_autoptr(GString) text = baseline_text(second), again = baseline_text(third);
        ck_assert_str_eq(text->str, again->str);
        g_autoptr(Gate) gate =
            gate_new((struct side){"a", NULL, second}, (struct side){"b", NULL, first}, defaults);
        ck_assert_msg(gate->outcomes[OUTCOME_REGRESSED] == 0, "%s", text->str);
        trips++;
    }
    ck_assert_uint_gt(trips, 20);
    scratch_remove();
}

SUITE(properties, each_target_reads_its_seeds_and_survives_their_mutations,
      a_longer_prefix_counts_no_less_and_only_the_whole_is_complete,
      unknown_records_kinds_and_fields_change_nothing,
      a_baseline_survives_a_round_trip_and_passes_what_it_was_made_from)
