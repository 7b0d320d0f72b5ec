#include "rank/precision.h"

const char *narrowest_float(guint64 types)
{
    static const struct {
        guint64 bits; /* by the numbers of c10::ScalarType */
        const char *name;
    } floats[] = {
        {0xfULL << 23, "float8"}, {1ULL << 5, "float16"}, {1ULL << 15, "bfloat16"},
        {1ULL << 6, "float32"},   {1ULL << 7, "float64"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(floats); i++)
        if (types & floats[i].bits)
            return floats[i].name;
    return NULL;
}

const char *rank_precision(const struct rank *rank)
{
    const GArray *passes = rank->timeline->passes;
    guint64 types = 0;
    for (guint i = 0; i < passes->len; i++) {
        const struct pass *pass = &g_array_index(passes, struct pass, i);
        types |= pass->job.saved_types | pass->job.gradient_types;
    }
    return narrowest_float(types);
}
