/* A rule whose finding has no line and no figures, and that old recordings cannot serve. */
#include "rules/rules.h"

extern const struct rule whole_job;

static void examine(const struct rank *rank, GArray *findings)
{
    struct finding finding = finding_new(&whole_job, NULL);
    if (rank->steady.count > 0)
        g_array_append_val(findings, finding);
}

const struct rule whole_job = {
    .name = "whole-job",
    .title = "A job with steps",
    .severity = SEVERITY_WARNING,
    .message = "The job has steady steps.",
    .fix = "CPU tensors are of no help.",
    .needs = HAS_CPU_TENSORS,
    .examine = examine,
};
