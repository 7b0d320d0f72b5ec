#include "gate/statements.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"
#include "rules/rules.h"

#define DIGITS G_CSET_DIGITS

enum {
    MAX_STATEMENTS = 1000 /* of each kind */
};

static const struct {
    const char *name;
    enum unit unit;
    double factor;
} suffixes[] = {
    {"B", UNIT_BYTES, 1},         {"KB", UNIT_BYTES, 0x1p10},     {"MB", UNIT_BYTES, 0x1p20},
    {"GB", UNIT_BYTES, 0x1p30},   {"TB", UNIT_BYTES, 0x1p40},     {"KiB", UNIT_BYTES, 0x1p10},
    {"MiB", UNIT_BYTES, 0x1p20},  {"GiB", UNIT_BYTES, 0x1p30},    {"TiB", UNIT_BYTES, 0x1p40},
    {"ms", UNIT_MILLISECONDS, 1}, {"s", UNIT_MILLISECONDS, 1000},
};

/* The words that may stand at one place. */
static GPtrArray *choices_new(void)
{
    GPtrArray *choices = g_ptr_array_new();
    g_ptr_array_add(choices, NULL);
    return choices;
}

static void offer(GPtrArray *choices, const char *word)
{
    g_ptr_array_insert(choices, (gint)choices->len - 1, (void *)word);
}

static guint offer_counts(GPtrArray *choices)
{
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++)
        if (count_table[count].policy != POLICY_NONE)
            offer(choices, count_table[count].name);
    return choices->len - 1;
}

static guint offer_rules(GPtrArray *choices)
{
    for (const struct rule *const *rule = all_rules; *rule; rule++)
        offer(choices, (*rule)->name);
    return choices->len - 1;
}

/* Returns its place among the choices, or -1. `what` is as in "expected a rule". */
static int choose(const char *word, const char *const *choices, const char *what, GError **error)
{
    int index = word ? text_file_find_word(word, choices) : -1;
    if (!word)
        fail(error, "expected %s, such as %s", what, choices[0]);
    else if (index < 0)
        fail(error, "'%s' is not %s. Did you mean %s?", word, what, text_nearest(word, choices));
    return index;
}

static const char *const *listed(const GPtrArray *choices)
{
    return (const char *const *)choices->pdata;
}

static gboolean expect_end(char **words, GError **error)
{
    return !words[0] ||
           fail(error, "'%s' is not expected here. Did you mean because, and then a reason?",
                words[0]);
}

/* Takes a number from the words, and gives what is joined to it or is the next word: its unit. */
static gboolean take_number(char ***words, enum unit unit, double *number, const char **suffix,
                            GError **error)
{
    const char *word = **words;
    if (!word)
        return fail(error, "expected a number");
    size_t length = strspn(word, DIGITS);
    if (length > 0 && word[length] == '.')
        length += 1 + strspn(word + length + 1, DIGITS);
    if (length == 0 || length > 18 || strpbrk(word + length, DIGITS))
        return fail(error, "'%s' is not a number from 0, written like 1200 or 0.5", word);
    g_autofree char *digits = g_strndup(word, length);
    *number = g_ascii_strtod(digits, NULL);
    *suffix = word + length;
    const char *next = *++*words;
    if (!**suffix && next && (unit != UNIT_CALLS || strlen(next) <= 3) &&
        g_ascii_strcasecmp(next, "per") != 0)
        *suffix = *(*words)++;
    return TRUE;
}

static gboolean scale(double *number, const char *suffix, enum unit unit, GError **error)
{
    if (!suffix[0])
        return TRUE;
    if (unit == UNIT_CALLS)
        return fail(error, "a count takes no unit, and '%s' follows the number", suffix);
    g_autoptr(GPtrArray) choices = choices_new();
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        /* The first letter says most: "G" and "gigabytes" are nearer to GB than to B. */
        gboolean is_other_size = unit == UNIT_BYTES && strchr("KMGT", g_ascii_toupper(suffix[0])) &&
                                 g_ascii_toupper(suffix[0]) != suffixes[i].name[0];
        if (suffixes[i].unit != unit || is_other_size)
            continue;
        offer(choices, suffixes[i].name);
        *number *= g_ascii_strcasecmp(suffix, suffixes[i].name) == 0 ? suffixes[i].factor : 1;
    }
    return choose(suffix, listed(choices), unit == UNIT_BYTES ? "a size" : "a time", error) >= 0;
}

static gboolean take_category_count(char ***words, struct budget *budget, GError **error)
{
    g_autoptr(GPtrArray) choices = choices_new();
    offer_counts(choices);
    int index = choose(**words, listed(choices), "a count", error);
    if (index < 0)
        return FALSE;
    budget->count = count_named(choices->pdata[index]);
    ++*words;
    return count_is_event_sum(budget->count) ||
           fail(error, "%s is not divided by category", count_table[budget->count].name);
}

