#include "detect/collective_mismatch.h"

#include "model/collectives.h"

const struct detector collective_mismatch = {.rule = "collective-mismatch", .count_varies = TRUE};

/* An operation of 0 stands for a rank that has ended well, and so will make no more. */
struct item {
    const struct origin *origin;
    guint64 bytes;
    guint32 step;
    guint8 operation, type;
    guint32 root;
};

struct party {
    const struct membership *member;
    guint agreed;      /* how many of its collectives are those of the sequence */
    gboolean departs;  /* it then makes `item` */
    struct item item;  /* else its last */
    gboolean is_final; /* else it was cut short, and its tail says nothing */
};

struct sequence {
    GArray *items;
    GArray *parties;
};

struct sequences {
    GHashTable *by_group;
    GPtrArray *all;
};

static void sequence_free(void *data)
{
    g_array_unref(((struct sequence *)data)->items);
    g_array_unref(((struct sequence *)data)->parties);
    g_free(data);
}

Sequences *sequences_new(void)
{
    Sequences made = {g_hash_table_new(NULL, NULL), g_ptr_array_new_with_free_func(sequence_free)};
    return g_memdup2(&made, sizeof made);
}

void sequences_free(Sequences *sequences)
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

void sequences_add_rank(Sequences *sequences, const struct rank *rank)
{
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

/* A majority vote. Of two sides as large, the lower ranks' wins. */
static struct item usual_item(const struct sequence *sequence, guint place)
{
    struct item leader = {0}, item;
    guint lead = 0;
    for (guint i = 0; i < sequence->parties->len; i++) {
        if (!item_at(sequence, &g_array_index(sequence->parties, struct party, i), place, &item))
            continue;
        leader = lead == 0 ? item : leader;
        lead += same_item(&leader, &item) ? 1 : -1;
    }
    return leader;
}

static char *describe(const struct item *item)
{
    if (!item->operation)
        return g_strdup("nothing more");
    const struct frame *place = item->origin->user ? item->origin->user : item->origin->location;
    return g_strdup_printf("%s of %" G_GUINT64_FORMAT " bytes (%s:%u)",
                           collective_name(item->operation), item->bytes, place->file, place->line);
}

static struct finding mismatch(const struct party *party, guint place, const struct item *own,
                               const struct item *usual)
{
    const struct item *shown = own->operation ? own : usual;
    gboolean only_types = own->operation == usual->operation && own->bytes == usual->bytes;
    g_autofree char *here = describe(own);
    g_autofree char *there = describe(usual);
    g_autofree char *message = g_strdup_printf(
        "The ranks of a group of %u disagree on its collective number %u, in step %u: %s here, "
        "but %s%s on the others. On a GPU that hangs, or mixes up data.%s",
        party->member->group->size, place + 1, shown->step + 1, here, there,
        !only_types                ? ""
        : own->root != usual->root ? ", with another root,"
                                   : ", of another type,",
        party->member->process->record.flags & PROCESS_NULL_DEVICE
            ? " On the null device, a branch on an uncomputed value may be the cause."
            : "");
    return (struct finding){
        &collective_mismatch,
        shown->origin,
        .total = 1,
        .ranks = 1,
        .rank = party->member->process->rank,
        .severity = SEVERITY_ERROR,
        .message = g_intern_string(message),
        .fix = "make every rank call the same collectives in the same order. Look for a branch "
               "on the rank or on the data, and for ranks with fewer batches.",
    };
}

void sequences_find_mismatches(Sequences *sequences, GArray *findings)
{
    for (guint i = 0; i < sequences->all->len; i++) {
        const struct sequence *sequence = sequences->all->pdata[i];
        guint place = first_disagreement(sequence);
        struct item usual = place == G_MAXUINT ? (struct item){0} : usual_item(sequence, place);
        for (guint j = 0; place != G_MAXUINT && j < sequence->parties->len; j++) {
            const struct party *party = &g_array_index(sequence->parties, struct party, j);
            struct item own;
            if (item_at(sequence, party, place, &own) && !same_item(&own, &usual)) {
                struct finding finding = mismatch(party, place, &own, &usual);
                g_array_append_val(findings, finding);
            }
        }
    }
}
