/* The settings that the job trained with, and its GPU. */
#pragma once

#include "rank/rank.h"

struct setting_row {
    const char *value; /* interned. NULL if it was not recorded, or is a variable that is not set */
    const struct origin *origin; /* of the line that set it, or NULL */
    gboolean is_on;
    gboolean varies; /* in steady steps */
};

/* Zero it to start. Where ranks differ, it has the first on which the setting is on. */
struct setting_table {
    struct setting_row rows[SETTING_COUNT];
    struct gpu_identity gpu; /* the first rank's that is known */
};

void setting_table_add_rank(struct setting_table *table, const struct rank *rank);

/* The line that asked for the value, outside PyTorch and os.environ. NULL if none is known. */
const struct origin *setting_origin(Classifier *classifier, const struct setting *setting);
