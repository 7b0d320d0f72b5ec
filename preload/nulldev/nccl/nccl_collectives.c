/* Every collective is a direct exchange. Each pair of ranks trades a message even where
 * it has no data, so that ranks which disagree are told so at once. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/nccl/nccl.h"

enum {
    CHUNK_BYTES = 1 << 20
};

/* Who has data for whom, and whether a buffer has a share for each rank. */
static const struct pattern {
    bool only_from_root, only_to_root, input_has_shares, output_has_shares, reduces;
} patterns[COLLECTIVE_OPERATION_COUNT] = {
    [COLLECTIVE_ALL_REDUCE] = {.reduces = true},
    [COLLECTIVE_REDUCE] = {.only_to_root = true, .reduces = true},
    [COLLECTIVE_BROADCAST] = {.only_from_root = true},
    [COLLECTIVE_ALL_GATHER] = {.output_has_shares = true},
    [COLLECTIVE_REDUCE_SCATTER] = {.input_has_shares = true, .reduces = true},
    [COLLECTIVE_ALL_TO_ALL] = {.input_has_shares = true, .output_has_shares = true},
    [COLLECTIVE_GATHER] = {.only_to_root = true, .output_has_shares = true},
    [COLLECTIVE_SCATTER] = {.only_from_root = true, .input_has_shares = true},
};

/* A reduction goes in chunks, which bounds its scratch memory. */
struct chunk {
    size_t offset, bytes;
    const struct transfer *handshakes; /* a send and a receive for each rank, with the marks */
    struct transfer *transfers;        /* room for as many */
    char *incoming, *scaled;           /* a chunk for each rank */
};

static size_t bytes_of(const struct call *call)
{
    return call->count * nccl_type_size((uint32_t)call->type);
}

static struct transfer transfer_of(const struct call *call, const char *name, int peer,
                                   bool is_send, const char *data, size_t bytes)
{
    struct transfer transfer = {peer, is_send, (char *)data,
                                .envelope = {.call_bytes = bytes_of(call), .bytes = bytes}};
    snprintf(transfer.envelope.call, sizeof transfer.envelope.call, "%s", name);
    return transfer;
}

static bool carries_data(const struct call *call, int from, int to)
{
    const struct pattern *pattern = &patterns[call->operation];
    return (!pattern->only_from_root || from == call->root) &&
           (!pattern->only_to_root || to == call->root);
}

static const char *input_for(const struct call *call, int peer)
{
    bool has_shares = patterns[call->operation].input_has_shares;
    return has_shares ? call->input + (size_t)peer * bytes_of(call) : call->input;
}

static char *output_for(const struct call *call, int peer)
{
    bool has_shares = patterns[call->operation].output_has_shares;
    return has_shares ? call->output + (size_t)peer * bytes_of(call) : call->output;
}

/* A collective's first message has the marks, and all of the data. In a reduction it has one dummy
 * byte in place of the data, so that the envelopes still show who expects data from whom. */
static struct transfer handshake(const struct call *call, int peer, bool is_send)
{
    static _Thread_local char token;
    int rank = call->comm->rank;
    if (bytes_of(call) == 0 || !carries_data(call, is_send ? rank : peer, is_send ? peer : rank))
        return transfer_of(call, call->name, peer, is_send, NULL, 0);
    const char *data = is_send ? input_for(call, peer) : output_for(call, peer);
    struct transfer transfer =
        patterns[call->operation].reduces
            ? transfer_of(call, call->name, peer, is_send, &token, 1)
            : transfer_of(call, call->name, peer, is_send, data, bytes_of(call));
    if (is_send)
        transfer.header.uncomputed = nccl_find_uncomputed(call, data, bytes_of(call));
    return transfer;
}

static bool carries_chunk(const struct transfer *handshake, const struct chunk *chunk)
{
    const struct uncomputed *part = &handshake->header.uncomputed;
    return handshake->data && !(part->is_withheld && part->start <= chunk->offset &&
                                chunk->offset + chunk->bytes <= part->end);
}

static const char *outgoing(const struct call *call, const struct chunk *chunk, int peer)
{
    const char *data = input_for(call, peer) + chunk->offset;
    if (!call->scalar)
        return data;
    char *scaled = chunk->scaled + (size_t)peer * chunk->bytes;
    nccl_scale(scaled, data, chunk->bytes / nccl_type_size((uint32_t)call->type), call->type,
               call->scalar);
    return scaled;
}

static int reduce_chunk(const struct call *call, const struct chunk *chunk)
{
    struct communicator *comm = call->comm;
    size_t count = 0;
    int parts = 0;
    for (size_t i = 0; i < 2 * (size_t)comm->size; i++) {
        const struct transfer *first = &chunk->handshakes[i];
        if (!carries_chunk(first, chunk))
            continue;
        const char *data = first->is_send ? outgoing(call, chunk, first->peer)
                                          : chunk->incoming + (size_t)parts++ * chunk->bytes;
        chunk->transfers[count++] =
            transfer_of(call, call->name, first->peer, first->is_send, data, chunk->bytes);
    }
    int status = count > 0 ? nccl_exchange(comm, chunk->transfers, count) : NCCL_SUCCESS;
    if (status == NCCL_SUCCESS && parts == comm->size)
        nccl_reduce(call->output + chunk->offset, chunk->incoming,
                    chunk->bytes / nccl_type_size((uint32_t)call->type), parts, call->type,
                    call->scalar ? REDUCE_SUM : (enum reduction)call->reduction);
    return status;
}

