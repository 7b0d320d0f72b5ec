/* Every collective is a direct exchange, in pieces. Each pair of ranks trades a message even where
 * it has no data, so that ranks which disagree are told so at once. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nulldev/nccl/nccl.h"

enum {
    PIECE_BYTES = 1 << 20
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

struct piece {
    size_t offset, bytes;
    struct transfer *transfers; /* a send and a receive for each rank */
    char *incoming, *scaled;    /* a piece for each rank, if the call reduces */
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

static struct transfer send_to(const struct call *call, const struct piece *piece, int peer)
{
    if (piece->bytes == 0 || !carries_data(call, call->comm->rank, peer))
        return transfer_of(call, call->name, peer, true, NULL, 0);
    size_t share = patterns[call->operation].input_has_shares ? (size_t)peer * bytes_of(call) : 0;
    const char *data = call->input + share + piece->offset;
    if (call->scalar) {
        char *scaled = piece->scaled + (size_t)peer * piece->bytes;
        nccl_scale(scaled, data, piece->bytes / nccl_type_size((uint32_t)call->type), call->type,
                   call->scalar);
        data = scaled;
    }
    return transfer_of(call, call->name, peer, true, data, piece->bytes);
}

static struct transfer receive_from(const struct call *call, const struct piece *piece, int peer)
{
    const struct pattern *pattern = &patterns[call->operation];
    if (piece->bytes == 0 || !carries_data(call, peer, call->comm->rank))
        return transfer_of(call, call->name, peer, false, NULL, 0);
    size_t share = pattern->output_has_shares ? (size_t)peer * bytes_of(call) : 0;
    char *data = pattern->reduces ? piece->incoming + (size_t)peer * piece->bytes
                                  : call->output + share + piece->offset;
    return transfer_of(call, call->name, peer, false, data, piece->bytes);
}

static int run_piece(const struct call *call, const struct piece *piece)
{
    struct communicator *comm = call->comm;
    for (int peer = 0; peer < comm->size; peer++) {
        piece->transfers[2 * (size_t)peer] = send_to(call, piece, peer);
        piece->transfers[2 * (size_t)peer + 1] = receive_from(call, piece, peer);
    }
    int status = nccl_exchange(comm, piece->transfers, 2 * (size_t)comm->size);
    if (status == NCCL_SUCCESS && patterns[call->operation].reduces && piece->bytes > 0 &&
        carries_data(call, comm->rank, comm->rank))
        nccl_reduce(call->output + piece->offset, piece->incoming,
                    piece->bytes / nccl_type_size((uint32_t)call->type), comm->size, call->type,
                    call->scalar ? REDUCE_SUM : (enum reduction)call->reduction);
    return status;
}

static int run_collective(const struct call *call)
{
    size_t ranks = (size_t)call->comm->size;
    size_t total = bytes_of(call);
    size_t room = ranks * (total < PIECE_BYTES ? total : PIECE_BYTES);
    struct piece piece = {.transfers = calloc(2 * ranks, sizeof(struct transfer)),
                          .incoming = malloc(2 * room + 1)};
    int status = NCCL_SUCCESS;
    if (!piece.transfers || !piece.incoming) {
        status = nccl_fail(call->comm, NCCL_SYSTEM_ERROR, "is out of memory");
    } else {
        piece.scaled = piece.incoming + room;
        do {
            piece.bytes = total - piece.offset < PIECE_BYTES ? total - piece.offset : PIECE_BYTES;
            status = run_piece(call, &piece);
            piece.offset += piece.bytes;
        } while (status == NCCL_SUCCESS && piece.offset < total);
    }
    free(piece.transfers);
    free(piece.incoming);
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
        bool is_send = call->operation == COLLECTIVE_SEND;
        if (is_send || call->operation == COLLECTIVE_RECEIVE)
            pairs[pair_count++] = transfer_of(call, "a send or receive", call->root, is_send,
                                              is_send ? call->input : call->output, bytes_of(call));
        else
            status = run_collective(call);
    }
    if (status == NCCL_SUCCESS && pair_count > 0)
        status = nccl_exchange(calls->comm, pairs, pair_count);
    free(pairs);
    return status;
}
