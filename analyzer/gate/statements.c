#include "gate/statements.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"
#include "model/naming.h"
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

/* The words of a statement that have not been read yet. */
struct words {
    char **next; /* ends with NULL */
};

/* Both return NULL at the end. */
static const char *peek(const struct words *words)
{
    return *words->next;
}

static const char *take(struct words *words)
{
    return *words->next ? *words->next++ : NULL;
}

static gboolean is_word(const char *word, const char *expected)
{
    return word && g_ascii_strcasecmp(word, expected) == 0;
}

/* The words that are allowed at one place of a statement. The list always ends with NULL. */
static GPtrArray *choices_new(void)
{
    GPtrArray *choices = g_ptr_array_new();
    g_ptr_array_add(choices, NULL);
    return choices;
}

static void add_choice(GPtrArray *choices, const char *word)
{
    g_ptr_array_insert(choices, (gint)choices->len - 1, (void *)word);
}

static const char *const *choice_list(const GPtrArray *choices)
{
    return (const char *const *)choices->pdata;
}

/* A new list of choices, with the counts that a config may name. */
static GPtrArray *count_choices(void)
{
    GPtrArray *choices = choices_new();
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++)
        if (count_table[count].policy != POLICY_NONE)
            add_choice(choices, count_table[count].name);
    return choices;
}

static void add_rule_choices(GPtrArray *choices)
{
    for (const struct rule *const *rule = all_rules; *rule; rule++)
        add_choice(choices, (*rule)->name);
}

/* Returns the first choice that is `word` in any case, or fails and returns NULL. `what` completes
 * the message, as in "expected a rule". */
static const char *choose(const char *word, const char *const *choices, const char *what,
                          GError **error)
{
    int index = word ? text_file_find_word(word, choices) : -1;
    if (index >= 0)
        return choices[index];
    if (word)
        fail(error, "'%s' is not %s. Did you mean %s?", word, what, text_nearest(word, choices));
    else
        fail(error, "expected %s, such as %s", what, choices[0]);
    return NULL;
}

static gboolean take_count(struct words *words, enum counter *count, GError **error)
{
    g_autoptr(GPtrArray) choices = count_choices();
    const char *name = choose(take(words), choice_list(choices), "a count", error);
    if (name)
        *count = count_named(name);
    return name != NULL;
}

static gboolean expect_end(const struct words *words, GError **error)
{
    return !peek(words) ||
           fail(error, "'%s' is not expected here. Did you mean because, and then a reason?",
                peek(words));
}

/* Takes a number and its unit, which is joined to it or is the next word. `*suffix` is "" if there
 * is none. */
static gboolean take_number(struct words *words, enum unit unit, double *number,
                            const char **suffix, GError **error)
{
    const char *word = take(words);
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
    const char *next = peek(words);
    /* A plain count has no unit, but a short word after it may be "%", or a unit given by mistake.
     */
    gboolean next_is_unit =
        next && (unit != UNIT_CALLS || strlen(next) <= 3) && !is_word(next, "per");
    if (!word[length] && next_is_unit)
        *suffix = take(words);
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
        /* Only sizes with the same first letter are suggested: "gigabytes" means GB, and not B. */
        gboolean is_other_size = unit == UNIT_BYTES && strchr("KMGT", g_ascii_toupper(suffix[0])) &&
                                 g_ascii_toupper(suffix[0]) != suffixes[i].name[0];
        if (suffixes[i].unit != unit || is_other_size)
            continue;
        add_choice(choices, suffixes[i].name);
        if (is_word(suffix, suffixes[i].name))
            *number *= suffixes[i].factor;
    }
    return choose(suffix, choice_list(choices), unit == UNIT_BYTES ? "a size" : "a time", error) !=
           NULL;
}

static gboolean take_category_count(struct words *words, struct budget *budget, GError **error)
{
    return take_count(words, &budget->count, error) &&
           (count_is_event_sum(budget->count) ||
            fail(error, "%s is not divided by category", count_table[budget->count].name));
}

static gboolean take_function(struct words *words, struct budget *budget, GError **error)
{
    const char *function = take(words);
    if (!function || g_ascii_isdigit(function[0]))
        return fail(error, "'calls' takes a function, as it was given to --count, and a number");
    budget->function = g_intern_string(function);
    return TRUE;
}

/* What a budget limits: COUNT, RULE, "calls FUNCTION" or "CATEGORY COUNT". */
static gboolean take_subject(struct words *words, const Categories *categories,
                             struct budget *budget, GError **error)
{
    g_autoptr(GPtrArray) counts = count_choices();
    g_autoptr(GPtrArray) choices = count_choices();
    add_rule_choices(choices);
    add_choice(choices, "calls");
    for (guint category = 0; category < category_count(categories); category++)
        add_choice(choices, category_name(categories, category));
    const char *name =
        choose(take(words), choice_list(choices), "a count, a rule, a category or 'calls'", error);
    if (!name)
        return FALSE;
    if (g_strv_contains(choice_list(counts), name)) {
        budget->count = count_named(name);
        return TRUE;
    }
    budget->rule = rule_named(name);
    if (budget->rule)
        return TRUE;
    if (strcmp(name, "calls") == 0)
        return take_function(words, budget, error);
    budget->category = g_intern_string(name);
    return take_category_count(words, budget, error);
}

