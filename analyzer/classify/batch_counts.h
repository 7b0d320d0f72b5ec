/* How often a site behaved like the upload of the input batch, and how often it did not. An upload
 * is only a candidate until a later event, such as the start of the forward pass, shows which. */
#pragma once

#include <glib.h>

struct batch_counts {
    guint as_batch, as_other;
};

/* `candidates` has the struct batch_counts of each undecided upload's site. It is emptied. */
static inline void batch_counts_resolve(GPtrArray *candidates, gboolean are_batch)
{
    for (guint i = 0; i < candidates->len; i++) {
        struct batch_counts *counts = candidates->pdata[i];
        if (are_batch)
            counts->as_batch++;
        else
            counts->as_other++;
    }
    g_ptr_array_set_size(candidates, 0);
}

static inline gboolean batch_counts_are_mostly_batch(const struct batch_counts *counts)
{
    return counts->as_batch > counts->as_other;
}
