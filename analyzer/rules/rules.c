#include "detect/finding.h"

const struct rule *const all_rules[] = {
    &sync_h2d_copy,
    &sync_d2h_copy,
    &explicit_sync,
    &pageable_async_copy,
    &repeated_upload,
    &small_collectives,
    &per_hook_work,
    &allocator_churn,
    &memory_growth,
    &repeated_gather,
    &reduce_during_accumulation,
    &collective_mismatch,
    NULL,
};
