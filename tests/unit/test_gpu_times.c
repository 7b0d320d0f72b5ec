/* Busy and idle time, and where its categories come from. */
#include <string.h>

#include "output/export/export.h"
#include "suites.h"
#include "symbols/demangle.h"
#include "trace_builder.h"
#include "write/trace_queue.h"

static void build_work(guint64 start_ns, guint64 end_ns, struct gpu_work_record work)
{
    work.start_ns = start_ns;
    work.duration_ns = end_ns - start_ns;
    work.queued_ns = work.queued_ns ? work.queued_ns : start_ns;
    build_gpu_work(work);
}

static Analysis *analyse_window(guint64 begin_ns, guint64 end_ns)
{
    build_gpu_window((struct gpu_window_record){begin_ns, end_ns, 0, 0});
    build_end();
    return build_analyse();
}

START_TEST(busy_time_is_a_union_for_each_device_with_communication_apart)
{
    build_begin();
    build_gpu_name("_Z40ncclDevKernel_AllReduce_Sum_f32_RING_LL");
    build_work(900, 950, (struct gpu_work_record){.flags = GPU_WORK_UNSEEN});
    build_work(150, 300, (struct gpu_work_record){.stream = 2});
    build_work(100, 200, (struct gpu_work_record){.stream = 1});
    build_work(250, 500, (struct gpu_work_record){.name = 1});
    build_work(400, 450, (struct gpu_work_record){.kind = GPU_MEMSET});
    build_work(100, 900, (struct gpu_work_record){.device = 3});
    build_work(5000, 6000, (struct gpu_work_record){0});
    g_autoptr(Analysis) analysis = analyse_window(0, 1000);
    const struct gpu_times *times = &analysis->gpu_times;
    const struct gpu_figures *busiest = gpu_figures_at(times, 0), *other = gpu_figures_at(times, 1);
    ck_assert(times->steps == 0 && busiest->device == 3 && busiest->idle_ns == 100);
    ck_assert(other->busy_ns == 450 && other->idle_ns == 450);
    ck_assert(other->communication_ns == 150 && other->category_busy_ns[CATEGORY_NET] == 150);
    ck_assert(other->work == 5 && other->unseen_work == 1);
    ck_assert_uint_eq(analysis->counts.totals.value[COUNTER_LAUNCHES], 0);
    const struct gpu_window_row *row = &g_array_index(times->window_rows, struct gpu_window_row, 1);
    ck_assert(row->first_ns == 100 && row->last_ns == 950 && row->busy_ns == 450);
}

START_TEST(a_gpu_that_is_behind_is_not_idle_before_its_first_recorded_work)
{
    build_begin();
    for (guint64 step = 1; step <= 5; step++)
        build_step_end(1000 * step);
    build_work(3700, 4700, (struct gpu_work_record){.queued_ns = 3010});
    g_autoptr(Analysis) analysis = analyse_window(3000, 4000);
    const struct gpu_figures *figures = gpu_figures_at(&analysis->gpu_times, 0);
    ck_assert(analysis->gpu_times.steps == 1 && figures->busy_ns == 1000 && figures->idle_ns == 0);
}

START_TEST(work_from_before_a_profile_is_no_part_of_its_first_step)
{
    build_begin();
    for (guint64 step = 0; step < 3; step++) {
        build_work(1000 * step + 700, 1000 * step + 1600,
                   (struct gpu_work_record){.queued_ns = 1000 * step + 1});
        build_step_end(1000 * step + 1000);
    }
    build_gpu_work((struct gpu_work_record){.start_ns = 0, .duration_ns = 600});
    g_autoptr(Analysis) analysis = analyse_window(0, 1000);
    const struct gpu_figures *figures = gpu_figures_at(&analysis->gpu_times, 0);
    ck_assert(figures->busy_ns == 900 && figures->idle_ns == 100);
}

