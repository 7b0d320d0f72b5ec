#include "tables/outliers.h"

#include "base/sample.h"
#include "base/text.h"

static guint64 value_of(const GArray *ranks, guint index, enum counter counter)
{
    return g_array_index(ranks, struct rank_counters, index).per_step.value[counter];
}

static void add_outliers(GArray *outliers, const GArray *ranks, enum counter counter)
{
    struct sample values = {0};
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ranks->len; i++)
        sample_add(&values, value_of(ranks, i, counter), 1);
    guint64 usual = sample_mode(&values);
    sample_clear(&values);
    for (guint i = 0; i < ranks->len; i++) {
        struct outlier outlier = {counter, value_of(ranks, i, counter), usual, NULL};
        if (outlier.value == usual || !g_hash_table_add(done, GSIZE_TO_POINTER(outlier.value)))
            continue;
        g_autoptr(GArray) alike = g_array_new(FALSE, FALSE, sizeof(int));
        for (guint j = i; j < ranks->len; j++)
            if (value_of(ranks, j, counter) == outlier.value)
                g_array_append_val(alike, g_array_index(ranks, struct rank_counters, j).rank);
        outlier.ranks = text_interned_ranges(alike);
        if (outlier.ranks)
            g_array_append_val(outliers, outlier);
    }
}

GArray *find_outliers(const GArray *ranks)
{
    static const enum counter compared[] = {COUNTER_SYNCS, COUNTER_H2D_COPIES, COUNTER_D2H_COPIES,
                                            COUNTER_COLLECTIVES, COUNTER_LAUNCHES};
    GArray *outliers = g_array_new(FALSE, FALSE, sizeof(struct outlier));
    for (size_t i = 0; i < G_N_ELEMENTS(compared); i++)
        add_outliers(outliers, ranks, compared[i]);
    return outliers;
}
