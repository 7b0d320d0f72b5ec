/* The ranks of a group disagree on a collective. To save memory, each group keeps only one sequence
 * of calls, made by the first ranks to get that far, and where each rank first departs from it. */
#include "base/text.h"
#include "model/collectives.h"
#include "rules/rules.h"

enum {
    SIDES_SHOWN = 4
};

/* One collective. An operation of 0 stands for a rank that has ended well and makes no more. */
struct call {
    const struct origin *origin;
    guint64 bytes;
    guint32 step;
    guint8 operation, type;
    guint32 root;
};

/* One rank of one group. */
struct participant {
    const struct membership *member;
    guint agreed;         /* how many of its collectives are those of the sequence */
    gboolean departs;     /* its next call differs from the sequence */
    struct call call;     /* that call; or its last, if it does not depart */
    gboolean is_complete; /* it ended well, and all of its calls were recorded */
};

struct sequence {
    GArray *calls;
    GArray *participants;
};

typedef struct sequences {
    GHashTable *by_group;
    GPtrArray *all;
} Sequences;

static void sequence_free(void *data)
{
    g_array_unref(((struct sequence *)data)->calls);
    g_array_unref(((struct sequence *)data)->participants);
    g_free(data);
}

static void *start(void)
{
    Sequences made = {g_hash_table_new(NULL, NULL), g_ptr_array_new_with_free_func(sequence_free)};
    return g_memdup2(&made, sizeof made);
}

static void sequences_free(Sequences *sequences)
{
    g_hash_table_unref(sequences->by_group);
    g_ptr_array_unref(sequences->all);
    g_free(sequences);
}

static struct sequence *sequence_of(Sequences *sequences, const struct group *group)
{
    struct sequence *sequence = g_hash_table_lookup(sequences->by_group, group);
    if (!sequence) {
        sequence = g_new(struct sequence, 1);
        *sequence = (struct sequence){g_array_new(FALSE, FALSE, sizeof(struct call)),
                                      g_array_new(FALSE, FALSE, sizeof(struct participant))};
        g_hash_table_insert(sequences->by_group, (void *)group, sequence);
        g_ptr_array_add(sequences->all, sequence);
    }
    return sequence;
}

static gboolean same_call(const struct call *a, const struct call *b)
{
    return a->operation == b->operation && a->bytes == b->bytes && a->root == b->root &&
           (a->type == b->type || a->bytes == 0);
}

static void compare_next_call(struct participant *participant, GArray *calls,
                              const struct event *event)
{
    gboolean size_may_differ = collective_operation_of(event) == COLLECTIVE_ALL_TO_ALL &&
                               event->membership->group->backend == BACKEND_GLOO;
    participant->call = (struct call){event->origin,
                                      size_may_differ ? 0 : event->record.amount,
                                      event->step,
                                      event->record.collective.operation,
                                      event->record.collective.type,
                                      event->record.peer};
    if (participant->agreed == calls->len)
        g_array_append_val(calls, participant->call);
    participant->departs =
        !same_call(&participant->call, &g_array_index(calls, struct call, participant->agreed));
    if (!participant->departs)
        participant->agreed++;
}

static void add_rank(void *state, const struct rank *rank)
{
    Sequences *sequences = state;
    const GArray *memberships = rank->process->memberships;
    g_autofree struct participant *participants = g_new0(struct participant, memberships->len + 1);
    for (guint i = 1; i < memberships->len; i++)
        participants[i] =
            (struct participant){&g_array_index(memberships, struct membership, i),
                                 .is_complete = rank->process->ended_well && !rank->trace->totals};
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (!event->membership || collective_has_one_peer(event))
            continue;
        struct participant *participant = &participants[event->record.collective.group];
        /* A call that was refused, on a rank that carried on, never reached the others. */
        if (!participant->departs &&
            !(event->failed && (participant->is_complete || rank->trace->totals)))
            compare_next_call(participant, sequence_of(sequences, event->membership->group)->calls,
                              event);
    }
    for (guint i = 1; i < memberships->len; i++) {
        const struct group *group = participants[i].member->group;
        /* With too many members, the traces are of more than one job. */
        if (group->members->len <= group->size)
            g_array_append_val(sequence_of(sequences, group)->participants, participants[i]);
    }
}

