/* NCCL's calls that move data:
 *
 *   F(name, the position of `count` among its arguments, event flags)
 *
 * Each takes at most 8 arguments of one word, and its data type follows `count`. */
#pragma once

#define NCCL_LIBRARY "libnccl.so.2"

#define NCCL_CALLS(F)                      \
    F(ncclAllReduce, 2, 0)                 \
    F(ncclReduce, 2, 0)                    \
    F(ncclBroadcast, 2, 0)                 \
    F(ncclBcast, 1, 0)                     \
    F(ncclSend, 1, 0)                      \
    F(ncclRecv, 1, 0)                      \
    F(ncclAllGather, 2, EVENT_SHARDED)     \
    F(ncclReduceScatter, 2, EVENT_SHARDED) \
    F(ncclAlltoAll, 2, EVENT_SHARDED)      \
    F(ncclGather, 2, EVENT_SHARDED)        \
    F(ncclScatter, 2, EVENT_SHARDED)

/* Bytes for each ncclDataType_t. */
#define NCCL_TYPE_SIZES 1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1

enum {
    NCCL_SUCCESS = 0,
    NCCL_SYSTEM_ERROR = 2,
    NCCL_IN_PROGRESS = 7, /* accepted by a non-blocking communicator */
};
