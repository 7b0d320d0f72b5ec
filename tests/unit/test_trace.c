#include "output/output.h"
#include "suites.h"
#include "trace_builder.h"
#include "write/trace_queue.h"

struct file {
    const char *directory;
    char *path;
    char *bytes;
    gsize size;
};

static struct file finish(const char *directory)
{
    build_end();
    g_autoptr(GPtrArray) paths = trace_list(directory, NULL);
    struct file file = {directory, g_strdup(paths->pdata[0]), NULL, 0};
    ck_assert(g_file_get_contents(file.path, &file.bytes, &file.size, NULL));
    return file;
}

#define APPEND(type, name, ...) \
    ck_assert(trace_queue_append(type, &(struct name){__VA_ARGS__}, sizeof(struct name), NULL))

/* One of each record that refers to a hook, a group, a counted function or a pool. */
static void add_traced_pass(guint32 number)
{
    guint32 function = build_stack("scan", 3, NULL);
    build_event((struct event_record){.kind = EVENT_BACKWARD_BEGIN});
    build_event((struct event_record){function, .kind = EVENT_TENSOR_ALLOC, .hook = 1, .amount = 9,
                                      .address = number, .live_bytes = number});
    APPEND(RECORD_GROUP, group_record, number, number - 1, number % 2 * 2, 0, BACKEND_NCCL);
    build_event((struct event_record){function, .kind = EVENT_COLLECTIVE, .amount = 8,
                                      .collective = {number, (guint8)(3 * number - 2), 7}});
    APPEND(RECORD_HOOK_TALLY, hook_tally_record, 1, 16, .traced = 16);
    APPEND(RECORD_HOOK_CALL, hook_call_record, 1, .function = function, .calls = 16);
    APPEND(RECORD_HOOK_CALL, hook_call_record, 1, 2 * number - 1, function, function, .calls = 256);
    APPEND(RECORD_HOOK_SCAN, hook_scan_record, 2 * number, SCAN_PARAMETERS, 4, 16, 256, 240,
           .distinct = 16);
    APPEND(RECORD_COUNTED_TALLY, counted_tally_record, 1, .calls = 16);
    build_event((struct event_record){.kind = EVENT_BACKWARD_END});
    APPEND(RECORD_STRETCH, stretch_record, .round = number, .passes = 1);
    APPEND(RECORD_WALK, walk_record, function, function, SCAN_MODULES, 0, 16, 16, 16, 16,
           .items = 256);
    APPEND(RECORD_MEMORY, memory_record, .live_bytes = number, .peak_bytes = number);
}

static struct file small_trace(void)
{
    const char *directory = build_begin();
    APPEND(RECORD_HOOK, hook_record, build_stack("hook", 1, NULL), HOOK_TENSOR);
    ck_assert(trace_queue_append(RECORD_COUNTED, NULL, 0, (const char *[]){"scan", NULL}));
    for (int step = 0; step < 4; step++) {
        build_event((struct event_record){build_stack("f", 1, "cudaMemcpyAsync"),
                                          .kind = EVENT_COPY_H2D, .flags = EVENT_ASYNC,
                                          .amount = TRACE_LARGE_COPY, .sample_hash = 1});
        build_event((struct event_record){build_stack("f", 1, "cudaStreamSynchronize"),
                                          .kind = EVENT_SYNC_STREAM, .flags = EVENT_AWAITS_COPY});
        add_traced_pass((guint32)step + 1);
        build_update(0, 2);
    }
    return finish(directory);
}

static void rewrite(const struct file *file, const char *bytes, gsize size)
{
    ck_assert(g_file_set_contents_full(file->path, bytes, (gssize)size, 0, 0600, NULL));
}

static void discard(struct file *file)
{
    g_free(file->path);
    g_free(file->bytes);
    build_remove();
}

START_TEST(every_prefix_keeps_its_whole_records_and_none_looks_finished)
{
    struct file file = small_trace();
    guint events = 0;
    for (gsize size = 0; size <= file.size; size++) {
        g_autoptr(GError) error = NULL;
        ck_assert(g_file_set_contents(file.path, file.bytes, (gssize)size, NULL));
        g_autoptr(Trace) trace = trace_load(file.path, &error);
        if (!trace) {
            ck_assert_uint_eq(events, 0);
            ck_assert(strstr(error->message, size ? "truncated" : "empty"));
            continue;
        }
        ck_assert_int_eq(trace->ending == TRACE_FINISHED, size == file.size);
        ck_assert_uint_ge(trace->events->len, events);
        events = trace->events->len;
    }
    ck_assert_uint_eq(events, 28);
    discard(&file);
}

