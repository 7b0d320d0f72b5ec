#include "cli/inputs.h"
#include "cli/report_options.h"
#include "cli/verbs.h"

int verb_diff(int argc, char **argv)
{
    enum verdict verdict;
    const char *summary =
        "Shows what changed between two runs. Each is a recording's directory or a\n"
        "baseline. It exits 0 whatever it finds; `check` is the gate.\n\n"
        "  stalltrace diff before/ after/\n"
        "  stalltrace diff " DEFAULT_BASELINE " stalltrace-out";
    return write_report(argc, argv, FOR_DIFF, summary, &verdict) ? EXIT_PASS : EXIT_USAGE;
}
