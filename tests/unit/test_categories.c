#include "classify/origin.h"
#include "suites.h"

#define ENGINE "torch::autograd::Engine::evaluate_function"
#define MODULE_CALL "/e/site-packages/torch/nn/modules/module.py:Module._call_impl"
#define OPTIMIZER_STEP "/e/site-packages/torch/optim/adam.py:Adam.step"

/* Frames go outermost first: "/PATH:FUNCTION" for Python, else a native function. */
static void expect_category(const char *user_rules, const char *const *frames, const char *expected)
{
    g_autoptr(Categories) categories = categories_load(NULL, NULL);
    g_autoptr(StackTable) table = stack_table_new();
    g_autoptr(Classifier) classifier = classifier_new(categories);
    const struct stack *stack = NULL;
    ck_assert(categories_add_rules(categories, "mine", user_rules, strlen(user_rules), NULL));
    for (; *frames; frames++) {
        g_auto(GStrv) parts = g_strsplit(*frames, ":", 2);
        struct frame frame = {.kind = FRAME_NATIVE, .function = *frames, .library = "libx.so"};
        if (**frames == '/')
            frame = (struct frame){FRAME_PYTHON, parts[1], parts[0], parts[0], .line = 1};
        stack = stack_table_push(table, stack, stack_table_frame(table, frame));
    }
    ck_assert_str_eq(category_name(categories, classifier_origin(classifier, stack)->category),
                     expected);
}

#define EXPECT_WITH(categories, expected, ...) \
    expect_category(categories, (const char *[]){__VA_ARGS__, NULL}, expected)
#define EXPECT(...) EXPECT_WITH("", __VA_ARGS__)

static void expect_error(const char *text, const char *expected)
{
    g_autoptr(Categories) categories = categories_load(NULL, NULL);
    g_autoptr(GError) error = NULL;
    ck_assert(!categories_add_rules(categories, "mine", text, strlen(text), &error));
    ck_assert_msg(strstr(error->message, expected), "%s", error->message);
}

START_TEST(built_in_categories_have_their_names)
{
    g_autoptr(Categories) categories = categories_load(NULL, NULL);
    g_autofree char *names = g_strjoinv(" ", (char **)categories->names->pdata);
    ck_assert_str_eq(names,
                     "FORWARD BACKWARD CLIP OPTIMIZER NET NET_SETUP FSDP PARAMETER DATA METRICS "
                     "EVAL CHECKPOINT EMA UNKNOWN");
    ck_assert_str_eq(category_name(categories, CATEGORY_UNKNOWN), "UNKNOWN");
}

START_TEST(net_wins_then_clip_then_the_innermost)
{
    EXPECT("NET", ENGINE, "c10d::Reducer::autograd_hook", "c10d::ProcessGroupNCCL::allreduce");
    EXPECT("NET", "/j/t.py:clip_grad_norm", "ncclAllReduce");
    EXPECT("NET", "c10d::ProcessGroupGloo::run", "/j/t.py:clip_grad_norm");
    EXPECT("CLIP", OPTIMIZER_STEP, "/e/site-packages/torchrec/optim/clipping.py:norm");
    EXPECT("CLIP", "/j/t.py:Trainer.clip_gradients", OPTIMIZER_STEP);
    EXPECT("FORWARD", OPTIMIZER_STEP, MODULE_CALL);
    EXPECT("OPTIMIZER", ENGINE, OPTIMIZER_STEP);
    EXPECT("BACKWARD", ENGINE, MODULE_CALL, "/j/t.py:Block.forward");
    EXPECT("BACKWARD", OPTIMIZER_STEP, "/j/shampoo.py:Shampoo._instantiate_filtered_grads");
}

START_TEST(a_compiled_region_is_forward_unless_a_frame_says_otherwise)
{
    const char *region = "/e/site-packages/torch/_functorch/aot_autograd.py:forward";
    const char *graph = "/e/site-packages/torch/fx/graph_module.py:call_wrapped";
    EXPECT("FORWARD", "/j/t.py:loss_of", region, graph, MODULE_CALL);
    EXPECT("OPTIMIZER", OPTIMIZER_STEP, region, graph, MODULE_CALL);
    EXPECT("FORWARD", OPTIMIZER_STEP, MODULE_CALL, region);
    EXPECT("BACKWARD", ENGINE, region, "/j/t.py:Block.forward");
    EXPECT("CLIP", "/j/t.py:update", region, "/j/t.py:clip_grad_norm");
}

