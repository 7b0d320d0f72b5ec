#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "rules/rules.h"

/* What holds for every rule. It opens docs/rules.md. */
static const char introduction[] =
    "# Rules\n"
    "\n"
    "A finding is one rule at one line. `stalltrace explain RULE` prints a rule's entry, and\n"
    "`stalltrace explain --all` this page. Each entry has the rule's usual severity. A finding is\n"
    "less severe in these cases:\n"
    "\n"
    "- A line that fires in under half of the steady steps is a note. It can be a warning if its\n"
    "  waits recur and average two for each step, as a rollout's do. Where updates alternate, as "
    "in\n"
    "  a GAN, half of one update's steps are enough, if it ends an eighth of all steps.\n"
    "- A line that fires only in warm-up or after the last step is listed, as a note, only if it\n"
    "  waits that often.\n"
    "- A wait on a background thread is a note.\n"
    "- A finding inside a ready-made layer, such as SyncBatchNorm, is at most a warning.\n"
    "\n"
    "In the examples, lines with `-` have the fault and lines with `+` fix it. `model` is 16 "
    "linear\n"
    "layers, and `step(x)` is a forward pass, a backward pass and an update.\n";

static void print_entry(const struct rule *rule)
{
    printf("## %s\n\n**%s** (%s). %s\n\nFix: %s\n", rule->name, rule->title,
           severity_name(rule->severity), rule->message, rule->fix);
    if (rule->example.change)
        printf("\n```diff\n%s```\n\nThe fault is reported as `%s`.\n", rule->example.change,
               rule->example.report);
    if (rule->details)
        printf("\n%s", rule->details);
}

static void print_page(void)
{
    fputs(introduction, stdout);
    for (const struct rule *const *rule = all_rules; *rule; rule++) {
        putchar('\n');
        print_entry(*rule);
    }
}

static void print_list(void)
{
    for (const struct rule *const *rule = all_rules; *rule; rule++)
        printf("%-27s %-8s %s\n", (*rule)->name, severity_name((*rule)->severity), (*rule)->title);
    puts("\n'stalltrace explain RULE' says more about one.");
}

static int explain(const char *word)
{
    g_autofree char *name = g_ascii_strdown(word, -1);
    const struct rule *rule = rule_named(name);
    if (rule) {
        print_entry(rule);
        return EXIT_PASS;
    }
    g_autofree const char **names = rule_names();
    complain("'%s' is not a rule. Did you mean %s? stalltrace explain lists the rules, and "
             "stalltrace counts the counts",
             word, text_nearest(word, names));
    return EXIT_USAGE;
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
