/* The ranks of a group disagree on a collective. Only one sequence of calls is kept for each group,
 * and where each other rank first departs from it. */
#include "base/text.h"
#include "model/collectives.h"
#include "rules/rules.h"

enum {
    SIDES_SHOWN = 4
};

/* One collective call. An operation of 0 stands for a rank that has ended well and makes no more.
 */
struct item {
    const struct origin *origin;
    guint64 bytes;
    guint32 step;
    guint8 operation, type;
    guint32 root;
};

/* One rank of one group. */
struct party {
    const struct membership *member;
    guint agreed;      /* how many of its collectives are those of the sequence */
    gboolean departs;  /* it then makes `item` */
    struct item item;  /* else its last */
    gboolean is_final; /* it ended well. Otherwise it may have made calls that were not recorded. */
};

struct sequence {
    GArray *items;
    GArray *parties;
};

typedef struct sequences {
    GHashTable *by_group;
    GPtrArray *all;
} Sequences;

static void sequence_free(void *data)
{
    g_array_unref(((struct sequence *)data)->items);
    g_array_unref(((struct sequence *)data)->parties);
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
        *sequence = (struct sequence){g_array_new(FALSE, FALSE, sizeof(struct item)),
                                      g_array_new(FALSE, FALSE, sizeof(struct party))};
        g_hash_table_insert(sequences->by_group, (void *)group, sequence);
        g_ptr_array_add(sequences->all, sequence);
    }
    return sequence;
}

static gboolean same_item(const struct item *a, const struct item *b)
{
    return a->operation == b->operation && a->bytes == b->bytes && a->root == b->root &&
           (a->type == b->type || a->bytes == 0);
}

static void follow(struct party *party, GArray *items, const struct event *event)
{
    gboolean may_differ = collective_operation_of(event) == COLLECTIVE_ALL_TO_ALL &&
                          event->membership->group->backend == BACKEND_GLOO;
    party->item = (struct item){event->origin,
                                may_differ ? 0 : event->record.amount,
                                event->step,
                                event->record.collective.operation,
                                event->record.collective.type,
                                event->record.peer};
    if (party->agreed == items->len)
        g_array_append_val(items, party->item);
    party->departs = !same_item(&party->item, &g_array_index(items, struct item, party->agreed));
    party->agreed += !party->departs;
}

static void add_rank(void *state, const struct rank *rank)
{
    Sequences *sequences = state;
    const GArray *memberships = rank->process->memberships;
    g_autofree struct party *parties = g_new0(struct party, memberships->len + 1);
    for (guint i = 1; i < memberships->len; i++)
        parties[i] = (struct party){&g_array_index(memberships, struct membership, i),
                                    .is_final = rank->process->ended_well && !rank->trace->totals};
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (!event->membership || collective_has_one_peer(event))
            continue;
        struct party *party = &parties[event->record.collective.group];
        /* A call that was refused, on a rank that carried on, never reached the others. */
        if (!party->departs && !(event->failed && (party->is_final || rank->trace->totals)))
            follow(party, sequence_of(sequences, event->membership->group)->items, event);
    }
    for (guint i = 1; i < memberships->len; i++) {
        const struct group *group = parties[i].member->group;
        /* With too many members, the traces are of more than one job. */
        if (group->members->len <= group->size)
            g_array_append_val(sequence_of(sequences, group)->parties, parties[i]);
    }
}

/* FALSE if what the party does at that place is not known. */
static gboolean item_at(const struct sequence *sequence, const struct party *party, guint place,
                        struct item *item)
{
    *item = place < party->agreed ? g_array_index(sequence->items, struct item, place)
            : party->departs      ? party->item
                                  : (struct item){0};
    return place < party->agreed || party->departs || party->is_final;
}

static guint first_disagreement(const struct sequence *sequence)
{
    guint first = G_MAXUINT;
    for (guint i = 0; i < sequence->parties->len; i++) {
        const struct party *party = &g_array_index(sequence->parties, struct party, i);
        if (party->departs || (party->is_final && party->agreed < sequence->items->len))
            first = MIN(first, party->agreed);
    }
    return first;
}

/* The ranks that do the same at a disagreement. */
struct side {
    struct item item;
    GArray *ranks; /* int */
};