START_TEST(a_gpu_that_idles_with_work_queued_is_not_waiting_for_the_host)
{
    const struct gpu_work_record kernel = {.queued_ns = 2, .flags = GPU_WORK_GRAPH};
    const struct gpu_work_record upload = {
        .queued_ns = 2, .kind = GPU_COPY_H2D, .flags = GPU_WORK_PAGEABLE};
    for (guint is_staged = 0; is_staged < 2; is_staged++) {
        build_begin();
        build_work(0, 100000, (struct gpu_work_record){0});
        build_work(900000, 1000000, is_staged ? upload : kernel);
        build_event((struct event_record){build_stack("main", 1, "cudaDeviceSynchronize"), 1,
                                          EVENT_SYNC_DEVICE, .time_ns = 3, .duration_ns = 999997});
        g_autoptr(Analysis) analysis = analyse_window(0, 1000000);
        struct price price = g_array_index(analysis->findings, struct finding, 0).price;
        ck_assert_double_eq(price.idle_ns, is_staged ? 800000 : 0);
        ck_assert_double_eq(gpu_figures_at(&analysis->gpu_times, 0)->held_up_ns,
                            800000 - price.idle_ns);
        const struct gpu_figures *figures = gpu_figures_at(&analysis->gpu_times, 0);
        ck_assert_double_eq(figures->starved_ns, price.idle_ns);
        ck_assert_double_eq(figures->category_starved_ns[CATEGORY_UNKNOWN], price.idle_ns);
        ck_assert_double_eq(figures->at_graphs_ns, figures->held_up_ns);
    }
}

enum {
    US = 1000,
    STEP_NS = 1000 * US,
};

/* Steps 4 to 7 are watched, and each launches 10 kernels of `kernel_ns`, which start `delay_ns`
 * after their calls. One of them is `odd_ns` later still. */
static Analysis *analyse_launches(guint64 kernel_ns, gint64 delay_ns, gint64 odd_ns)
{
    build_begin();
    for (guint64 step = 0; step < 8; step++) {
        for (guint64 i = 0; step >= 2 && i < 10; i++) {
            guint64 queued_ns = step * STEP_NS + i * STEP_NS / 10 + 1;
            guint64 start_ns = queued_ns + (guint64)(delay_ns + (step == 4 && i == 5 ? odd_ns : 0));
            build_work(start_ns, start_ns + kernel_ns,
                       (struct gpu_work_record){.queued_ns = queued_ns});
        }
        build_step_end((step + 1) * STEP_NS);
    }
    return analyse_window(3UL * STEP_NS, 7UL * STEP_NS);
}

START_TEST(a_clock_that_is_early_or_late_is_corrected)
{
    for (gint64 error_ns = -500L * US; error_ns <= 500L * US; error_ns += 100L * US) {
        g_autoptr(Analysis) analysis = analyse_launches(30UL * US, 8L * US + error_ns, 0);
        ck_assert_int_eq(analysis->gpu_times.clock_shift_ns, -error_ns);
        ck_assert_double_eq(gpu_figures_at(&analysis->gpu_times, 0)->starved_ns, 700 * US);
        ck_assert(notices_have_name_of(analysis->notices, NOTICE_GPU_CLOCK_SHIFTED) ==
                  (error_ns != 0));
    }
}

START_TEST(a_full_queue_is_not_taken_for_a_late_clock)
{
    g_autoptr(Analysis) analysis = analyse_launches(99UL * US, 500L * US, 0);
    ck_assert(!analysis->gpu_times.clock_shift_ns &&
              !notices_have_name_of(analysis->notices, NOTICE_GPU_CLOCK_SHIFTED));
}

