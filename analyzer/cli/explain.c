#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "rules/rules.h"

#define EXAMPLE_NAMES                                                                              \
    "Lines with `-` have the fault, and lines with `+` fix it. `model` is 16 linear layers, and\n" \
    "`step(x)` is a forward pass, a backward pass and an update.\n"

/* What holds for every rule. It opens docs/rules.md. */
static const char introduction[] =
    "# Rules\n"
    "\n"
    "A finding is one rule at one line. `stalltrace explain RULE` prints a rule's entry, and\n"
    "`stalltrace explain --all` this page. A finding is less severe than its entry says in these\n"
    "cases:\n"
    "\n"
    "- A line that fires in under half of the steady steps is a note. It can be a warning if it\n"
    "  waits twice as often as the job steps, as a rollout may. Where updates alternate, as in a\n"
    "  GAN, half of one optimizer's steps are enough, if it makes an eighth of all steps.\n"
    "- A line that fires only in warm-up or after the last step is left out. If it waits twice as\n"
    "  often as the job steps, it is a note.\n"
    "- A wait on a background thread is a note.\n"
    "- A finding inside a ready-made layer, such as SyncBatchNorm, is at most a warning.\n"
    "\n"
    "Each entry has an example.\n" EXAMPLE_NAMES;

static void print_entry(const struct rule *rule, gboolean stands_alone)
{
    printf("## %s\n\n**%s**, usually %s %s. %s\n\nFix: %s\n", rule->name, rule->title,
           rule->severity == SEVERITY_ERROR ? "an" : "a", severity_name(rule->severity),
           rule->message, rule->fix);
    if (rule->example.change)
        printf("\n%s```diff\n%s```\n\nThis fault is reported as `%s`.\n",
               stands_alone ? EXAMPLE_NAMES "\n" : "", rule->example.change, rule->example.report);
    if (rule->details)
        printf("\n%s", rule->details);
}

static void print_page(void)
{
    fputs(introduction, stdout);
    for (const struct rule *const *rule = all_rules; *rule; rule++) {
        putchar('\n');
        print_entry(*rule, FALSE);
    }
}

static void print_list(void)
{
    for (const struct rule *const *rule = all_rules; *rule; rule++)
        printf("%-27s %-8s %s\n", (*rule)->name, severity_name((*rule)->severity), (*rule)->title);
    puts("\n'stalltrace explain RULE' says more about one.");
}

/* Whether the word is a misspelling of the rule's name, or begins words of its entry. */
static gboolean may_mean(const char *word, const struct rule *rule)
{
    g_autofree char *entry = g_strjoin(" ", rule->name, rule->title, rule->details, NULL);
    return text_edit_distance(word, rule->name) <= strlen(rule->name) / 4 ||
           (strlen(word) > 2 && g_str_match_string(word, entry, FALSE));
}

static void complain_of_unknown(const char *word)
{
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++) {
        if (g_ascii_strcasecmp(word, count_table[count].name) == 0) {
            complain("'%s' is not a rule, but the count of %s. See stalltrace counts", word,
                     count_table[count].description);
            return;
        }
    }
    g_autoptr(GString) guesses = g_string_new(NULL);
    for (const struct rule *const *rule = all_rules; *rule; rule++)
        if (may_mean(word, *rule))
            g_string_append_printf(guesses, "%s%s", guesses->len ? " or " : " Did you mean ",
                                   (*rule)->name);
    complain("'%s' is not a rule.%s%s For a list, run: stalltrace explain", word, guesses->str,
             guesses->len ? "?" : "");
}

static int explain(const char *word)
{
    g_autofree char *name = g_ascii_strdown(word, -1);
    const struct rule *rule = rule_named(name);
    if (rule)
        print_entry(rule, TRUE);
    else
        complain_of_unknown(word);
    return rule ? EXIT_PASS : EXIT_USAGE;
}

int verb_explain(int argc, char **argv)
{
    gboolean all = FALSE;
    const GOptionEntry entries[] = {
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, "Explain every rule", NULL},
        {0},
    };
    const struct usage usage = {"[RULE]",
                                "Says what a rule finds, how severe that is, and how to fix it.\n"
                                "With no RULE, it lists the rules.\n\n"
                                "  stalltrace explain\n"
                                "  stalltrace explain sync-d2h-copy",
                                entries, FALSE};
    g_auto(GStrv) words = parse_arguments(argc, argv, &usage);
    if (!words)
        return EXIT_USAGE;
    if (g_strv_length(words) + (all ? 1 : 0) > 1) {
        complain("explain takes one rule, or --all");
        return EXIT_USAGE;
    }
    if (words[0])
        return explain(words[0]);
    if (all)
        print_page();
    else
        print_list();
    return EXIT_PASS;
}
