/* What a SARIF viewer says of a rule, apart from any one result. */
#include "output/ci/sarif_rules.h"

#include <glib.h>
#include <string.h>

#include "base/text.h"
#include "rules/rules.h"

/* Results that come from no rule and no count. */
static const struct rule_text {
    const char *rule, *level, *title, *description, *help;
} texts[] = {
    {"budget", "error", "Over budget", "A figure is above the budget that the config sets for it.",
     "Bring the figure down, or raise the budget in the config."},
    {"calls", "error", "More calls of a counted function",
     "A function named with --count is called more often than in the baseline.",
     "Remove the new calls, or update the baseline with stalltrace baseline."},
    {RULE_INCONCLUSIVE, "error", "Inconclusive run",
     "The recording cannot clear the job, so the absence of other results means nothing.",
     "Remove the cause that the message gives, and record again."},
};

json_t *sarif_rule(const char *rule)
{
    g_autofree char *title = g_strdup_printf("A rise in %s", rule);
    struct rule_text text = {rule, "error", title, title, title};
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++) {
        if (strcmp(count_table[count].name, rule) != 0)
            continue;
        text.description = text_intern("It counts %s.", count_table[count].description);
        text.help = count_fix(count);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (strcmp(texts[i].rule, rule) == 0)
            text = texts[i];
    const struct rule *own = rule_named(rule);
    if (own)
        text = (struct rule_text){rule, severity_name(own->severity), own->title, own->message,
                                  own->fix};
    return json_pack("{ss s{ss} s{ss} s{ss} s{ss} s{s[s]}}", "id", rule, "shortDescription", "text",
                     text.title, "fullDescription", "text", text.description, "help", "text",
                     text.help, "defaultConfiguration", "level", text.level, "properties", "tags",
                     "performance");
}
