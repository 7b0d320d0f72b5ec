#include "fuzz.h"

#define TARGET(name) &name##_target,
const struct target *const targets[] = {FUZZ_TARGETS NULL};

GPtrArray *target_seeds(const struct target *target)
{
    GPtrArray *seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    target->add_seeds(seeds);
    g_assert_cmpuint(seeds->len, >, 0);
    return seeds;
}