START_TEST(a_category_may_have_the_name_of_a_newer_keyword)
{
    EXPECT_WITH("category TUNING\nTUNING function tune", "TUNING", "/j/t.py:tune");
    EXPECT_WITH("category allocator\nallocator function take", "ALLOCATOR", "/j/t.py:take");
    expect_error("category wrapper", "no keyword");
}

START_TEST(a_config_may_declare_53_categories)
{
    g_autoptr(Categories) categories = categories_load(NULL, NULL);
    g_autoptr(GString) text = g_string_new("category EVAL\n");
    for (int i = 0; i < 53; i++)
        g_string_append_printf(text, "category OWN_%d\n", i);
    ck_assert(categories_add_rules(categories, "mine", text->str, text->len, NULL));
    expect_error(g_string_append(text, "category MORE")->str, "mine:55: there can be at most");
}

START_TEST(deepspeeds_clipping_is_clip)
{
    EXPECT("CLIP", "/j/z.py:Zero.unscale_and_clip_grads");
    EXPECT("CLIP", "/j/z.py:Zero.scaled_global_norm");
    EXPECT("CLIP", "/j/z.py:Zero.get_grad_norm_direct");
    EXPECT("CLIP", "/e/site-packages/deepspeed/runtime/utils.py:get_global_norm");
}

START_TEST(a_frameworks_timers_and_logging_are_metrics_wherever_they_are_called)
{
    EXPECT("METRICS", MODULE_CALL, "/e/site-packages/deepspeed/utils/timer.py:Timer.start");
    EXPECT("METRICS",
           "/e/site-packages/lightning/pytorch/trainer/connectors/logger_connector/result.py:f",
           "/e/site-packages/lightning/fabric/utilities/apply_func.py:to_item");
    EXPECT("FORWARD", MODULE_CALL, "/j/utils/timer.py:Timer.start");
    EXPECT("UNKNOWN", "/e/site-packages/lightning/fabric/utilities/apply_func.py:to_item");
}

START_TEST(lookalikes_do_not_match)
{
    EXPECT("UNKNOWN", "/j/utils.py:get_global_norm");
    EXPECT_WITH("DATA function a*_batch", "UNKNOWN", "/j/t.py:a_name_not_in_utf8\xf0");
    EXPECT("FORWARD",
           "/e/site-packages/transformers/models/clip/modeling_clip.py:CLIPModel.forward");
    EXPECT("UNKNOWN", "/j/t.py:clip_loss", "at::native::clip");
    EXPECT("UNKNOWN", "/j/utils.py:count_used_parameters_in_backward");
    EXPECT("UNKNOWN", "/j/mytorch/optim/a.py:f");
    EXPECT("UNKNOWN", "std::vector<torch::autograd::Engine::Task>::push_back");
}

START_TEST(users_rules_come_first_however_they_are_typed)
{
    EXPECT_WITH("category loss\nLOSS function forward in losses/", "LOSS",
                "/j/losses/a.py:L.forward");
    EXPECT_WITH("category loss\nLOSS function forward in losses/", "FORWARD", "/j/a.py:L.forward");
    EXPECT_WITH("\xef\xbb\xbf# mine\r\n\r\n\tdata\tFILE  my data/*.py  # why\r\n", "DATA",
                "/j/my data/a.py:f");
    EXPECT_WITH("METRICS library libx.*\rNET native nothing", "METRICS", "f");
}

START_TEST(mistakes_name_their_line_and_the_nearest_word)
{
    expect_error("\nCLPI function f",
                 "mine:2: 'CLPI' is not a category or a keyword. Did you mean CLIP?");
    expect_error("CLIP funtion f",
                 "mine:1: 'funtion' is not native, function, file, library or annotation. Did "
                 "you mean function?");
    expect_error("CLIP", "mine:1: expected native");
    expect_error("CLIP file", "'file' needs a pattern");
    expect_error("CLIP function a b", "only 'in FILE' may follow");
    expect_error("category a-b", "cannot name a category");
    expect_error("category hook", "cannot name a category");
    g_autofree char *long_line = g_strnfill(5000, 'x');
    expect_error(long_line, "longer than 4096 bytes");
}

SUITE(categories, built_in_categories_have_their_names, net_wins_then_clip_then_the_innermost,
      a_compiled_region_is_forward_unless_a_frame_says_otherwise,
      a_category_may_have_the_name_of_a_newer_keyword, a_config_may_declare_53_categories,
      deepspeeds_clipping_is_clip,
      a_frameworks_timers_and_logging_are_metrics_wherever_they_are_called, lookalikes_do_not_match,
      users_rules_come_first_however_they_are_typed, mistakes_name_their_line_and_the_nearest_word)
