/* A PyTorch profiler trace, through the importer, the gate and every format. */
#include "pipeline.h"

static void add_seeds(GPtrArray *seeds)
{
    add_committed(seeds, "fuzz/seeds/*.profile*");
}

const struct target profile_target = {"profile", add_seeds, pipeline_import, mutate_json,
                                      .rounds = 60};
