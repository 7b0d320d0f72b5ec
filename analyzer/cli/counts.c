#include <stdio.h>

#include "cli/verbs.h"
#include "tables/count_table.h"

int verb_counts(int argc, char **argv)
{
    const struct usage usage = {
        "",
        "Lists the counts that a budget or a tolerance can name, with what\n"
        "each one is and what the gate does with it.\n\n"
        "  stalltrace counts",
        (const GOptionEntry[]){{0}}, FALSE};
    if (!parse_only_options(argc, argv, &usage))
        return EXIT_USAGE;
    const enum policy listed[] = {POLICY_BY_CAUSE, POLICY_SAME_JOB, POLICY_JOB, POLICY_SHOWN};
    for (size_t i = 0; i < G_N_ELEMENTS(listed); i++) {
        for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++) {
            const struct count_kind *kind = &count_table[count];
            if (kind->policy == listed[i])
                printf("%-18s %s%s\n%-18s %s\n", kind->name, kind->description,
                       kind->is_of_run ? "" : ", per step", "", policy_text(count));
        }
    }
    return EXIT_PASS;
}
