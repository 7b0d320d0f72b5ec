/* Gives a finding the fix that its framework offers. The entries are in frameworks.ini, whose
 * opening comment describes them. */
#pragma once

#include "detect/finding.h"

typedef struct frameworks Frameworks;

Frameworks *frameworks_new(void);
void frameworks_free(Frameworks *frameworks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Frameworks, frameworks_free)

/* Applies the first entry that fits. `rank` is NULL for a finding of all ranks, and an entry that
 * asks about the job then does not fit. */
void frameworks_advise(const Frameworks *frameworks, const struct rank *rank,
                       struct finding *finding);
