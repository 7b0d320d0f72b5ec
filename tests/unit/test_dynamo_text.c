#include <string.h>

#include "base/compiler.h"
#include "suites.h"
#include "track/compile/dynamo_text.h"

static const char *const checks[][2] = {
    {"self.calls == 41      # return x / self.calls  # a.py:9 in forward", "self.calls == <int>"},
    {"self.param_groups[0]['lr'] == 3e-05", "self.param_groups[0]['lr'] == <float>"},
    {"self._modules['fc1'].scale == -0.5", "self._modules['fc1'].scale == <float>"},
    {"G['config'].verbose == True", "G['config'].verbose == True"},
    {"tensor 'x' size mismatch at index 1. expected 9, actual 10",
     "tensor x size mismatch at index 1"},
    {"tensor 'kwargs['mask']' dtype mismatch. expected Float, actual Half",
     "tensor kwargs['mask'] dtype mismatch"},
    {"2 <= args[0].size()[0]  # a comment", "<int> <= args[0].size()[0]"},
    {"GLOBAL_STATE changed: grad_mode ", "GLOBAL_STATE changed: grad_mode "},
    /* Each of these quotes a secret. */
    {"name == 'hunter2'", "name == <str>"},
    {"name != b'hunter2'", "name != <value>"},
    {"config == Config(password=hunter2)", "config == <value>"},
    {"pin == 1234", "pin == <int>"},
    {"table[1234] is None", "table[<int>] is None"},
    {"KeyError on table['hunter2']", "KeyError on table[<str>]"},
    {"KeyError on CONFIG['hunter2']", "KeyError on CONFIG[<str>]"},
    {"tensor 'table['hunter2']' rank mismatch", "tensor table[<str>] rank mismatch"},
    {"tensor 'table[' hunter2']' rank mismatch", "tensor table[<str>] rank mismatch"},
    {"not ___dict_contains(\"it's hunter2\", d)", "not ___dict_contains(<str>, d)"},
    {"___dict_contains('a\\' hunter2', d)", "___dict_contains(<str>, d)"},
    {"___dict_contains('hunter2", "___dict_contains(<str>"},
    {"___check_obj_id(key, 1404), type=Key(hunter2)", "___check_obj_id(key, <int>)"},
};

START_TEST(a_guard_keeps_its_names_and_loses_its_values)
{
    for (size_t i = 0; i < LENGTH(checks); i++) {
        char reason[256] = "12/3: ";
        struct guard_text guard;
        strncat(reason, checks[i][0], sizeof reason - strlen(reason) - 1);
        dynamo_text_guard(reason, &guard);
        ck_assert_str_eq(guard.check, checks[i][1]);
        ck_assert(guard.id.function == 13 && guard.id.version == 3);
    }
}

static uint64_t expected_by(const char *reason)
{
    struct guard_text guard;
    dynamo_text_guard(reason, &guard);
    return guard.expected;
}

START_TEST(guards_are_equal_if_they_expected_the_same)
{
    uint64_t nine = expected_by("0/0: tensor 'x' size mismatch. expected 9, actual 10");
    ck_assert(nine == expected_by("0/1: tensor 'x' size mismatch. expected 9, actual 11"));
    ck_assert(nine != expected_by("0/0: tensor 'x' size mismatch. expected 8, actual 10"));
    ck_assert(expected_by("0/0: Cache line invalidated because f got deallocated") !=
              expected_by("0/1: Cache line invalidated because f got deallocated"));
}

START_TEST(a_long_guard_is_cut)
{
    char reason[4 * DYNAMO_TEXT_SIZE] = {0};
    struct guard_text guard;
    dynamo_text_guard(memset(reason, 'x', sizeof reason - 1), &guard);
    ck_assert_uint_eq(strlen(guard.check), DYNAMO_TEXT_SIZE - 1);
    ck_assert_uint_eq(guard.id.function, 0);
}

START_TEST(a_break_keeps_its_title_and_callee)
{
    struct break_text text;
    dynamo_text_break(
        "Skipped\n  Explanation: 'hunter2'\n\n  Developer debug context: module: a.b, "
        "qualname: C.d, skip reason: hunter2",
        &text);
    ck_assert(!strcmp(text.kind, "Skipped") && !strcmp(text.home, "a.b") &&
              !strcmp(text.callee, "C.d"));
    dynamo_text_break("Logger\n  Developer debug context: method: debug, args: ['hunter2']", &text);
    ck_assert(!strcmp(text.kind, "Logger") && !text.home[0] && !text.callee[0]);
    dynamo_text_break("generic_jump ConstantVariable(str: 'hunter2')", &text);
    ck_assert_str_eq(text.kind, "generic_jump");
}

SUITE(dynamo_text, a_guard_keeps_its_names_and_loses_its_values,
      guards_are_equal_if_they_expected_the_same, a_long_guard_is_cut,
      a_break_keeps_its_title_and_callee)
