#include "cli/report_options.h"
#include "cli/verbs.h"

int verb_check(int argc, char **argv)
{
    static const int statuses[] = {[VERDICT_PASS] = EXIT_PASS,
                                   [VERDICT_FAIL] = EXIT_REGRESSION,
                                   [VERDICT_INCONCLUSIVE] = EXIT_INCONCLUSIVE};
    enum verdict verdict;
    const char *summary =
        "Judges the recording in DIR. With no baseline, an error fails it; with one, a\n"
        "new finding or a count that rose. So does an exceeded budget. Exits 0\n"
        "(pass), 1 (fail), 2 (bad usage or input) or 3 (inconclusive).\n\n"
        "  stalltrace check\n"
        "  stalltrace check --baseline baselines/small.json --format github\n"
        "  stalltrace check --no-baseline";
    return write_report(argc, argv, FOR_CHECK, summary, &verdict) ? statuses[verdict] : EXIT_USAGE;
}