/* Gives the participant's call at that position of the sequence. FALSE if that is not known. */
static gboolean call_at(const struct sequence *sequence, const struct participant *participant,
                        guint position, struct call *call)
{
    if (position < participant->agreed) {
        *call = g_array_index(sequence->calls, struct call, position);
        return TRUE;
    }
    *call = participant->departs ? participant->call : (struct call){0};
    return participant->departs || participant->is_complete;
}

static guint first_disagreement(const struct sequence *sequence)
{
    guint first = G_MAXUINT;
    for (guint i = 0; i < sequence->participants->len; i++) {
        const struct participant *participant =
            &g_array_index(sequence->participants, struct participant, i);
        if (participant->departs ||
            (participant->is_complete && participant->agreed < sequence->calls->len))
            first = MIN(first, participant->agreed);
    }
    return first;
}

/* The ranks that do the same at a disagreement. */
struct side {
    struct call call;
    GArray *ranks; /* int */
};

struct disagreement {
    const struct sequence *sequence;
    const struct membership *member; /* any one */
    guint position;
    GArray *sides; /* struct side, in the order of their lowest ranks */
};

static void side_clear(void *side)
{
    g_array_unref(((struct side *)side)->ranks);
}

static const struct side *side_at(const GArray *sides, guint index)
{
    return &g_array_index(sides, struct side, index);
}

static GArray *find_sides(const struct sequence *sequence, guint position)
{
    GArray *sides = g_array_new(FALSE, FALSE, sizeof(struct side));
    g_array_set_clear_func(sides, side_clear);
    for (guint i = 0; i < sequence->participants->len; i++) {
        const struct participant *participant =
            &g_array_index(sequence->participants, struct participant, i);
        struct call call;
        if (!call_at(sequence, participant, position, &call))
            continue;
        guint index = 0;
        while (index < sides->len && !same_call(&side_at(sides, index)->call, &call))
            index++;
        if (index == sides->len)
            g_array_append_vals(sides, &(struct side){call, g_array_new(FALSE, FALSE, sizeof(int))},
                                1);
        g_array_append_val(side_at(sides, index)->ranks, participant->member->process->rank);
    }
    return sides;
}

/* More than half of the whole group, or NULL. Ranks with no trace might be on any side. */
static const struct side *find_majority(const struct disagreement *disagreement)
{
    for (guint i = 0; i < disagreement->sides->len; i++)
        if (2 * side_at(disagreement->sides, i)->ranks->len > disagreement->member->group->size)
            return side_at(disagreement->sides, i);
    return NULL;
}

static char *describe(const struct call *call)
{
    if (!call->operation)
        return g_strdup("nothing more");
    const struct frame *frame = call->origin->user ? call->origin->user : call->origin->location;
    return g_strdup_printf("%s of %" G_GUINT64_FORMAT " bytes (%s:%u)",
                           collective_name(call->operation), call->bytes, frame->file, frame->line);
}

/* The words that tell two different calls apart if their descriptions are the same, or else "". */
static const char *hidden_difference(const struct call *a, const struct call *b)
{
    if (a->operation != b->operation || a->bytes != b->bytes)
        return "";
    return a->root != b->root ? ", with another root," : ", of another type,";
}

/* `explanation` says which ranks make which call. */
static struct finding mismatch(const struct disagreement *disagreement, const struct call *shown,
                               const char *explanation)
{
    g_autofree char *message = g_strdup_printf(
        "The ranks of a group of %u disagree on its collective number %u, in step %u%s. On a GPU "
        "that hangs, or mixes up data.%s",
        disagreement->member->group->size, disagreement->position + 1, shown->step + 1, explanation,
        disagreement->member->process->record.flags & PROCESS_NULL_DEVICE
            ? " On the null device, a branch on an uncomputed value may be the cause."
            : "");
    struct finding finding = finding_new(&collective_mismatch, shown->origin);
    finding.total = 1;
    finding.message = g_intern_string(message);
    finding.fix = "make every rank call the same collectives in the same order. Look for a branch "
                  "on the rank or on the data, and for ranks with fewer batches.";
    return finding;
}