START_TEST(work_with_impossible_times_costs_only_its_step)
{
    const gint64 errors_ns[] = {100000000000000, 2000000000, -2000000};
    for (guint i = 0; i < G_N_ELEMENTS(errors_ns); i++) {
        g_autoptr(Analysis) analysis = analyse_launches(30UL * US, 8L * US, errors_ns[i]);
        const struct gpu_times *times = &analysis->gpu_times;
        ck_assert(times->steps == 3 && times->is_whole && times->clock_shift_ns == 0);
        ck_assert_double_eq(gpu_figures_at(times, 0)->starved_ns, 700 * US);
        ck_assert(notices_have_name_of(analysis->notices, NOTICE_GPU_CLOCK_SHIFTED) &&
                  notices_have_name_of(analysis->notices, NOTICE_LOST_GPU_RECORDS));
    }
}

START_TEST(with_no_steps_the_time_before_the_first_work_is_not_idle)
{
    build_begin();
    build_work(30000, 30100, (struct gpu_work_record){0});
    build_work(30900, 31000, (struct gpu_work_record){0});
    g_autoptr(Analysis) analysis = analyse_window(0, 31000);
    ck_assert_double_eq(gpu_figures_at(&analysis->gpu_times, 0)->idle_ns, 800);
}

START_TEST(warm_up_and_steps_that_lost_records_or_were_half_watched_are_left_out)
{
    build_begin();
    for (guint64 step = 0; step < 8; step++) {
        build_work(1000 * step, 1100 * step + 100, (struct gpu_work_record){0});
        build_step_end(1000 * step + 1000);
    }
    build_gpu_window((struct gpu_window_record){6000, 8000, .unfinished = 1});
    g_autoptr(Analysis) analysis = analyse_window(0, 4500);
    ck_assert(analysis->gpu_times.steps == 2 && analysis->gpu_times.is_whole);
    ck_assert_double_eq(gpu_figures_at(&analysis->gpu_times, 0)->busy_ns, 350);
    ck_assert(notices_have_name_of(analysis->notices, NOTICE_LOST_GPU_RECORDS));
}

START_TEST(a_window_that_lost_all_its_records_gets_the_notice)
{
    build_begin();
    build_step_end(1000);
    build_gpu_window((struct gpu_window_record){0, 1000, .dropped = 5});
    build_end();
    g_autoptr(Analysis) analysis = build_analyse();
    ck_assert(!analysis->gpu_times.ranks &&
              notices_have_name_of(analysis->notices, NOTICE_LOST_GPU_RECORDS));
}

static void build_mark(enum event_kind kind, guint64 time_ns)
{
    build_event((struct event_record){.kind = kind, .time_ns = time_ns});
}

/* A launch in the forward pass, two to clip, and one in the update. The fourth step is watched. */
static struct gpu_figures figures_with_tally(guint32 launches)
{
    static const char *const functions[] = {"main", "clip_grad", "clip_grad", "main"};
    build_begin();
    for (guint64 step = 0; step < 4; step++) {
        for (guint i = 0; step < 3 && i < G_N_ELEMENTS(functions); i++)
            build_event((struct event_record){build_stack(functions[i], 1, "cudaLaunchKernel"),
                                              .kind = EVENT_LAUNCH});
        const struct tally_record tally = {EVENT_LAUNCH, launches, 0};
        if (step == 3)
            ck_assert(trace_queue_append(RECORD_TALLY, &tally, sizeof tally, NULL));
        build_mark(EVENT_BACKWARD_BEGIN, 1000 * step + 200);
        build_mark(EVENT_BACKWARD_END, 1000 * step + 400);
        build_mark(EVENT_OPTIMIZER_END, 1000 * step + 1000);
    }
    build_work(3100, 3101, (struct gpu_work_record){.launch = 5});
    build_work(3300, 3302, (struct gpu_work_record){.flags = GPU_WORK_UNSEEN});
    build_work(3500, 3504, (struct gpu_work_record){.launch = 6});
    build_work(3600, 3608, (struct gpu_work_record){.flags = GPU_WORK_UNSEEN});
    build_work(3700, 3716, (struct gpu_work_record){.launch = 7});
    build_work(3800, 3832, (struct gpu_work_record){.flags = GPU_WORK_UNSEEN});
    build_work(3900, 3964, (struct gpu_work_record){.launch = 8});
    g_autoptr(Analysis) analysis = analyse_window(3000, 4000);
    return *gpu_figures_at(&analysis->gpu_times, 0);
}

