/* Prints "LINE CATEGORY" for each launch and wait in a recording that has a line of the job's. */
#include <stdio.h>

#include "job/analysis.h"

static void print_rank(const Analysis *analysis, const struct rank *rank, void *data)
{
    (void)data;
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        const struct origin *origin = event->origin;
        if (origin->user && (event->record.kind == EVENT_LAUNCH || event->wait.kind))
            printf("%u %s\n", origin->user->line,
                   category_name(analysis->categories, origin->category));
    }
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    const struct analysis_request request = {.directories = (const char *[]){argv[1], NULL},
                                             .rule_paths = (const char *const *)argv + 2,
                                             .extras.visit = print_rank};
    g_autoptr(Analysis) analysis = analyse_job(&request, NULL);
    return analysis ? 0 : 1;
}