START_TEST(later_additions_to_the_format_are_skipped)
{
    const char *directory = build_begin();
    struct {
        struct event_record known;
        guint64 newer;
    } longer = {{.kind = EVENT_LAUNCH, .amount = 7}, 9};
    trace_queue_append((enum record_type)200, "abc", 3, (const char *[]){"x", NULL});
    trace_queue_append(RECORD_EVENT, &longer, sizeof longer, NULL);
    build_event((struct event_record){.kind = 999});
    struct file file = finish(directory);
    g_autoptr(Trace) trace = trace_load(file.path, NULL);
    ck_assert_int_eq(trace->ending, TRACE_FINISHED);
    ck_assert_uint_eq(trace->events->len, 1);
    ck_assert_uint_eq(g_array_index(trace->events, struct trace_event, 0).record.amount, 7);
    discard(&file);
}

START_TEST(a_stack_past_the_depth_limit_is_damage)
{
    const char *directory = build_begin();
    build_stack("f", 1, NULL);
    for (guint32 caller = 1; caller <= TRACE_MAX_DEPTH; caller++)
        trace_queue_append(RECORD_STACK, &(struct stack_record){1, caller},
                           sizeof(struct stack_record), NULL);
    struct file file = finish(directory);
    g_autoptr(Trace) trace = trace_load(file.path, NULL);
    ck_assert_int_eq(trace->ending, TRACE_DAMAGED);
    ck_assert_uint_eq(trace->stacks->len, 1 + TRACE_MAX_DEPTH);
    ck_assert_str_eq(trace->passed_limit.what, "frames in a stack");
    discard(&file);
}

START_TEST(reading_stops_at_the_first_record_past_a_limit)
{
    const struct {
        enum record_type type;
        struct trace_limit limit;
    } cases[] = {{RECORD_HOOK, {1024, "hooks"}},
                 {RECORD_GAP, {256, "gaps"}},
                 {RECORD_COUNTED, {16, "counted functions"}}};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
        const char *directory = build_begin();
        guint32 first_field = build_stack("f", 1, NULL), too_many = i % 2;
        for (guint count = 0; count < cases[i / 2].limit.most + too_many; count++)
            trace_queue_append(cases[i / 2].type, &first_field, sizeof first_field, NULL);
        struct file file = finish(directory);
        g_autoptr(Trace) trace = trace_load(file.path, NULL);
        ck_assert_int_eq(trace->ending, too_many ? TRACE_DAMAGED : TRACE_FINISHED);
        ck_assert_pstr_eq(trace->passed_limit.what, too_many ? cases[i / 2].limit.what : NULL);
        discard(&file);
    }
}

START_TEST(random_damage_gives_a_report_or_a_message)
{
    struct file file = small_trace();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    guint reports = 0;
    for (int round = 0; round < 1500; round++) {
        g_autofree char *bytes = g_memdup2(file.bytes, file.size);
        g_autoptr(GError) error = NULL;
        for (int hits = g_rand_int_range(random, 1, 6); hits > 0; hits--)
            bytes[g_rand_int_range(random, 0, (int)file.size)] =
                (char)g_rand_int_range(random, 0, round % 2 ? 256 : EVENT_KIND_COUNT);
        rewrite(&file, bytes, file.size);
        g_autoptr(Analysis) analysis = analyse(file.directory, NULL, &error);
        ck_assert((analysis == NULL) != (error == NULL));
        if (!analysis)
            continue;
        g_autoptr(GString) out =
            build_output(output_text, analysis, (struct output_options){FALSE, TRUE, TRUE, TRUE});
        g_autoptr(GString) json = build_output(output_json, analysis, (struct output_options){0});
        g_string_append(out, json->str);
        ck_assert(g_utf8_validate(out->str, -1, NULL) && !strchr(out->str, '\033'));
        reports++;
    }
    ck_assert_uint_gt(reports, 1000);
    discard(&file);
}

START_TEST(a_trace_from_before_hooks_were_recorded_claims_no_zeros)
{
    build_begin();
    for (int step = 0; step < 12; step++)
        build_update(1, 2);
    build_end();
    g_autoptr(Analysis) analysis = build_analyse();
    g_autoptr(GString) out = build_output(output_json, analysis, (struct output_options){0});
    ck_assert_int_eq(build_verdict(analysis), VERDICT_PASS);
    ck_assert(strstr(out->str, "\"hooks\": null") && strstr(out->str, "\"memory\": null"));
    ck_assert(!strstr(out->str, "\"host_allocs\": 0") && !strstr(out->str, "\"collectives\": 0"));
}

SUITE(trace, a_trace_from_before_hooks_were_recorded_claims_no_zeros,
      every_prefix_keeps_its_whole_records_and_none_looks_finished,
      later_additions_to_the_format_are_skipped, a_stack_past_the_depth_limit_is_damage,
      reading_stops_at_the_first_record_past_a_limit, random_damage_gives_a_report_or_a_message)
