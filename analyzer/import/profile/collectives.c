/* One collective is in a profile up to four times: as the operator that asks for it, as
 * record_param_comms, as its backend's annotation, and as a kernel. */
#include <string.h>

#include "import/profile/replay.h"

static const struct transfer *transfer_numbered(const Profile *profile, guint32 number)
{
    return &g_array_index(profile->transfers, struct transfer, number - 1);
}

/* A long list of ranks is cut, but only one with no stride is needed. -1 if it is not known. */
static gint64 place_in_group(const Profile *profile, const struct transfer *transfer)
{
    if (transfer->rank_stride > 0)
        return ((gint64)profile->rank - transfer->first_rank) / transfer->rank_stride;
    const char *at = profile_name(profile, transfer->group_ranks)->text;
    for (gint64 place = 0; (at = strpbrk(at, G_CSET_DIGITS ".")) && *at != '.'; place++)
        if (g_ascii_strtoll(at, (char **)&at, 10) == profile->rank)
            return place;
    return transfer->group_size == 1 ? 0 : -1;
}

static guint32 group_of(struct replay *replay, const struct transfer *transfer)
{
    const Profile *profile = replay->profile;
    if (transfer->group_size == 0)
        return 0;
    guint64 key =
        (guint64)g_str_hash(profile_name(profile, transfer->group_name)->text) << 32 |
        (g_str_hash(profile_name(profile, transfer->group_ranks)->text) + transfer->group_size);
    guint32 number = GPOINTER_TO_UINT(g_hash_table_lookup(replay->groups, &key));
    if (number)
        return number;
    gint64 place = place_in_group(profile, transfer);
    struct group_record group = {key, 0, transfer->group_size, (gint32)CLAMP(place, -1, G_MAXINT32),
                                 BACKEND_NCCL};
    trace_writer_add(replay->writer, RECORD_GROUP, &group, sizeof group,
                     (const char *[]){profile->host->str, NULL});
    number = g_hash_table_size(replay->groups) + 1;
    g_hash_table_insert(replay->groups, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(number));
    return number;
}

/* As a recording has it. Without a group's size, the input is all that is known. */
static guint64 share_of(const struct transfer *transfer)
{
    switch (transfer->operation) {
    case COLLECTIVE_REDUCE_SCATTER:
    case COLLECTIVE_SCATTER:
    case COLLECTIVE_RECEIVE:
        return transfer->out_bytes ? transfer->out_bytes : transfer->in_bytes;
    case COLLECTIVE_ALL_TO_ALL:
        return transfer->in_bytes / MAX(transfer->group_size, 1);
    default:
        return transfer->in_bytes;
    }
}

static void write_collective(struct replay *replay, const struct span *span, guint32 stack,
                             const struct transfer *transfer)
{
    replay->flags |= transfer->has_size ? 0 : PROFILE_LACKS_COLLECTIVE_SIZES;
    struct event_record event = {stack, .kind = EVENT_COLLECTIVE,
                                 .flags = transfer->has_size ? 0 : EVENT_SIZE_UNKNOWN,
                                 .amount = share_of(transfer), .peer = G_MAXUINT32};
    /* An initialiser for these would leave the rest of their union undefined. */
    event.collective.group = group_of(replay, transfer);
    event.collective.operation = transfer->operation;
    replay_write(replay, span, event);
}

void replay_collective_span(struct replay *replay, struct thread *thread, const struct span *span)
{
    const struct name *name = profile_name(replay->profile, span->name);
    if (name->role == ROLE_COLLECTIVE_CALL)
        replay->collective_callers[name->operation] = replay_stack(replay, thread);
    if (!span->detail)
        return;
    for (guint i = 0; i < thread->open->len; i++) {
        const struct span *outer = g_array_index(thread->open, struct open_span, i).span;
        if (outer != span && outer->kind >= SPAN_ANNOTATION && outer->detail)
            return;
    }
    const struct transfer *transfer = transfer_numbered(replay->profile, span->detail);
    /* gloo's own threads know nothing of who asked. */
    guint32 caller = thread->open->len == 1 ? replay->collective_callers[transfer->operation] : 0;
    write_collective(replay, span, caller ? caller : replay_stack(replay, thread), transfer);
}

void replay_collective_kernel(struct replay *replay, const struct span *call, guint32 stack,
                              const struct work *kernel)
{
    const Profile *profile = replay->profile;
    const struct name *name = profile_name(profile, kernel->name);
    if (profile->has_collectives || name->role != ROLE_COLLECTIVE)
        return;
    write_collective(replay, call, stack,
                     kernel->transfer ? transfer_numbered(profile, kernel->transfer)
                                      : &(struct transfer){.operation = name->operation});
}
