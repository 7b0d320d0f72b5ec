/* Everything that a report says about one trace directory. */
#pragma once

#include "detect/counted_calls.h"
#include "detect/counters.h"
#include "detect/finding.h"
#include "detect/hook_table.h"
#include "detect/memory_peak.h"
#include "detect/notices.h"

enum device {
    DEVICE_NONE,
    DEVICE_GPU,
    DEVICE_NULL,
};

enum verdict {
    VERDICT_PASS,
    VERDICT_FAIL,
    VERDICT_INCONCLUSIVE,
};

typedef struct analysis {
    enum verdict verdict;
    gboolean is_complete;
    enum device device;
    guint ranks;

    /* Of the rank with the fewest steady steps, among those that have steps. */
    enum step_source step_source;
    guint steps, warm_up_steps, merged_steps, steady_steps;

    struct counts counts;
    struct hook_table hooks;
    struct memory_peak memory;
    GArray *counted_calls; /* struct counted_calls */
    GArray *findings;      /* struct finding, the one to fix first at the front */
    guint severities[SEVERITY_COUNT];
    GPtrArray *notices;

    Rules *rules;
    StackTable *stacks;
    Classifier *classifier;
} Analysis;

/* Fails if the directory holds nothing that can be read. Saves names into it where it can. */
Analysis *analyse(const char *directory, const char *const *rule_paths, GError **error);
void analysis_free(Analysis *analysis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

const char *device_name(enum device device);
const char *verdict_name(enum verdict verdict);
