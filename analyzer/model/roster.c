#include "model/roster.h"

#include "base/containers.h"
#include "model/roster_groups.h"
#include "model/tail.h"

enum {
    MAX_WORLD_SIZE = 1 << 20 /* a larger one comes from a damaged trace */
};

static void process_free(void *data)
{
    struct process *process = data;
    g_array_unref(process->memberships);
    g_free(process->path);
    g_free(process);
}

static void group_free(void *data)
{
    g_ptr_array_unref(((struct group *)data)->members);
    g_free(data);
}

Roster *roster_new(void)
{
    Roster *roster = g_new0(Roster, 1);
    roster->processes = g_ptr_array_new_with_free_func(process_free);
    roster->groups = g_ptr_array_new_with_free_func(group_free);
    roster->missing = g_array_new(FALSE, FALSE, sizeof(int));
    roster->repeated = g_array_new(FALSE, FALSE, sizeof(int));
    return roster;
}

void roster_free(Roster *roster)
{
    g_ptr_array_unref(roster->processes);
    g_ptr_array_unref(roster->groups);
    g_array_unref(roster->missing);
    g_array_unref(roster->repeated);
    g_free(roster);
}

/* Under torch.multiprocessing no environment variable gives the rank, so it is taken from the
 * process's largest group, unless the process holds several ranks of that group. */
static void take_rank_from_groups(struct process *process)
{
    const struct group_record *largest = NULL;
    gboolean holds_several = FALSE;
    for (guint i = 1; i < process->memberships->len; i++) {
        const struct group_record *group =
            &g_array_index(process->memberships, struct membership, i).record;
        holds_several = holds_several || (largest && group->key == largest->key);
        if (!largest || group->size > largest->size)
            largest = group;
    }
    if (largest && !holds_several && largest->size > MAX(process->record.world_size, 1) &&
        largest->place >= 0) {
        process->rank = largest->place;
        process->record.world_size = largest->size;
    }
}

static gboolean ends_a_step(const Trace *trace)
{
    for (guint i = 0; i < trace->events->len; i++) {
        guint kind = g_array_index(trace->events, struct trace_event, i).record.kind;
        if (kind == EVENT_OPTIMIZER_END || kind == EVENT_NAMED_STEP_END)
            return TRUE;
    }
    return tail_steps(trace) > 0;
}

void roster_add(Roster *roster, const char *path, guint directory, const Trace *trace)
{
    g_assert(!roster->is_settled);
    struct process *process = g_new(struct process, 1);
    *process = (struct process){g_strdup(path), directory, .rank = -1,
                                .memberships = g_array_new(FALSE, TRUE, sizeof(struct membership))};
    g_ptr_array_add(roster->processes, process);
    if (!trace)
        return;
    process->record = trace->process;
    process->rank = MAX(trace->process.rank, -1);
    process->whole_bytes = trace->whole_bytes;
    process->has_steps = ends_a_step(trace);
    process->ended_well = trace->ending == TRACE_FINISHED && trace->exit_status == 0;
    g_array_set_size(process->memberships, trace->groups->len);
    for (guint i = 1; i < trace->groups->len; i++) {
        const struct trace_group *group = &g_array_index(trace->groups, struct trace_group, i);
        g_array_index(process->memberships, struct membership, i) = (struct membership){
            group->record, .process = process, .host = g_intern_string(group->host)};
    }
    take_rank_from_groups(process);
}

static int compare_processes(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left;
    const struct process *b = *(struct process *const *)right;
    /* As unsigned, an unknown rank of -1 sorts last. */
    if (a->rank != b->rank)
        return COMPARE((guint)a->rank, (guint)b->rank);
    return COMPARE(a->record.start_unix_ns, b->record.start_unix_ns);
}

static gboolean takes_part(const struct process *process)
{
    return process->has_steps || process->memberships->len > 1;
}

/* Whether torchrun started `later` to replace `earlier`. Its restart count does not rise when a
 * change of hosts caused the restart, so a process that failed also counts as replaced. */
static gboolean replaces(const struct process *later, const struct process *earlier)
{
    return earlier->record.agent && later->record.agent == earlier->record.agent &&
           later->has_steps && !earlier->ended_well;
}