START_TEST(categories_are_borrowed_from_an_examined_step_with_as_many_launches)
{
    struct gpu_figures figures = figures_with_tally(4);
    ck_assert_double_eq(figures.category_busy_ns[CATEGORY_UNKNOWN], 1 + 64);
    ck_assert_double_eq(figures.category_busy_ns[CATEGORY_BACKWARD], 2);
    ck_assert_double_eq(figures.category_busy_ns[CATEGORY_CLIP], 4 + 8 + 16);
    ck_assert_double_eq(figures.category_busy_ns[CATEGORY_OPTIMIZER], 32);
    ck_assert_double_eq(figures.category_starved_ns[CATEGORY_CLIP], 198 + 96 + 92);
}

START_TEST(with_other_launches_categories_go_by_scope)
{
    struct gpu_figures figures = figures_with_tally(5);
    ck_assert_double_eq(figures.category_busy_ns[CATEGORY_FORWARD], 1);
    ck_assert_double_eq(figures.category_busy_ns[CATEGORY_BACKWARD], 2);
    ck_assert_double_eq(figures.category_busy_ns[CATEGORY_OPTIMIZER], 124);
}

START_TEST(work_with_a_stack_or_a_recorded_copy_has_its_category)
{
    build_begin();
    guint32 stack = build_stack("clip_grad", 1, "cudaMemcpy");
    build_event((struct event_record){stack, 1, EVENT_COPY_D2H, .time_ns = 100, .duration_ns = 50});
    build_work(120, 121, (struct gpu_work_record){.kind = GPU_COPY_D2H, .queued_ns = 101});
    build_work(200, 202, (struct gpu_work_record){.kind = GPU_COPY_D2H});
    build_work(300, 304, (struct gpu_work_record){.stack = stack});
    g_autoptr(Analysis) analysis = analyse_window(0, 1000);
    ck_assert_double_eq(gpu_figures_at(&analysis->gpu_times, 0)->category_busy_ns[CATEGORY_CLIP],
                        5);
}

START_TEST(missing_gpu_times_change_no_verdict)
{
    const struct gap_record gap = {GAP_GPU_TIMES};
    build_begin();
    ck_assert(trace_queue_append(RECORD_GAP, &gap, sizeof gap, (const char *[]){"no CUPTI", NULL}));
    for (guint step = 0; step < 12; step++)
        build_update(1, 1);
    build_end();
    g_autoptr(Analysis) analysis = build_analyse();
    ck_assert(notices_have_name_of(analysis->notices, NOTICE_NO_GPU_TIMES));
    ck_assert(analysis->is_complete && build_verdict(analysis) == VERDICT_PASS);
}

static guint64 odd_time(GRand *random)
{
    static const guint64 extremes[] = {0, 1, G_MAXINT64 / 2, G_MAXINT64, G_MAXUINT64};
    int choice = g_rand_int_range(random, 0, 24);
    return choice < (int)G_N_ELEMENTS(extremes) ? extremes[choice]
                                                : (guint64)g_rand_int_range(random, 0, 99999);
}

static void build_odd_record(GRand *random, guint32 stack)
{
    guint64 first = odd_time(random), second = odd_time(random);
    guint64 begin_ns = MIN(MIN(first, second), G_MAXINT64);
    guint64 end_ns = MIN(MAX(first, second), G_MAXINT64);
    guint32 small = (guint32)g_rand_int_range(random, 0, 3);
    switch (g_rand_int_range(random, 0, 8)) {
    case 0:
        build_gpu_window((struct gpu_window_record){begin_ns, end_ns, .dropped = small / 2});
        break;
    case 1:
        build_step_end(first);
        break;
    case 2:
        build_event((struct event_record){stack, 1, small ? EVENT_SYNC_DEVICE : EVENT_LAUNCH,
                                          .time_ns = first, .duration_ns = second});
        break;
    default:
        build_work(begin_ns, end_ns,
                   (struct gpu_work_record){.queued_ns = odd_time(random),
                                            .device = (guint16)small,
                                            .launch = (guint32)odd_time(random)});
    }
}

