/* Joins each process's memberships into the job's groups, by their keys. */
#include "model/roster_groups.h"

#include "base/containers.h"

static guint rank_in_parent(const struct membership *member)
{
    return g_array_index(member->process->memberships, struct membership, member->record.parent)
        .rank;
}

/* NCCL orders a split by its key argument, and then by rank in the parent. */
static int compare_members(const void *left, const void *right)
{
    const struct membership *a = *(struct membership *const *)left;
    const struct membership *b = *(struct membership *const *)right;
    if (a->record.place != b->record.place)
        return COMPARE(a->record.place, b->record.place);
    return COMPARE(rank_in_parent(a), rank_in_parent(b));
}

static const char *host_of(const struct membership *member)
{
    const struct process *process = member->process;
    if (process->record.gpus_per_host == 0 || process->rank < 0)
        return member->host;
    g_autofree char *name =
        g_strdup_printf("pretend host %u", (guint)process->rank / process->record.gpus_per_host);
    return g_intern_string(name);
}

/* Whether the hosts of the member's group are known. Often only some ranks are profiled, and an
 * older profile does not name its host. */
static gboolean knows_hosts(const struct membership *member)
{
    return !(member->process->record.flags & PROCESS_FROM_PROFILE) ||
           (member->group->is_whole && member->host[0]);
}

static void settle_group(struct group *group, const Roster *roster)
{
    GPtrArray *members = group->members;
    g_autoptr(GHashTable) on_host = g_hash_table_new(NULL, NULL);
    g_ptr_array_sort(members, compare_members);
    gboolean is_split = group->size == 0;
    if (is_split)
        group->size = members->len;
    group->is_whole = members->len == group->size && !(is_split && roster->missing->len > 0);
    for (guint i = 0; i < members->len; i++) {
        struct membership *member = members->pdata[i];
        member->rank = is_split ? i : (guint)member->record.place;
        member->host = host_of(member);
        group->is_whole = group->is_whole && member->rank == i;
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(on_host, member->host));
        g_hash_table_insert(on_host, (void *)member->host, GUINT_TO_POINTER(count + 1));
    }
    group->hosts = g_hash_table_size(on_host);
    for (guint i = 0; i < members->len; i++)
        if (!knows_hosts(members->pdata[i]))
            group->hosts = 0;
    for (guint i = 0; i < members->len; i++) {
        struct membership *member = members->pdata[i];
        guint here = GPOINTER_TO_UINT(g_hash_table_lookup(on_host, member->host));
        member->near = MIN(here, group->size) - 1;
        member->far = MIN(members->len - here, group->size - 1 - member->near);
        if (group->hosts == 0)
            member->near = member->far = 0;
        member->is_alone =
            group->size == 1 && roster->world_size > 1 && (group->is_whole || !is_split);
    }
}

void roster_join_groups(Roster *roster)
{
    g_assert(roster->is_settled);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < roster->processes->len; i++) {
        const struct process *process = roster->processes->pdata[i];
        for (guint j = 1; j < process->memberships->len && !process->is_superseded; j++) {
            struct membership *member = &g_array_index(process->memberships, struct membership, j);
            /* A child process's gloo groups have the same keys as its parent's, so its keys are
             * inverted to keep them apart. */
            if (process->is_helper)
                member->record.key = ~member->record.key;
            struct group *group = g_hash_table_lookup(by_key, &member->record.key);
            if (!group) {
                group = g_new(struct group, 1);
                *group = (struct group){member->record.backend, member->record.size,
                                        .members = g_ptr_array_new()};
                g_ptr_array_add(roster->groups, group);
                g_hash_table_insert(by_key, &member->record.key, group);
            }
            member->group = group;
            g_ptr_array_add(group->members, member);
        }
    }
    /* A trace defines a parent group before its splits, so the parent's ranks are settled first. */
    for (guint i = 0; i < roster->groups->len; i++)
        settle_group(roster->groups->pdata[i], roster);
}
