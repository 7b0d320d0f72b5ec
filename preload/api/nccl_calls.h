/* NCCL's calls that move data:
 *
 *   F(name, the position of `count` among its arguments, event flags)
 *
 * Each takes at most 9 arguments of one word, and its data type follows `count`. */
#pragma once

#define NCCL_LIBRARY "libnccl.so.2"

// clang-format off
/* Newer releases have a twin of each collective, which takes a configuration last. */
#define NCCL_TWINS(F, name, ...) F(name, __VA_ARGS__) F(name##Config, __VA_ARGS__)

#define NCCL_CALLS(F) \
    NCCL_TWINS(F, ncclAllReduce, 2, 0) \
    NCCL_TWINS(F, ncclReduce, 2, 0) \
    NCCL_TWINS(F, ncclBroadcast, 2, 0) \
    NCCL_TWINS(F, ncclAllGather, 2, EVENT_SHARDED) \
    NCCL_TWINS(F, ncclReduceScatter, 2, EVENT_SHARDED) \
    NCCL_TWINS(F, ncclAlltoAll, 2, EVENT_SHARDED) \
    NCCL_TWINS(F, ncclGather, 2, EVENT_SHARDED) \
    NCCL_TWINS(F, ncclScatter, 2, EVENT_SHARDED) \
    F(ncclBcast, 1, 0) \
    F(ncclSend, 1, 0) \
    F(ncclRecv, 1, 0)
// clang-format on

/* Bytes for each ncclDataType_t. */
#define NCCL_TYPE_SIZES 1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1

enum {
    NCCL_SUCCESS = 0,
    NCCL_SYSTEM_ERROR = 2,
    NCCL_IN_PROGRESS = 7, /* accepted by a non-blocking communicator */
};
