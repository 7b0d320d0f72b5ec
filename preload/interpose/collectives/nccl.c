/* Expands api/nccl_calls.h. A gather, scatter or all-to-all that PyTorch builds from sends and
 * receives is recorded as those.
 *
 * Communicators are followed from the arguments that create them, because NCCL's getters can make a
 * pending call fail. NCCL has no symbol versions, and is often outside the global scope. */
#include <unistd.h>

#include "api/nccl_calls.h"
#include "base/config.h"
#include "base/hash.h"
#include "interpose/collectives/collective.h"
#include "interpose/collectives/groups.h"
#include "loader/forward.h"
#include "write/recorder.h"

enum {
    SHRUNK_COLOUR = -2 /* no split has it */
};

typedef uintptr_t word;
typedef int nccl_fn(word, word, word, word, word, word, word, word, word);

static THREAD_LOCAL unsigned group_depth;
static THREAD_LOCAL bool group_has_call;

static bool is_accepted(int status)
{
    return status == NCCL_SUCCESS || status == NCCL_IN_PROGRESS;
}

/* The upper half of a register that holds an int is undefined. */
static struct event_record describe(enum collective_operation operation, const word *arguments,
                                    size_t count_at, size_t group_at)
{
    uint32_t type = (uint32_t)arguments[count_at + 1];
    bool has_peer = operation == COLLECTIVE_SEND || operation == COLLECTIVE_RECEIVE ||
                    operation == COLLECTIVE_BROADCAST || operation == COLLECTIVE_REDUCE ||
                    operation == COLLECTIVE_GATHER || operation == COLLECTIVE_SCATTER;
    struct event_record event = {
        .flags = group_has_call ? EVENT_BATCHED : 0,
        .amount = arguments[count_at] * nccl_type_size(type),
        .address = arguments[0],
        .collective = {.operation = (uint8_t)operation, .type = (uint8_t)type},
        .peer = has_peer ? (uint32_t)arguments[group_at - 1] : 0,
    };
    group_has_call = group_depth > 0;
    return event;
}

// clang-format off
#define REAL(function) \
    static struct forward forward = {.symbol = #function, .library = NCCL_LIBRARY}; \
    __typeof__(function) *real = forward_target_for(&forward, __builtin_return_address(0))

#define WRAPPER(function, operation, count_at, group_at) \
    EXPORT nccl_fn function; \
    int function(word a, word b, word c, word d, word e, word f, word g, word h, word i) \
    { \
        REAL(function); \
        const word arguments[] = {a, b, c, d, e, f, g, h}; \
        struct collective call = {#function, (void *)arguments[group_at], .event = describe(COLLECTIVE_##operation, arguments, count_at, group_at), .stream = (void *)arguments[(group_at) + 1]}; \
        collective_begin(&call); \
        int status = real ? real(a, b, c, d, e, f, g, h, i) : NCCL_SYSTEM_ERROR; \
        call.succeeded = is_accepted(status); \
        collective_end(&call); \
        return status; \
    }

/* `then` runs inside the recorder, once the call is accepted. NCCL builds some of these calls from
 * others, so only the outermost counts. */
#define COMMUNICATOR_INIT(function, parameters, arguments, then) \
    EXPORT int function parameters; \
    int function parameters \
    { \
        REAL(function); \
        bool is_outermost = !is_in_init; \
        is_in_init = true; \
        int status = real ? real arguments : NCCL_SYSTEM_ERROR; \
        is_in_init = !is_outermost; \
        if (is_outermost && is_accepted(status) && recorder_enter()) { \
            (then); \
            recorder_leave(); \
        } \
        return status; \
    }
// clang-format on

NCCL_CALLS(WRAPPER)

static THREAD_LOCAL bool is_in_init;

static void add(void *comm, uint64_t key, int size, int rank)
{
    groups_add(comm,
               (struct group_record){
                   .key = key, .size = (uint32_t)size, .place = rank, .backend = BACKEND_NCCL});
}

static uint64_t key_of(const struct nccl_unique_id *id)
{
    return hash_bytes(0, id, sizeof *id);
}

static void add_all(void **comms, int size)
{
    uint64_t key = hash_word(hash_word(config.start_unix_ns, elapsed_ns()), (uint64_t)getpid());
    for (int rank = 0; rank < size; rank++)
        add(comms[rank], key, size, rank);
}

// clang-format off
COMMUNICATOR_INIT(ncclCommInitRank, (void **out, int size, struct nccl_unique_id id, int rank),
      (out, size, id, rank), add(*out, key_of(&id), size, rank))
COMMUNICATOR_INIT(ncclCommInitRankConfig, (void **out, int size, struct nccl_unique_id id, int rank, void *options),
      (out, size, id, rank, options), add(*out, key_of(&id), size, rank))
COMMUNICATOR_INIT(ncclCommInitRankScalable, (void **out, int size, int rank, int id_count, struct nccl_unique_id *ids, void *options),
      (out, size, rank, id_count, ids, options), add(*out, key_of(ids), size, rank))
COMMUNICATOR_INIT(ncclCommInitAll, (void **out, int size, const int *devices),
      (out, size, devices), add_all(out, size))
COMMUNICATOR_INIT(ncclCommSplit, (void *parent, int colour, int order, void **out, void *options),
      (parent, colour, order, out, options), groups_split(parent, colour == NCCL_NO_COLOUR ? NULL : *out, colour, order))
COMMUNICATOR_INIT(ncclCommShrink, (void *parent, int *excluded, int count, void **out, void *options, int flags),
      (parent, excluded, count, out, options, flags), groups_split(parent, *out, SHRUNK_COLOUR, 0))
// clang-format on

EXPORT int ncclGroupStart(void);
EXPORT int ncclGroupEnd(void);

int ncclGroupStart(void)
{
    REAL(ncclGroupStart);
    group_depth++;
    return real ? real() : NCCL_SYSTEM_ERROR;
}

int ncclGroupEnd(void)
{
    REAL(ncclGroupEnd);
    if (group_depth > 0)
        group_depth--;
    group_has_call = group_has_call && group_depth > 0;
    return real ? real() : NCCL_SYSTEM_ERROR;
}