static void export_rank(const Analysis *analysis, const struct rank *rank, void *file)
{
    perfetto_write_rank(file, analysis->categories, rank, (struct step_range){1, G_MAXUINT, FALSE},
                        &(guint32){0});
}

START_TEST(times_in_any_order_and_of_any_size_give_figures_that_add_up)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    FILE *file = tmpfile();
    guint with_times = 0;
    for (guint round = 0; round < 100; round++) {
        const struct analysis_request request = {(const char *[]){build_begin(), NULL},
                                                 .extras = {TRUE, TRUE, export_rank, file}};
        guint32 stack = build_stack("main", 1, "cudaDeviceSynchronize");
        for (guint i = 0; i < 40; i++)
            build_odd_record(random, stack);
        build_end();
        g_autoptr(Analysis) analysis = analyse_job(&request, NULL);
        build_remove();
        if (!analysis->gpu_times.ranks)
            continue;
        const struct gpu_figures *figures = gpu_figures_at(&analysis->gpu_times, 0);
        ck_assert_double_le(figures->busy_ns + figures->idle_ns, 1.001 * (double)G_MAXINT64);
        ck_assert_double_le(figures->communication_ns, figures->busy_ns);
        g_autoptr(GString) page = build_output(output_html, analysis, (struct output_options){0});
        ck_assert_ptr_nonnull(strstr(page->str, "\"gpu_summary\":[\"GPU"));
        with_times++;
    }
    fclose(file);
    ck_assert_uint_gt(with_times, 80);
}

START_TEST(a_name_whose_spelling_never_ends_stays_mangled)
{
    g_autofree char *plain = demangle_bounded("_ZN2at6native4fillIfEEvPT_i");
    ck_assert_str_eq(plain, "at::native::fill<float>");
    /* Each argument is a pair of the one before. */
    g_autoptr(GString) name = g_string_new("_Z1fI1pIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++) {
        g_string_append_printf(name, "S0_IS%c_S%c_E", *digit, *digit);
        g_autofree char *whole = g_strconcat(name->str, "Evv", NULL);
        g_autofree char *shown = demangle_bounded(whole);
        ck_assert_msg(*digit < '5' ? shown[0] == 'f' : *digit < 'A' || g_str_equal(shown, whole),
                      "%s", shown);
    }
}

SUITE(gpu_times, busy_time_is_a_union_for_each_device_with_communication_apart,
      a_gpu_that_is_behind_is_not_idle_before_its_first_recorded_work,
      work_from_before_a_profile_is_no_part_of_its_first_step,
      a_gpu_that_idles_with_work_queued_is_not_waiting_for_the_host,
      a_clock_that_is_early_or_late_is_corrected, a_full_queue_is_not_taken_for_a_late_clock,
      work_with_impossible_times_costs_only_its_step,
      with_no_steps_the_time_before_the_first_work_is_not_idle,
      warm_up_and_steps_that_lost_records_or_were_half_watched_are_left_out,
      a_window_that_lost_all_its_records_gets_the_notice,
      categories_are_borrowed_from_an_examined_step_with_as_many_launches,
      with_other_launches_categories_go_by_scope,
      work_with_a_stack_or_a_recorded_copy_has_its_category, missing_gpu_times_change_no_verdict,
      times_in_any_order_and_of_any_size_give_figures_that_add_up,
      a_name_whose_spelling_never_ends_stays_mangled)