/* The processes from `first` to `end` have the same rank, and are sorted by start time. */
static void settle_rank(Roster *roster, guint first, guint end, gboolean any_steps)
{
    struct process **processes = (struct process **)roster->processes->pdata;
    int rank = processes[first]->rank;
    gboolean has_trainer = FALSE, has_member = FALSE;
    guint members = 0;
    for (guint i = first; i < end && rank >= 0; i++) {
        for (guint later = i + 1; later < end && processes[i]->has_steps; later++)
            processes[i]->is_superseded |= replaces(processes[later], processes[i]);
        has_trainer |= processes[i]->has_steps && !processes[i]->is_superseded;
        has_member |= takes_part(processes[i]) && !processes[i]->is_superseded;
    }
    for (guint i = first; i < end; i++) {
        struct process *process = processes[i];
        /* Children inherit their parent's rank. So beside a process that trains, the others are
         * taken for its data loaders or checkpoint writers. */
        if (takes_part(process))
            process->is_helper = has_trainer && !process->has_steps;
        else if (rank < 0)
            process->is_helper = any_steps;
        else
            process->is_helper = has_member;
        if (takes_part(process) && !process->is_helper && !process->is_superseded)
            members++;
    }
    if (rank >= 0 && members > 1)
        g_array_append_val(roster->repeated, rank);
}

static void drop_earlier_attempts(const GPtrArray *processes)
{
    g_autoptr(GHashTable) latest = g_hash_table_new(g_int64_hash, g_int64_equal); /* by agent */
    for (guint i = 0; i < processes->len; i++) {
        struct process_record *record = &((struct process *)processes->pdata[i])->record;
        if (record->attempt > GPOINTER_TO_UINT(g_hash_table_lookup(latest, &record->agent)))
            g_hash_table_insert(latest, &record->agent, GUINT_TO_POINTER(record->attempt));
    }
    for (guint i = 0; i < processes->len; i++) {
        struct process *process = processes->pdata[i];
        guint last = GPOINTER_TO_UINT(g_hash_table_lookup(latest, &process->record.agent));
        process->is_superseded = process->record.agent && process->record.attempt < last;
    }
}

/* Finds the ranks that have no trace. A single process that has a world size but no peer in any
 * group, as with a fake process group, is taken to be the whole job. */
static void find_missing(Roster *roster)
{
    g_autoptr(GHashTable) present = g_hash_table_new(NULL, NULL);
    gboolean has_peers = FALSE;
    for (guint i = 0; i < roster->processes->len; i++) {
        const struct process *process = roster->processes->pdata[i];
        if (process->rank < 0 || process->is_superseded || process->is_helper)
            continue;
        g_hash_table_add(present, GINT_TO_POINTER(process->rank));
        if (process->record.world_size <= MAX_WORLD_SIZE)
            roster->world_size = MAX(roster->world_size, process->record.world_size);
        has_peers |= (process->record.flags & PROCESS_FROM_PROFILE) != 0; /* it may name no group */
        for (guint j = 1; j < process->memberships->len; j++)
            has_peers |= g_array_index(process->memberships, struct membership, j).record.size > 1;
    }
    if (!has_peers && g_hash_table_size(present) < 2)
        roster->world_size = 0;
    for (int rank = 0; rank < (int)roster->world_size; rank++)
        if (!g_hash_table_contains(present, GINT_TO_POINTER(rank)))
            g_array_append_val(roster->missing, rank);
}

void roster_settle(Roster *roster)
{
    g_assert(!roster->is_settled);
    GPtrArray *processes = roster->processes;
    gboolean any_steps = FALSE;
    g_ptr_array_sort(processes, compare_processes);
    drop_earlier_attempts(processes);
    for (guint i = 0; i < processes->len; i++)
        any_steps = any_steps || ((const struct process *)processes->pdata[i])->has_steps;
    for (guint first = 0, end = 0; first < processes->len; first = end) {
        int rank = ((const struct process *)processes->pdata[first])->rank;
        while (end < processes->len &&
               ((const struct process *)processes->pdata[end])->rank == rank)
            end++;
        settle_rank(roster, first, end, any_steps);
    }
    find_missing(roster);
    roster->is_settled = TRUE;
    roster_join_groups(roster);
}