static gboolean take_period(struct words *words, struct budget *budget, GError **error)
{
    static const char *const periods[] = {"step", "backward", NULL};
    if (!is_word(peek(words), "per"))
        return TRUE;
    take(words);
    const char *period = choose(take(words), periods, "a period", error);
    if (!period)
        return FALSE;
    budget->is_per_backward = strcmp(period, "backward") == 0;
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
                      char **arguments, GError **error)
{
    struct words words = {arguments};
    struct budget budget = {.statement = statement};
    const char *suffix = "";
    return take_subject(&words, categories, &budget, error) &&
           take_number(&words, count_table[budget.count].unit, &budget.limit, &suffix, error) &&
           scale(&budget.limit, suffix, count_table[budget.count].unit, error) &&
           take_period(&words, &budget, error) && expect_end(&words, error) &&
           add_statement(config->budgets, &budget, error);
}

gboolean parse_tolerance(Config *config, const Categories *categories, struct statement statement,
                         char **arguments, GError **error)
{
    (void)categories, (void)statement;
    struct words words = {arguments};
    enum counter count;
    if (!take_count(&words, &count, error))
        return FALSE;
    struct tolerance_setting *setting = &config->tolerances[count];
    *setting = (struct tolerance_setting){.is_set = TRUE};
    if (peek(&words) && g_ascii_isalpha(peek(&words)[0])) {
        setting->is_off = TRUE;
        return choose(take(&words), (const char *[]){"off", NULL}, "an amount or a percentage",
                      error) &&
               expect_end(&words, error);
    }
    double number = 0;
    const char *suffix = "";
    if (!take_number(&words, count_table[count].unit, &number, &suffix, error))
        return FALSE;
    if (strcmp(suffix, "%") == 0)
        setting->tolerance.share = number / 100;
    else if (scale(&number, suffix, count_table[count].unit, error))
        setting->tolerance.amount = number;
    else
        return FALSE;
    return expect_end(&words, error);
}

static const char *lower_case(const char *text, gsize length)
{
    g_autofree char *part = g_strndup(text, length);
    g_autofree char *valid = text_valid(part);
    g_autofree char *lower = g_utf8_strdown(valid, -1);
    return g_intern_string(lower);
}

/* All the remaining words, since a path may hold spaces. */
static gboolean take_place(const struct words *words, struct acceptance *acceptance, GError **error)
{
    g_autofree char *joined = g_strjoinv(" ", words->next);
    const char *place = joined + (g_str_has_prefix(joined, "./") ? 2 : 0);
    const char *colon = strchr(place, ':');
    acceptance->is_either = !colon || colon[1] == ':'; /* "::" is part of a C++ name */
    const char *function = acceptance->is_either ? place : colon + 1;
    acceptance->file =
        lower_case(place, acceptance->is_either ? strlen(place) : (gsize)(colon - place));
    g_autofree char *name = naming_without_resume(function);
    acceptance->function = lower_case(name, strlen(name));
    if (!acceptance->file[0] || !function[0])
        return fail(error, "'in' takes FILE:FUNCTION, FILE or FUNCTION");
    gboolean is_line_number = function[strspn(function, DIGITS)] == '\0';
    return !is_line_number ||
           fail(error, "line numbers move, so name the function: FILE:FUNCTION, not '%s'", place);
}

gboolean parse_accept(Config *config, const Categories *categories, struct statement statement,
                      char **arguments, GError **error)
{
    (void)categories;
    struct words words = {arguments};
    g_autoptr(GPtrArray) choices = choices_new();
    add_rule_choices(choices);
    add_choice(choices, UNCOMPUTED_READ);
    const char *rule = choose(take(&words), choice_list(choices), "a rule", error);
    if (!rule)
        return FALSE;
    struct acceptance acceptance = {.statement = statement, .rule = rule};
    const char *word = take(&words);
    if (word && is_word(peek(&words), "in")) {
        acceptance.operation = lower_case(word, strlen(word));
        word = take(&words);
    }
    if (!is_word(word, "in"))
        return fail(error, "expected: accept RULE [OPERATION] in FILE:FUNCTION because REASON");
    if (!statement.reason)
        return fail(error,
                    "an accepted finding needs a reason: end the line with because, and why");
    return take_place(&words, &acceptance, error) &&
           add_statement(config->accepted, &acceptance, error);
}
