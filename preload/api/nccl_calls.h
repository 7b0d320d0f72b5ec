/* NCCL's calls that move data, and the parts of its interface that they need:
 *
 *   F(name, operation, the position of `count`, the position of the communicator)
 *
 * Each takes at most 9 arguments of one word. Its data type follows `count`, and any peer or root
 * comes just before the communicator. */
#pragma once

#include <stddef.h>

#include "format/trace_format.h"

#define NCCL_LIBRARY "libnccl.so.2"

// clang-format off
/* Newer releases have a twin of each collective, which takes a configuration last. */
#define NCCL_TWINS(F, name, ...) F(name, __VA_ARGS__) F(name##Config, __VA_ARGS__)

#define NCCL_CALLS(F) \
    NCCL_TWINS(F, ncclAllReduce, ALL_REDUCE, 2, 5) \
    NCCL_TWINS(F, ncclReduce, REDUCE, 2, 6) \
    NCCL_TWINS(F, ncclBroadcast, BROADCAST, 2, 5) \
    NCCL_TWINS(F, ncclAllGather, ALL_GATHER, 2, 4) \
    NCCL_TWINS(F, ncclReduceScatter, REDUCE_SCATTER, 2, 5) \
    NCCL_TWINS(F, ncclAlltoAll, ALL_TO_ALL, 2, 4) \
    NCCL_TWINS(F, ncclGather, GATHER, 2, 5) \
    NCCL_TWINS(F, ncclScatter, SCATTER, 2, 5) \
    F(ncclBcast, BROADCAST, 1, 4) \
    F(ncclSend, SEND, 1, 4) \
    F(ncclRecv, RECEIVE, 1, 4)
// clang-format on

enum {
    NCCL_SUCCESS = 0,
    NCCL_SYSTEM_ERROR = 2,
    NCCL_INVALID_ARGUMENT = 4,
    NCCL_INVALID_USAGE = 5,
    NCCL_REMOTE_ERROR = 6,
    NCCL_IN_PROGRESS = 7, /* accepted by a non-blocking communicator */
};

enum {
    NCCL_NO_COLOUR = -1
};

struct nccl_unique_id {
    char bytes[128];
};

/* 0 for a type that is not known. */
static inline size_t nccl_type_size(uint32_t type)
{
    static const uint8_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return type < sizeof sizes ? sizes[type] : 0;
}
