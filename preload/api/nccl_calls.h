/* NCCL's calls that move data, and the parts of its interface that they need:
 *
 *   F(name, operation, the position of `count`, the position of the communicator)
 *
 * Each takes at most 9 arguments of one word. Its data type follows `count`, any peer or root
 * comes just before the communicator, and the stream just after it. */
#pragma once

#include <stddef.h>

#include "format/trace_format.h"

#define NCCL_LIBRARY "libnccl.so.2"

// clang-format off
/* Newer releases also have a Config form of each collective, with one more argument at the end. */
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
    NCCL_CUDA_ERROR = 1,
    NCCL_SYSTEM_ERROR = 2,
    NCCL_INTERNAL_ERROR = 3,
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

/* ncclDataType_t */
enum nccl_type {
    NCCL_INT8 = 0,
    NCCL_UINT8 = 1,
    NCCL_INT32 = 2,
    NCCL_UINT32 = 3,
    NCCL_INT64 = 4,
    NCCL_UINT64 = 5,
    NCCL_FLOAT16 = 6,
    NCCL_FLOAT32 = 7,
    NCCL_FLOAT64 = 8,
    NCCL_BFLOAT16 = 9,
    NCCL_FLOAT8_E4M3 = 10,
    NCCL_FLOAT8_E5M2 = 11,
};

/* 0 for a type that is not known. */
static inline size_t nccl_type_size(uint32_t type)
{
    static const uint8_t sizes[] = {
        [NCCL_INT8] = 1,    [NCCL_UINT8] = 1,    [NCCL_INT32] = 4,       [NCCL_UINT32] = 4,
        [NCCL_INT64] = 8,   [NCCL_UINT64] = 8,   [NCCL_FLOAT16] = 2,     [NCCL_FLOAT32] = 4,
        [NCCL_FLOAT64] = 8, [NCCL_BFLOAT16] = 2, [NCCL_FLOAT8_E4M3] = 1, [NCCL_FLOAT8_E5M2] = 1,
    };
    return type < sizeof sizes ? sizes[type] : 0;
}
