/* A baseline file, on each side of the gate, through every format. */
#include "gate/baseline.h"
#include "pipeline.h"

static void add_seeds(GPtrArray *seeds)
{
    add_committed(seeds, "traces/*/baseline.json");
}

static gboolean run(const char *input, gsize size)
{
    const struct fixture *fixture = newest_fixture();
    g_autoptr(GError) error = NULL;
    g_autoptr(Digest) digest = baseline_read(scratch_write("input", input, size), &error);
    g_assert_true((digest == NULL) != (error == NULL));
    if (!digest)
        return FALSE;
    struct side side = {"input", NULL, digest};
    const struct side pairs[][2] = {
        {side, fixture->run}, {side, fixture->baseline}, {fixture->baseline, side}};
    guint turn = pipeline_turn(input, size);
    pipeline_judge(pairs[turn % 3][0], pairs[turn % 3][1], fixture->config, turn / 3);
    g_autoptr(Config) defaults = config_load(NULL, NULL, NULL);
    g_autoptr(Gate) with_itself = gate_new(side, side, defaults);
    g_assert_cmpuint(with_itself->outcomes[OUTCOME_REGRESSED], ==, 0);
    return TRUE;
}

const struct target baseline_target = {"baseline", add_seeds, run, mutate_json, .rounds = 100};
