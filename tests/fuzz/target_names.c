/* A names.json, beside the traces that it was saved for, through the gate and every format. */
#include "pipeline.h"
#include "records.h"
#include "symbols/names.h"

static void add_seeds(GPtrArray *seeds)
{
    g_autofree char *path = g_build_filename(newest_fixture()->folder, NAMES_FILE, NULL);
    g_ptr_array_add(seeds, committed_file(path));
}

static gboolean run(const char *input, gsize size)
{
    g_autoptr(GBytes) job = job_input(newest_fixture()->folder);
    job_write(g_bytes_get_data(job, NULL), g_bytes_get_size(job));
    scratch_write(NAMES_FILE, input, size);
    g_assert_true(
        pipeline_run(pipeline_turn(input, size))); /* whatever the names, there is a report */
    return TRUE;
}

const struct target names_target = {"names", add_seeds, run, mutate_json, .rounds = 6};
