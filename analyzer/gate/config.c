#include "gate/config.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/text_file.h"
#include "gate/statements.h"

static const struct {
    const char *keyword;
    statement_parser *parse;
} statement_kinds[] = {
    {"budget", parse_budget},
    {"accept", parse_accept},
    {"tolerance", parse_tolerance},
};

/* NULL if the line is not a statement: then it is blank, a comment or a category rule. */
static statement_parser *parser_of(const char *line)
{
    g_auto(GStrv) words = text_file_words(line, TRUE);
    for (size_t i = 0; words[0] && i < G_N_ELEMENTS(statement_kinds); i++)
        if (g_ascii_strcasecmp(words[0], statement_kinds[i].keyword) == 0)
            return statement_kinds[i].parse;
    return NULL;
}

/* Cuts the words off at a comment or at "because", and returns the reason or NULL. A reason may
 * hold a #, as in "see #12". */
static const char *take_reason(char **words)
{
    char **end = words;
    while (*end && **end != '#' && g_ascii_strcasecmp(*end, "because") != 0 &&
           g_ascii_strcasecmp(*end, "because:") != 0)
        end++;
    g_autofree char *reason = *end && **end != '#' && end[1] ? g_strjoinv(" ", end + 1) : NULL;
    for (; *end; end++)
        g_clear_pointer(end, g_free);
    return g_intern_string(reason);
}

static gboolean parse_statements(Config *config, const Categories *categories, char **lines,
                                 GError **error)
{
    for (guint i = 0; lines[i]; i++) {
        statement_parser *parse = parser_of(lines[i]);
        if (!parse)
            continue;
        g_auto(GStrv) words = text_file_words(lines[i], FALSE);
        struct statement statement = {config->path, i + 1, take_reason(words)};
        if (!parse(config, categories, statement, words + 1, error)) {
            g_prefix_error(error, "%s:%u: ", config->path, i + 1);
            return FALSE;
        }
    }
    return TRUE;
}

/* Category rules are read first, so that a budget may stand above its category's definition. */
static gboolean parse_file(Config *config, const char *const *rule_paths, GError **error)
{
    g_autoptr(GString) text = text_file_read(config->path, "config file", 1, error);
    g_autoptr(Categories) categories = text ? categories_load(rule_paths, error) : NULL;
    if (!categories)
        return FALSE;
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    for (guint i = 0; lines[i]; i++) {
        /* A line that is too long goes to the rules' parser, which refuses it. */
        gboolean is_rule = strlen(lines[i]) > MAX_LINE_BYTES || !parser_of(lines[i]);
        g_string_append_printf(config->category_rules, "%s\n", is_rule ? lines[i] : "");
    }
    const char *keywords[G_N_ELEMENTS(statement_kinds) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(statement_kinds); i++)
        keywords[i] = statement_kinds[i].keyword;
    categories->other_keywords = keywords;
    return categories_add_rules(categories, config->path, config->category_rules->str,
                                config->category_rules->len, error) &&
           parse_statements(config, categories, lines, error);
}

Config *config_load(const char *path, const char *const *rule_paths, GError **error)
{
    g_autoptr(Config) config = g_new0(Config, 1);
    config->path = g_intern_string(path);
    config->category_rules = g_string_new(NULL);
    config->budgets = g_array_new(FALSE, FALSE, sizeof(struct budget));
    config->accepted = g_array_new(FALSE, FALSE, sizeof(struct acceptance));
    return !path || parse_file(config, rule_paths, error) ? g_steal_pointer(&config) : NULL;
}

void config_free(Config *config)
{
    g_string_free(config->category_rules, TRUE);
    g_array_unref(config->budgets);
    g_array_unref(config->accepted);
    g_free(config);
}

/* Whether the glob matches all of `name`, or all that follows one of the separators in it. */
static gboolean matches_end(const char *glob, const char *name, const char *separators)
{
    g_autofree char *valid = text_valid(name);
    g_autofree char *lower = g_utf8_strdown(valid, -1);
    g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(glob);
    for (const char *at = lower; *at; at++)
        if ((at == lower || strchr(separators, at[-1])) && g_pattern_spec_match_string(pattern, at))
            return TRUE;
    return FALSE;
}

gboolean acceptance_matches(const struct acceptance *acceptance, const char *rule,
                            const struct origin *origin)
{
    const struct frame *frame = origin->location;
    if (strcmp(rule, acceptance->rule) != 0 ||
        (acceptance->operation && !matches_end(acceptance->operation, origin->operation, ".")))
        return FALSE;
    gboolean in_file =
        matches_end(acceptance->file, frame->path[0] ? frame->path : frame->file, "/");
    gboolean in_function = matches_end(acceptance->function, frame->function, ".:");
    return acceptance->is_either ? in_file || in_function : in_file && in_function;
}