struct dispute {
    const struct sequence *sequence;
    const struct membership *member; /* any one */
    guint place;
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

static GArray *find_sides(const struct sequence *sequence, guint place)
{
    GArray *sides = g_array_new(FALSE, FALSE, sizeof(struct side));
    g_array_set_clear_func(sides, side_clear);
    for (guint i = 0; i < sequence->parties->len; i++) {
        const struct party *party = &g_array_index(sequence->parties, struct party, i);
        struct item item;
        if (!item_at(sequence, party, place, &item))
            continue;
        guint index = 0;
        while (index < sides->len && !same_item(&side_at(sides, index)->item, &item))
            index++;
        if (index == sides->len)
            g_array_append_vals(sides, &(struct side){item, g_array_new(FALSE, FALSE, sizeof(int))},
                                1);
        g_array_append_val(side_at(sides, index)->ranks, party->member->process->rank);
    }
    return sides;
}

/* More than half of the whole group, or NULL. Ranks with no trace might be on any side. */
static const struct side *find_majority(const struct dispute *dispute)
{
    for (guint i = 0; i < dispute->sides->len; i++)
        if (2 * side_at(dispute->sides, i)->ranks->len > dispute->member->group->size)
            return side_at(dispute->sides, i);
    return NULL;
}

static char *describe(const struct item *item)
{
    if (!item->operation)
        return g_strdup("nothing more");
    const struct frame *place = item->origin->user ? item->origin->user : item->origin->location;
    return g_strdup_printf("%s of %" G_GUINT64_FORMAT " bytes (%s:%u)",
                           collective_name(item->operation), item->bytes, place->file, place->line);
}

/* What tells two different items apart where their descriptions do not. */
static const char *hidden_difference(const struct item *a, const struct item *b)
{
    if (a->operation != b->operation || a->bytes != b->bytes)
        return "";
    return a->root != b->root ? ", with another root," : ", of another type,";
}

/* `account` says who does what. */
static struct finding mismatch(const struct dispute *dispute, const struct item *shown,
                               const char *account)
{
    g_autofree char *message = g_strdup_printf(
        "The ranks of a group of %u disagree on its collective number %u, in step %u%s. On a GPU "
        "that hangs, or mixes up data.%s",
        dispute->member->group->size, dispute->place + 1, shown->step + 1, account,
        dispute->member->process->record.flags & PROCESS_NULL_DEVICE
            ? " On the null device, a branch on an uncomputed value may be the cause."
            : "");
    struct finding finding = finding_new(&collective_mismatch, shown->origin);
    finding.total = 1;
    finding.message = g_intern_string(message);
    finding.fix = "make every rank call the same collectives in the same order. Look for a branch "
                  "on the rank or on the data, and for ranks with fewer batches.";
    return finding;
}

static void blame_minority(const struct dispute *dispute, const struct item *usual,
                           GArray *findings)
{
    g_autofree char *there = describe(usual);
    for (guint i = 0; i < dispute->sequence->parties->len; i++) {
        const struct party *party = &g_array_index(dispute->sequence->parties, struct party, i);
        struct item own;
        if (!item_at(dispute->sequence, party, dispute->place, &own) || same_item(&own, usual))
            continue;
        g_autofree char *here = describe(&own);
        g_autofree char *account = g_strdup_printf(": %s here, but %s%s on the others", here, there,
                                                   hidden_difference(&own, usual));
        struct finding finding = mismatch(dispute, own.operation ? &own : usual, account);
        finding.rank = party->member->process->rank;
        g_array_append_val(findings, finding);
    }
}

static void append_side(GString *account, const GArray *sides, guint index)
{
    const struct side *side = side_at(sides, index);
    const char *difference = "";
    for (guint i = 0; i < index && !difference[0]; i++)
        difference = hidden_difference(&side_at(sides, i)->item, &side->item);
    g_autofree char *call = describe(&side->item);
    g_autofree char *ranks = text_ranges(side->ranks);
    g_string_append_printf(account, "%s%s%s on ", index ? "; " : "", call, difference);
    if (ranks)
        g_string_append_printf(account, "%s %s", text_rank_noun(ranks), ranks);
    else
        g_string_append_printf(account, "%u rank%s", side->ranks->len,
                               text_plural(side->ranks->len));
}

/* Every rank gets the same finding, so they fold into one that singles out nobody. */
static void show_all_sides(const struct dispute *dispute, GArray *findings)
{
    const GArray *sides = dispute->sides;
    g_autoptr(GString) account = g_string_new(", and no side has a majority: ");
    guint named = MIN(sides->len, SIDES_SHOWN);
    for (guint i = 0; i < named; i++)
        append_side(account, sides, i);
    if (sides->len > named)
        g_string_append_printf(account, "; and %u more side%s", sides->len - named,
                               text_plural(sides->len - named));
    /* At most one side makes no call. */
    const struct item *last = &side_at(sides, named - 1)->item;
    struct finding finding =
        mismatch(dispute, last->operation ? last : &side_at(sides, 0)->item, account->str);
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
        guint place = first_disagreement(sequence);
        g_autoptr(GArray) sides = place == G_MAXUINT ? NULL : find_sides(sequence, place);
        if (!sides || sides->len < 2)
            continue;
        const struct dispute dispute = {
            sequence, g_array_index(sequence->parties, struct party, 0).member, place, sides};
        const struct side *majority = find_majority(&dispute);
        if (majority)
            blame_minority(&dispute, &majority->item, findings);
        else
            show_all_sides(&dispute, findings);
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