static int reduce(const struct call *call, const struct transfer *handshakes)
{
    size_t ranks = (size_t)call->comm->size;
    size_t total = bytes_of(call);
    size_t room = ranks * (total < CHUNK_BYTES ? total : CHUNK_BYTES);
    struct chunk chunk = {.handshakes = handshakes,
                          .transfers = calloc(2 * ranks, sizeof(struct transfer)),
                          .incoming = malloc(2 * room + 1)};
    int status = NCCL_SUCCESS;
    if (!chunk.transfers || !chunk.incoming) {
        status = nccl_fail(call->comm, NCCL_SYSTEM_ERROR, "is out of memory");
    } else {
        chunk.scaled = chunk.incoming + room;
        for (; status == NCCL_SUCCESS && chunk.offset < total; chunk.offset += chunk.bytes) {
            chunk.bytes = total - chunk.offset < CHUNK_BYTES ? total - chunk.offset : CHUNK_BYTES;
            status = reduce_chunk(call, &chunk);
        }
    }
    free(chunk.transfers);
    free(chunk.incoming);
    return status;
}

/* A rank's own share does not change if it is already in its place. */
static bool writes_share(const struct call *call, int peer)
{
    int rank = call->comm->rank;
    return bytes_of(call) > 0 && carries_data(call, peer, rank) &&
           (patterns[call->operation].reduces || peer != rank ||
            input_for(call, peer) != output_for(call, peer));
}

/* In a reduction every peer writes to the same output, so all old marks are cleared before any new
 * one is set. */
static void mark_output(const struct call *call, const struct transfer *handshakes)
{
    for (int peer = 0; peer < call->comm->size; peer++)
        if (writes_share(call, peer))
            null_mark(output_for(call, peer), bytes_of(call), NULL);
    for (int peer = 0; peer < call->comm->size; peer++)
        if (writes_share(call, peer))
            nccl_mark_uncomputed(output_for(call, peer),
                                 &handshakes[2 * (size_t)peer + 1].header.uncomputed);
}

static int run_collective(const struct call *call)
{
    size_t count = 2 * (size_t)call->comm->size;
    struct transfer *handshakes = calloc(count, sizeof *handshakes);
    if (!handshakes)
        return nccl_fail(call->comm, NCCL_SYSTEM_ERROR, "is out of memory");
    for (size_t i = 0; i < count; i++)
        handshakes[i] = handshake(call, (int)(i / 2), i % 2 == 0);
    int status = nccl_exchange(call->comm, handshakes, count);
    if (status == NCCL_SUCCESS && patterns[call->operation].reduces)
        status = reduce(call, handshakes);
    if (status == NCCL_SUCCESS)
        mark_output(call, handshakes);
    free(handshakes);
    return status;
}

static struct transfer send_or_receive(const struct call *call)
{
    bool is_send = call->operation == COLLECTIVE_SEND;
    struct transfer transfer = transfer_of(call, "a send or receive", call->root, is_send,
                                           is_send ? call->input : call->output, bytes_of(call));
    if (is_send)
        transfer.header.uncomputed = nccl_find_uncomputed(call, call->input, bytes_of(call));
    return transfer;
}

static int run_pairs(struct communicator *comm, struct transfer *pairs, size_t count)
{
    int status = nccl_exchange(comm, pairs, count);
    for (struct transfer *pair = pairs; pair < pairs + count && status == NCCL_SUCCESS; pair++) {
        if (pair->is_send)
            continue;
        null_mark(pair->data, pair->envelope.bytes, NULL);
        nccl_mark_uncomputed(pair->data, &pair->header.uncomputed);
    }
    return status;
}

int nccl_run(const struct call *calls, size_t count)
{
    struct transfer *pairs = calloc(count + 1, sizeof *pairs);
    size_t pair_count = 0;
    if (!pairs)
        return nccl_fail(calls->comm, NCCL_SYSTEM_ERROR, "is out of memory");
    int status = NCCL_SUCCESS;
    for (const struct call *call = calls; call < calls + count && status == NCCL_SUCCESS; call++) {
        if (call->operation == COLLECTIVE_SEND || call->operation == COLLECTIVE_RECEIVE)
            pairs[pair_count++] = send_or_receive(call);
        else
            status = run_collective(call);
    }
    if (status == NCCL_SUCCESS && pair_count > 0)
        status = run_pairs(calls->comm, pairs, pair_count);
    free(pairs);
    return status;
}

bool nccl_has_lost_buffers(const struct call *call)
{
    const struct pattern *pattern = &patterns[call->operation];
    size_t one = bytes_of(call), all = one * (size_t)call->comm->size;
    bool is_root = call->comm->rank == call->root;
    bool reads = call->input && (is_root || !pattern->only_from_root);
    bool writes = call->output && (is_root || !pattern->only_to_root);
    return (reads && null_replay_has_lost(call->input, pattern->input_has_shares ? all : one)) ||
           (writes && null_replay_has_lost(call->output, pattern->output_has_shares ? all : one)) ||
           (call->scalar && call->scalar != &call->kept_scalar &&
            null_replay_has_lost(call->scalar, 1));
}
