#include "cli/report_options.h"
#include "cli/verbs.h"

int verb_check(int argc, char **argv)
{
    static const int statuses[] = {[VERDICT_PASS] = EXIT_PASS,
                                   [VERDICT_FAIL] = EXIT_REGRESSION,
                                   [VERDICT_INCONCLUSIVE] = EXIT_INCONCLUSIVE};
    enum verdict verdict;
    const char *summary = "Reports on the recording in DIR. Exits 0 if it passes, 1 if it has an\n"
                          "error, 2 if it cannot be read and 3 if it is inconclusive.";
    return write_report(argc, argv, summary, &verdict) ? statuses[verdict] : EXIT_USAGE;
}