static gboolean take_subject(char ***words, const Categories *categories, struct budget *budget,
                             GError **error)
{
    g_autoptr(GPtrArray) choices = choices_new();
    int first_rule = (int)offer_counts(choices), calls = (int)offer_rules(choices);
    offer(choices, "calls");
    for (guint category = 0; category < category_count(categories); category++)
        offer(choices, category_name(categories, category));
    int index = choose(**words, listed(choices), "a count, a rule, a category or 'calls'", error);
    if (index < 0)
        return FALSE;
    ++*words;
    if (index < first_rule) {
        budget->count = count_named(choices->pdata[index]);
    } else if (index < calls) {
        budget->rule = rule_named(choices->pdata[index]);
    } else if (index > calls) {
        budget->category = g_intern_string(choices->pdata[index]);
        return take_category_count(words, budget, error);
    } else if (**words && !g_ascii_isdigit(***words)) {
        budget->function = g_intern_string(*(*words)++);
    } else {
        return fail(error, "'calls' takes a function, as it was given to --count, and a number");
    }
    return TRUE;
}

static gboolean take_period(char ***words, struct budget *budget, GError **error)
{
    static const char *const periods[] = {"step", "backward", NULL};
    if (!**words || g_ascii_strcasecmp(**words, "per") != 0)
        return TRUE;
    int period = choose((*words)[1], periods, "a period", error);
    if (period < 0)
        return FALSE;
    *words += 2;
    budget->is_per_backward = period == 1;
    return !budget->is_per_backward || budget->function ||
           fail(error, "only 'calls' are counted per backward");
}

static gboolean add_statement(GArray *statements, const void *statement, GError **error)
{
    g_array_append_vals(statements, statement, 1);
    return statements->len <= MAX_STATEMENTS ||
           fail(error, "there can be at most %d statements of this kind", MAX_STATEMENTS);
}

gboolean parse_budget(Config *config, const Categories *categories, struct statement statement,
                      char **words, GError **error)
{
    struct budget budget = {.statement = statement};
    const char *suffix = "";
    return take_subject(&words, categories, &budget, error) &&
           take_number(&words, count_table[budget.count].unit, &budget.limit, &suffix, error) &&
           scale(&budget.limit, suffix, count_table[budget.count].unit, error) &&
           take_period(&words, &budget, error) && expect_end(words, error) &&
           add_statement(config->budgets, &budget, error);
}

gboolean parse_tolerance(Config *config, const Categories *categories, struct statement statement,
                         char **words, GError **error)
{
    (void)categories, (void)statement;
    g_autoptr(GPtrArray) choices = choices_new();
    offer_counts(choices);
    int index = choose(*words++, listed(choices), "a count", error);
    if (index < 0)
        return FALSE;
    enum counter count = count_named(choices->pdata[index]);
    struct tolerance *tolerance = &config->tolerances[count].tolerance;
    config->tolerances[count] = (struct setting){.is_set = TRUE};
    if (words[0] && g_ascii_isalpha(words[0][0])) {
        config->tolerances[count].is_off = TRUE;
        return choose(words[0], (const char *[]){"off", NULL}, "an amount or a percentage",
                      error) >= 0 &&
               expect_end(words + 1, error);
    }
    double number = 0;
    const char *suffix = "";
    if (!take_number(&words, count_table[count].unit, &number, &suffix, error))
        return FALSE;
    gboolean is_share = strcmp(suffix, "%") == 0;
    *(is_share ? &tolerance->share : &tolerance->amount) = is_share ? number / 100 : number;
    return (is_share || scale(&tolerance->amount, suffix, count_table[count].unit, error)) &&
           expect_end(words, error);
}

static const char *lower_case(const char *text, gsize length)
{
    g_autofree char *part = g_strndup(text, length);
    g_autofree char *valid = text_valid(part);
    g_autofree char *lower = g_utf8_strdown(valid, -1);
    return g_intern_string(lower);
}

static gboolean take_place(char **words, struct acceptance *acceptance, GError **error)
{
    g_autofree char *joined = g_strjoinv(" ", words);
    const char *place = joined + (g_str_has_prefix(joined, "./") ? 2 : 0);
    const char *colon = strchr(place, ':');
    acceptance->is_either = !colon || colon[1] == ':';
    const char *function = acceptance->is_either ? place : colon + 1;
    acceptance->file =
        lower_case(place, acceptance->is_either ? strlen(place) : (gsize)(colon - place));
    acceptance->function = lower_case(function, strlen(function));
    if (!acceptance->file[0] || !function[0])
        return fail(error, "'in' takes FILE:FUNCTION, FILE or FUNCTION");
    return function[strspn(function, DIGITS)] ||
           fail(error, "line numbers move, so name the function: FILE:FUNCTION, not '%s'", place);
}

gboolean parse_accept(Config *config, const Categories *categories, struct statement statement,
                      char **words, GError **error)
{
    (void)categories;
    g_autoptr(GPtrArray) choices = choices_new();
    offer_rules(choices);
    offer(choices, UNCOMPUTED_READ);
    int rule = choose(*words++, listed(choices), "a rule", error);
    if (rule < 0)
        return FALSE;
    struct acceptance acceptance = {statement, .rule = choices->pdata[rule]};
    if (words[0] && words[1] && g_ascii_strcasecmp(words[1], "in") == 0) {
        acceptance.operation = lower_case(words[0], strlen(words[0]));
        words++;
    }
    if (!words[0] || g_ascii_strcasecmp(words[0], "in") != 0)
        return fail(error, "expected: accept RULE [OPERATION] in FILE:FUNCTION because REASON");
    if (!statement.reason)
        return fail(error,
                    "an accepted finding needs a reason: end the line with because, and why");
    return take_place(words + 1, &acceptance, error) &&
           add_statement(config->accepted, &acceptance, error);
}
