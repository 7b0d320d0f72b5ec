/* Shared by the files of the null libnccl. Ranks are real processes, joined by local sockets, and a
 * call returns when its bytes have moved. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api/nccl_calls.h"
#include "nulldev/core/library.h"

/* ncclRedOp_t */
enum reduction {
    REDUCE_SUM = 0,
    REDUCE_PRODUCT = 1,
    REDUCE_MAX = 2,
    REDUCE_MIN = 3,
    REDUCE_AVERAGE = 4,
};

/* ncclRedOpCreatePreMulSum numbers the reductions that it makes from here. */
enum {
    FIRST_SCALED_SUM = 5
};

struct communicator {
    uint64_t id;
    int rank, size, device;
    int listener;
    int *peers; /* sockets, by rank; -1 until they are connected */
    uint64_t splits;
    _Atomic int error; /* the first; after it nothing is sent */
};

/* Sets the text of ncclGetLastError, prints it, and returns `status`. `comm` may be NULL. */
HIDDEN int nccl_fail(struct communicator *comm, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* nccl_marks.c */

struct call;

/* The part of a buffer from its first marked byte to its last. */
struct uncomputed {
    uint64_t start, end;
    uint64_t is_withheld; /* too large to be worth sending */
    char cause[320];
};

HIDDEN struct uncomputed nccl_find_uncomputed(const struct call *call, const char *data,
                                              size_t size);

/* Marks that part of a buffer which was received, and zeroes it if it was withheld. */
HIDDEN void nccl_mark_uncomputed(char *data, const struct uncomputed *part);

/* nccl_transport.c */

/* What a message belongs to. Both ends must agree on it. */
struct envelope {
    char call[24];
    uint64_t call_bytes;
    uint64_t bytes;
};

struct header {
    struct envelope envelope;
    struct uncomputed uncomputed;
};

struct transfer {
    int peer;
    bool is_send;
    char *data;
    struct envelope envelope;
    struct header header; /* as it is sent, or as it was received */
    size_t done;          /* bytes moved, of the header and then the data */
};

HIDDEN int nccl_listen(struct communicator *comm);
HIDDEN int nccl_connect(struct communicator *comm);

/* Moves all of them at once. Those with one peer and direction go in order. Withheld bytes are
 * left out, and marks are left to the caller. */
HIDDEN int nccl_exchange(struct communicator *comm, struct transfer *transfers, size_t count);

/* nccl_reduce.c */

/* Combines `parts` arrays of `count` elements, which lie one after another, in that order. */
HIDDEN void nccl_reduce(void *out, const char *in, size_t count, int parts, int type,
                        enum reduction reduction);
HIDDEN void nccl_scale(void *out, const void *in, size_t count, int type, const void *scalar);

/* nccl_collectives.c */

struct call {
    const char *name;
    enum collective_operation operation;
    const char *input;
    char *output;
    size_t count;
    int type;
    int reduction;
    const void *scalar; /* NULL unless it is a scaled sum */
    int root;           /* or the peer */
    struct communicator *comm;
    uint64_t kept_scalar; /* a captured call outlives its reduction, so `scalar` may point here */
};

/* Runs one communicator's calls: its collectives in order, then its sends and receives together. */
HIDDEN int nccl_run(const struct call *calls, size_t count);

/* For a replay: whether the call's buffers have been freed since its capture. */
HIDDEN bool nccl_has_lost_buffers(const struct call *call);

/* nccl_calls.c */

HIDDEN bool nccl_is_in_group(void);