static void blame_minority(const struct disagreement *disagreement, const struct call *usual,
                           GArray *findings)
{
    g_autofree char *there = describe(usual);
    for (guint i = 0; i < disagreement->sequence->participants->len; i++) {
        const struct participant *participant =
            &g_array_index(disagreement->sequence->participants, struct participant, i);
        struct call own;
        if (!call_at(disagreement->sequence, participant, disagreement->position, &own) ||
            same_call(&own, usual))
            continue;
        g_autofree char *here = describe(&own);
        g_autofree char *explanation = g_strdup_printf(": %s here, but %s%s on the others", here,
                                                       there, hidden_difference(&own, usual));
        struct finding finding = mismatch(disagreement, own.operation ? &own : usual, explanation);
        finding.rank = participant->member->process->rank;
        g_array_append_val(findings, finding);
    }
}

static void append_side(GString *explanation, const GArray *sides, guint index)
{
    const struct side *side = side_at(sides, index);
    const char *difference = "";
    for (guint i = 0; i < index && !difference[0]; i++)
        difference = hidden_difference(&side_at(sides, i)->call, &side->call);
    g_autofree char *description = describe(&side->call);
    g_autofree char *ranks = text_ranges(side->ranks);
    g_string_append_printf(explanation, "%s%s%s on ", index ? "; " : "", description, difference);
    if (ranks)
        g_string_append_printf(explanation, "%s %s", text_rank_noun(ranks), ranks);
    else
        g_string_append_printf(explanation, "%u rank%s", side->ranks->len,
                               text_plural(side->ranks->len));
}

/* With no majority, every rank gets the same finding, so that the report blames none of them. */
static void show_all_sides(const struct disagreement *disagreement, GArray *findings)
{
    const GArray *sides = disagreement->sides;
    g_autoptr(GString) explanation = g_string_new(", and no side has a majority: ");
    guint named = MIN(sides->len, SIDES_SHOWN);
    for (guint i = 0; i < named; i++)
        append_side(explanation, sides, i);
    if (sides->len > named)
        g_string_append_printf(explanation, "; and %u more side%s", sides->len - named,
                               text_plural(sides->len - named));
    /* At most one side makes no call. */
    const struct call *last = &side_at(sides, named - 1)->call;
    struct finding finding =
        mismatch(disagreement, last->operation ? last : &side_at(sides, 0)->call, explanation->str);
    for (guint i = 0; i < sides->len; i++) {
        for (guint j = 0; j < side_at(sides, i)->ranks->len; j++) {
            finding.rank = g_array_index(side_at(sides, i)->ranks, int, j);
            g_array_append_val(findings, finding);
        }
    }
}

/* Appends a finding for each rank that is in the minority at a group's first disagreement, or for
 * every rank if there is no majority. */
static void finish(void *state, GArray *findings)
{
    Sequences *sequences = state;
    for (guint i = 0; i < sequences->all->len; i++) {
        const struct sequence *sequence = sequences->all->pdata[i];
        guint position = first_disagreement(sequence);
        g_autoptr(GArray) sides = position == G_MAXUINT ? NULL : find_sides(sequence, position);
        if (!sides || sides->len < 2)
            continue;
        const struct disagreement disagreement = {
            sequence, g_array_index(sequence->participants, struct participant, 0).member, position,
            sides};
        const struct side *majority = find_majority(&disagreement);
        if (majority)
            blame_minority(&disagreement, &majority->call, findings);
        else
            show_all_sides(&disagreement, findings);
    }
    sequences_free(sequences);
}

// clang-format off
static const char change[] =
    " for x in batches:\n"
    "     loss = step(x)\n"
    "-    dist.all_reduce(loss.repeat(1 + rank))\n"
    "+    dist.all_reduce(loss)\n";

static const char details[] =
    "On a GPU this hangs the job, or mixes up data. It also fires for another type or root,\n"
    "and when one rank ends well while others go on. The finding is at the first such call,\n"
    "on the ranks that differ from the majority. With no majority it gives each side.\n"
    "\n"
    "These are not compared: sends and receives, the kind of reduction, the order of calls on\n"
    "different groups, and what a killed rank never reached.\n";
// clang-format on

const struct rule collective_mismatch = {
    .name = "collective-mismatch",
    .title = "Ranks disagree on a collective",
    .severity = SEVERITY_ERROR,
    .message = "A group's ranks differ in the operation, size or order of their collectives.",
    .fix = "Make every rank of the group take the same path to its collectives.",
    .example = {change, "error  collective-mismatch  NET  1 in the run, on ranks 0-1"},
    .details = details,
    .needs = HAS_WHOLE_RUN,
    .across_ranks = {.start = start, .add_rank = add_rank, .finish = finish},
    .count_varies = TRUE,
};
