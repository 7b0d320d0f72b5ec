#include <sys/stat.h>
#include <unistd.h>

#include "base/decimal.h"
#include "base/sample.h"
#include "base/text.h"
#include "model/paths.h"
#include "suites.h"
#include "symbols/source_file.h"

static void expect_text(char *actual, const char *expected)
{
    ck_assert_str_eq(actual, expected);
    g_free(actual);
}

START_TEST(text_cannot_carry_escapes_or_bad_bytes)
{
    expect_text(text_printable("a\033[2J\n\xff\xc3\xa9"), "a\\x1b[2J\\x0a\\xff\xc3\xa9");
    expect_text(text_printable("\xc2\x9b"), "\\xc2\\x9b");
    expect_text(text_valid("a\n\xc3"), "a\n\\xc3");
}

START_TEST(numbers_read_well)
{
    expect_text(text_bytes(4), "4 B");
    expect_text(text_bytes(1536), "1.5 KB");
    expect_text(text_bytes(3.0 * 1024 * 1024), "3 MB");
    expect_text(text_number(2), "2");
    expect_text(text_number(3.0 / 28), "0.11");
    expect_text(text_number(1234), "1234");
}

START_TEST(the_nearest_word_is_suggested)
{
    const char *words[] = {"NET", "CLIP", "BACKWARD", NULL};
    ck_assert_str_eq(text_nearest("clpi", words), "CLIP");
    ck_assert_str_eq(text_nearest("backwards", words), "BACKWARD");
}

START_TEST(median_and_mode)
{
    struct sample sample = {0};
    ck_assert_uint_eq(sample_median(&sample), 0);
    sample_add(&sample, 7, 2);
    sample_add(&sample, 0, 4);
    sample_add(&sample, 7, 1);
    sample_add(&sample, 9, 1);
    ck_assert_uint_eq(sample_median(&sample), 7);
    ck_assert_uint_eq(sample_mode(&sample), 0);
    sample_add(&sample, 7, 2);
    ck_assert_uint_eq(sample_mode(&sample), 7);
    sample_clear(&sample);
}

START_TEST(paths_are_relative_to_their_package_or_the_job)
{
    const char *roots[] = {"/home/a/job", NULL};
    ck_assert_str_eq(path_shortened("/home/a/job/.venv/site-packages/torch/x.py", roots),
                     "torch/x.py");
    ck_assert_str_eq(path_shortened("/opt/p/lib/python3.13t/json/a.py", roots), "json/a.py");
    ck_assert_str_eq(path_shortened("/home/a/job/src/train.py", roots), "src/train.py");
    ck_assert_str_eq(path_shortened("/home/a/job2/train.py", roots), "/home/a/job2/train.py");
    ck_assert(path_is_installed("/usr/lib/python3/dist-packages/a.py"));
    ck_assert(!path_is_installed("/home/a/python3.12/train.py"));
    g_autofree char *folder = path_library_folder("/c/env/lib/python3.13/site-packages/torch/x.py");
    ck_assert_str_eq(folder, "/c/env/lib");
    ck_assert_ptr_null(path_library_folder("/home/a/lib/train.py"));
}

START_TEST(a_quoted_line_runs_on_until_its_brackets_close)
{
    const char *text[] = {"\tif (", "  a  ", "  # why (", "  and f(')')", "):", "  print('(')  # (",
                          "x"};
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(text); i++)
        g_ptr_array_add(lines, (void *)text[i]);
    expect_text(source_file_line(lines, 1), "if (a and f(')')):");
    expect_text(source_file_line(lines, 6), "print('(')  # (");
    ck_assert_ptr_null(source_file_line(lines, 8));
}

START_TEST(operations_match_whole_words)
{
    ck_assert(text_has_word("tolist to cuda", "to"));
    ck_assert(!text_has_word("tolist into", "to"));
    ck_assert(!text_has_word("to", ""));
}

static guint lines_in(const char *path)
{
    g_autoptr(GPtrArray) lines = source_file_read(path, G_MAXUINT64);
    return lines->len;
}

START_TEST(decimals_keep_every_digit)
{
    static const struct {
        const char *text;
        gint64 thousandths;
    } cases[] = {
        {"1707417525509335.001", 1707417525509335001},
        {"-1.5", -1500},
        {"0.0009", 0},
        {"1.707417525509335E+15", 1707417525509335000},
        {"15e-4", 1},
        {"7 apples", 7000},
        {"9223372036854775.808", G_MAXINT64},
        {"1e99999999999999999999", G_MAXINT64},
        {"0e99", 0},
        {"-", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        ck_assert_int_eq(decimal_scaled(cases[i].text, strlen(cases[i].text), 3),
                         cases[i].thousandths);
}

START_TEST(a_source_is_read_only_if_it_is_a_regular_file_of_up_to_16_mb)
{
    g_autofree char *path = NULL;
    int file = g_file_open_tmp(NULL, &path, NULL);
    ck_assert(write(file, "pass\n", 5) == 5 && ftruncate(file, 16 << 20) == 0);
    ck_assert_uint_eq(lines_in(path), 1);
    ck_assert(ftruncate(file, (16 << 20) + 1) == 0);
    ck_assert_uint_eq(lines_in(path), 0);
    ck_assert(close(file) == 0 && unlink(path) == 0 && mkfifo(path, 0600) == 0);
    ck_assert_uint_eq(lines_in(path), 0);
    unlink(path);
}

SUITE(base, decimals_keep_every_digit, a_source_is_read_only_if_it_is_a_regular_file_of_up_to_16_mb,
      a_quoted_line_runs_on_until_its_brackets_close, text_cannot_carry_escapes_or_bad_bytes,
      numbers_read_well, the_nearest_word_is_suggested, median_and_mode,
      paths_are_relative_to_their_package_or_the_job, operations_match_whole_words)
