#include "cli/report_options.h"
#include "cli/verbs.h"

int verb_report(int argc, char **argv)
{
    enum verdict verdict;
    const char *summary = "Shows what the recording in DIR found:\n\n"
                          "  stalltrace report --stacks";
    return write_report(argc, argv, FOR_REPORT, summary, &verdict) ? EXIT_PASS : EXIT_USAGE;
}
