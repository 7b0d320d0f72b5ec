/* The null libnccl's communicators and errors. */
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/hash.h"
#include "nulldev/core/device.h"
#include "nulldev/nccl/nccl.h"

enum {
    VERSION = 29999, /* newer than any that PyTorch was built with */
};

static char last_error[320];

int nccl_fail(struct communicator *comm, int status, const char *format, ...)
{
    int none = NCCL_SUCCESS;
    if (comm && !atomic_compare_exchange_strong(&comm->error, &none, status))
        return comm->error;
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (comm)
        snprintf(last_error, sizeof last_error, "on the null device, rank %d of %d %s", comm->rank,
                 comm->size, cause);
    else
        snprintf(last_error, sizeof last_error, "the null device's NCCL %s", cause);
    fprintf(stderr, "stalltrace: %s\n", last_error);
    return status;
}

int library_refuse(const char *call, const void *caller)
{
    null_report_unimplemented(call, caller);
    snprintf(last_error, sizeof last_error, "%s", null_refusal_message());
    return NCCL_INVALID_USAGE;
}

const char *ncclGetLastError(struct communicator *comm)
{
    return last_error;
}

const char *ncclGetErrorString(int status)
{
    static const char *const texts[] = {
        [NCCL_SUCCESS] = "no error",
        [NCCL_CUDA_ERROR] = "CUDA error",
        [NCCL_SYSTEM_ERROR] = "system error",
        [NCCL_INTERNAL_ERROR] = "internal error",
        [NCCL_INVALID_ARGUMENT] = "invalid argument",
        [NCCL_INVALID_USAGE] = "invalid usage",
        [NCCL_REMOTE_ERROR] = "remote error",
        [NCCL_IN_PROGRESS] = "in progress",
    };
    return (size_t)status < LENGTH(texts) ? texts[status] : "unknown result";
}

int ncclGetVersion(int *version)
{
    *version = VERSION;
    return NCCL_SUCCESS;
}

int ncclGetUniqueId(struct nccl_unique_id *id)
{
    *id = (struct nccl_unique_id){0};
    if (getrandom(id->bytes, 16, 0) != 16)
        return nccl_fail(NULL, NCCL_SYSTEM_ERROR, "has no random bytes for an id");
    return NCCL_SUCCESS;
}

static int open_communicator(struct communicator **out, uint64_t id, int size, int rank, int device)
{
    *out = NULL;
    if (size < 1 || rank < 0 || rank >= size)
        return nccl_fail(NULL, NCCL_INVALID_ARGUMENT, "has no rank %d of %d", rank, size);
    struct communicator *comm = calloc(1, sizeof *comm + (size_t)size * sizeof(int));
    if (!comm)
        return nccl_fail(NULL, NCCL_SYSTEM_ERROR, "is out of memory");
    *comm = (struct communicator){id, rank, size, device, .peers = (int *)(comm + 1)};
    for (int peer = 0; peer < size; peer++)
        comm->peers[peer] = -1;
    *out = comm;
    return nccl_listen(comm);
}

/* Inside a group, the same thread may go on to create the other ranks. So connecting is put off
 * until the first use. */
static int join(struct communicator **out, uint64_t id, int size, int rank)
{
    int status = open_communicator(out, id, size, rank, null_current_device());
    return status || !*out || nccl_is_in_group() ? status : nccl_connect(*out);
}

int ncclCommInitRank(struct communicator **out, int size, struct nccl_unique_id id, int rank)
{
    return join(out, hash_bytes(0, &id, sizeof id), size, rank);
}

int ncclCommInitRankConfig(struct communicator **out, int size, struct nccl_unique_id id, int rank,
                           void *config)
{
    return ncclCommInitRank(out, size, id, rank);
}

int ncclCommInitRankScalable(struct communicator **out, int size, int rank, int id_count,
                             struct nccl_unique_id *ids, void *config)
{
    return ncclCommInitRank(out, size, ids[0], rank);
}

int ncclCommInitAll(struct communicator **out, int size, const int *devices)
{
    struct nccl_unique_id id;
    int status = ncclGetUniqueId(&id);
    for (int rank = 0; rank < size && status == NCCL_SUCCESS; rank++)
        status = open_communicator(&out[rank], hash_bytes(0, &id, sizeof id), size, rank,
                                   devices ? devices[rank] : rank);
    return status;
}

int ncclCommSplit(struct communicator *parent, int colour, int key, struct communicator **out,
                  void *config)
{
    struct choice {
        int colour, key;
    } own = {colour, key}, *all = calloc((size_t)parent->size, sizeof own);
    if (!all)
        return nccl_fail(parent, NCCL_SYSTEM_ERROR, "is out of memory");
    struct call gather = {"ncclCommSplit", COLLECTIVE_ALL_GATHER, (char *)&own, (char *)all, 2,
                          NCCL_INT32,      .comm = parent};
    int status = nccl_run(&gather, 1);
    int size = 0, rank = 0;
    for (int peer = 0; peer < parent->size; peer++) {
        size += all[peer].colour == colour;
        rank += all[peer].colour == colour &&
                (all[peer].key < key || (all[peer].key == key && peer < parent->rank));
    }
    free(all);
    uint64_t id = hash_word(hash_word(parent->id, ++parent->splits), (uint32_t)colour);
    *out = NULL;
    return status || colour == NCCL_NO_COLOUR ? status : join(out, id, size, rank);
}

/* The struct is kept: PyTorch's watchdog may still ask for its error. */
int ncclCommDestroy(struct communicator *comm)
{
    for (int peer = 0; comm && peer < comm->size; peer++) {
        if (comm->peers[peer] >= 0)
            close(comm->peers[peer]);
        comm->peers[peer] = -1;
    }
    if (comm && comm->listener >= 0) {
        close(comm->listener);
        comm->listener = -1;
    }
    return NCCL_SUCCESS;
}

/* Another thread may be waiting on these sockets, so they are shut and not closed. */
int ncclCommAbort(struct communicator *comm)
{
    int none = NCCL_SUCCESS;
    if (comm)
        atomic_compare_exchange_strong(&comm->error, &none, NCCL_REMOTE_ERROR);
    for (int peer = 0; comm && peer < comm->size; peer++)
        if (comm->peers[peer] >= 0)
            shutdown(comm->peers[peer], SHUT_RDWR);
    return NCCL_SUCCESS;
}

#define GETTER(name, value)                       \
    int name(struct communicator *comm, int *out) \
    {                                             \
        if (!comm)                                \
            return NCCL_INVALID_ARGUMENT;         \
        *out = (value);                           \
        return NCCL_SUCCESS;                      \
    }

GETTER(ncclCommCount, comm->size)
GETTER(ncclCommUserRank, comm->rank)
GETTER(ncclCommCuDevice, comm->device)
/* Every error was returned by the call that met it. */
GETTER(ncclCommGetAsyncError, NCCL_SUCCESS)

int ncclCommRegister(struct communicator *comm, void *buffer, size_t size, void **handle)
{
    *handle = null_new_handle();
    return NCCL_SUCCESS;
}

int ncclMemAlloc(void **out, size_t size)
{
    *out = null_allocate(size, NULL_MEMORY_DEVICE);
    return *out ? NCCL_SUCCESS : nccl_fail(NULL, NCCL_SYSTEM_ERROR, "is out of device memory");
}

int ncclMemFree(void *start)
{
    return !start || null_release(start, NULL_MEMORY_DEVICE) ? NCCL_SUCCESS : NCCL_INVALID_ARGUMENT;
}
