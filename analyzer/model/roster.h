/* Who is in a job: which trace is which rank, on which host, and in which groups. It comes from a
 * first reading of every trace, so that each can then be analysed alone. */
#pragma once

#include "trace/trace.h"

struct group {
    enum backend backend;
    guint size;
    guint hosts;
    GPtrArray *members; /* struct membership, by rank in the group */
    gboolean is_whole;  /* each of its ranks is there, once */
};

struct membership {
    struct group_record record;
    struct group *group;
    const struct process *process;
    const char *host;  /* interned */
    guint rank;        /* in the group */
    guint near, far;   /* the other members on this host, and on others */
    gboolean is_alone; /* in a group of one, in a job of more */
};

struct process {
    char *path;
    guint directory;
    struct process_record record; /* zeros if the trace cannot be read */
    int rank;                     /* in the job; -1 if it is not known */
    gsize whole_bytes;            /* in the first reading */
    gboolean has_steps, ended_well;
    gboolean is_superseded; /* by a later attempt */
    gboolean is_helper;     /* such as a DataLoader worker, which inherits its parent's rank */
    GArray *memberships;    /* struct membership, by the trace's numbers */
};

typedef struct roster {
    GPtrArray *processes; /* struct process, by rank */
    GPtrArray *groups;    /* struct group */
    guint world_size;     /* 0 if it is not known */
    GArray *missing;      /* int: ranks of the world that have no trace */
    GArray *repeated;     /* int: ranks that several processes have */
    gboolean is_settled;
} Roster;

Roster *roster_new(void);
void roster_free(Roster *roster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Roster, roster_free)

/* `trace` is NULL if the file cannot be read. */
void roster_add(Roster *roster, const char *path, guint directory, const Trace *trace);

/* Sorts the processes, finds the helpers, the restarts and the missing ranks, and joins the groups.
 * Adding a process afterwards, or settling twice, fails an assertion. */
void roster_settle(Roster *roster);
