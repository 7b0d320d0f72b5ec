#include "tables/host_table.h"

const struct host_part_kind host_part_kinds[HOST_PARTS_SHOWN] = {
    {HOST_INPUT, HAS_INPUT_TIME, "input", "waiting for input"},
    {HOST_GC, HAS_HOST_TIME, "gc", "collecting garbage"},
    {HOST_COMPILE, HAS_HOST_TIME | HAS_COMPILES, "compile", "compiling"},
    {HOST_GPU, HAS_INPUT_TIME | HAS_SYNCS, "gpu", "waiting for the GPU"},
    {HOST_RANKS, HAS_HOST_TIME, "ranks", "waiting for other ranks"},
    {HOST_BLOCKED, HAS_HOST_TIME, "blocked", "blocked"},
    {HOST_RUNNING, HAS_HOST_TIME, "running", "running"},
};

const char *host_part_label(enum host_part part)
{
    for (guint i = 0; i < HOST_PARTS_SHOWN; i++)
        if (host_part_kinds[i].part == part)
            return host_part_kinds[i].label;
    return "the null device's work";
}

gboolean rank_has_host_time(const struct rank *rank)
{
    return !rank->process->is_helper && evidence_covers(rank->coverage.whole, HAS_INPUT_TIME);
}

/* With NCCL, a rank that is ahead waits for its own GPU, which waits for the others. */
static double waiting_ns(const struct host_row *row)
{
    return row->means.part_ns[HOST_RANKS] + row->means.part_ns[HOST_GPU];
}

void host_table_add_rank(struct host_table *table, const struct rank *rank)
{
    if (!rank_has_host_time(rank) || rank->steady.count == 0)
        return;
    const struct host_time *host = &rank->timeline->host;
    struct host_row row = {rank->process->rank, rank->coverage.whole, rank->steady.count,
                           (rank->trace->process.flags & PROCESS_NULL_DEVICE) != 0,
                           .means = host_means_of(&rank->steady)};
    for (guint i = 0; i < host->steps->len; i++)
        row.whole_compile_ns += (double)host_step_at(host, i)->part_ns[HOST_COMPILE];
    if (!table->rows)
        table->rows = g_array_new(FALSE, FALSE, sizeof row);
    g_array_append_val(table->rows, row);
    if (waiting_ns(&row) < waiting_ns(host_table_headline(table)))
        table->slowest = table->rows->len - 1;
}

void host_table_clear(struct host_table *table)
{
    g_clear_pointer(&table->rows, g_array_unref);
}

const struct host_row *host_table_headline(const struct host_table *table)
{
    return table->rows ? &g_array_index(table->rows, struct host_row, table->slowest) : NULL;
}

double host_row_other_ns(const struct host_row *row)
{
    double ns = 0;
    for (guint i = 0; i < HOST_PARTS_SHOWN; i++)
        if (!host_row_knows(row, &host_part_kinds[i]))
            ns += row->means.part_ns[host_part_kinds[i].part];
    return ns;
}
