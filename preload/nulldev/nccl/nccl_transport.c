/* Each rank listens on an abstract Unix socket, named after its communicator and its rank. So there
 * is no file to clean up, and a peer that dies closes its end. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "format/launch.h"
#include "nulldev/core/marks.h"
#include "nulldev/nccl/nccl.h"

enum {
    DEFAULT_TIMEOUT_SECONDS = 600, /* PyTorch's own */
    POLL_MS = 100,                 /* how soon an abort from another thread is noticed */
    RETRY_MS = 5,
};

static double now(void)
{
    return (double)clock_ns(CLOCK_MONOTONIC) / SECOND_NS;
}

static double timeout_seconds(void)
{
    const char *text = getenv(VARIABLE_NULL_TIMEOUT);
    double seconds = text ? strtod(text, NULL) : 0;
    return seconds > 0 ? seconds : DEFAULT_TIMEOUT_SECONDS;
}

static int time_out(struct communicator *comm, int peer, const char *call)
{
    return nccl_fail(comm, NCCL_REMOTE_ERROR, "waited %g s for rank %d in %s (%s sets the limit)",
                     timeout_seconds(), peer, call, VARIABLE_NULL_TIMEOUT);
}

static struct sockaddr_un address_of(const struct communicator *comm, int rank)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "stalltrace-nccl-%016llx-%d",
             (unsigned long long)comm->id, rank);
    return address;
}

static bool is_own_user(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

int nccl_listen(struct communicator *comm)
{
    struct sockaddr_un address = address_of(comm, comm->rank);
    comm->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (comm->listener < 0 ||
        bind(comm->listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(comm->listener, SOMAXCONN) != 0)
        return nccl_fail(comm, NCCL_SYSTEM_ERROR, "cannot listen for peers: %s", strerror(errno));
    return NCCL_SUCCESS;
}

static int connect_to_peer(struct communicator *comm, int peer, double deadline)
{
    struct sockaddr_un address = address_of(comm, peer);
    while (!comm->error && comm->peers[peer] < 0) {
        int fresh = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fresh < 0)
            return nccl_fail(comm, NCCL_SYSTEM_ERROR, "cannot open a socket: %s", strerror(errno));
        if (connect(fresh, (struct sockaddr *)&address, sizeof address) == 0 &&
            is_own_user(fresh) &&
            send(fresh, &comm->rank, sizeof comm->rank, MSG_NOSIGNAL) == sizeof comm->rank) {
            comm->peers[peer] = fresh;
            break;
        }
        close(fresh);
        if (now() > deadline)
            return time_out(comm, peer, "making a communicator");
        poll(NULL, 0, RETRY_MS);
    }
    return comm->error;
}

static int accept_peer(struct communicator *comm, int peer, double deadline)
{
    while (!comm->error && comm->peers[peer] < 0) {
        if (now() > deadline)
            return time_out(comm, peer, "making a communicator");
        if (poll(&(struct pollfd){comm->listener, POLLIN, 0}, 1, POLL_MS) <= 0)
            continue;
        int rank;
        int fresh = accept4(comm->listener, NULL, NULL, SOCK_CLOEXEC);
        if (fresh < 0 && errno != EINTR && errno != ECONNABORTED)
            return nccl_fail(comm, NCCL_SYSTEM_ERROR, "cannot accept a peer: %s", strerror(errno));
        if (fresh >= 0 && is_own_user(fresh) &&
            recv(fresh, &rank, sizeof rank, MSG_WAITALL) == sizeof rank && rank > comm->rank &&
            rank < comm->size && comm->peers[rank] < 0)
            comm->peers[rank] = fresh;
        else if (fresh >= 0)
            close(fresh);
    }
    return comm->error;
}

/* The higher rank connects to the lower. connect() returns before the peer accepts, so ranks cannot
 * deadlock. */
int nccl_connect(struct communicator *comm)
{
    if (comm->listener < 0)
        return comm->error;
    double deadline = now() + timeout_seconds();
    for (int peer = 0; peer < comm->size && !comm->error; peer++) {
        if (peer < comm->rank)
            connect_to_peer(comm, peer, deadline);
        else if (peer > comm->rank)
            accept_peer(comm, peer, deadline);
    }
    close(comm->listener);
    comm->listener = -1;
    return comm->error;
}

static bool is_done(const struct transfer *transfer)
{
    return transfer->done == sizeof transfer->header + transfer->envelope.bytes;
}

static int check_envelope(struct communicator *comm, struct transfer *transfer)
{
    const struct envelope *ours = &transfer->envelope;
    struct envelope *theirs = &transfer->header.envelope;
    if (memcmp(ours, theirs, sizeof *ours) == 0)
        return NCCL_SUCCESS;
    theirs->call[sizeof theirs->call - 1] = '\0';
    if (strcmp(ours->call, theirs->call) == 0 && ours->call_bytes == theirs->call_bytes)
        return nccl_fail(comm, NCCL_INVALID_USAGE, "and rank %d disagree on the root of %s",
                         transfer->peer, ours->call);
    return nccl_fail(comm, NCCL_INVALID_USAGE,
                     "is in %s of %llu bytes, but rank %d is in %s of %llu", ours->call,
                     (unsigned long long)ours->call_bytes, transfer->peer, theirs->call,
                     (unsigned long long)theirs->call_bytes);
}

/* Steps over withheld bytes, and returns how many may be moved in one go. */
static size_t next_run(struct transfer *transfer)
{
    size_t header = sizeof transfer->header;
    if (transfer->done < header)
        return header - transfer->done;
    const struct uncomputed *part = &transfer->header.uncomputed;
    size_t offset = transfer->done - header;
    if (!part->is_withheld || part->end > transfer->envelope.bytes || offset > part->start)
        return transfer->envelope.bytes - offset;
    if (offset < part->start)
        return part->start - offset;
    transfer->done = header + part->end;
    return transfer->envelope.bytes - part->end;
}

/* Moves what can be moved without waiting, and returns whether anything was. */
static bool advance(struct communicator *comm, struct transfer *transfer)
{
    size_t header = sizeof transfer->header;
    size_t left = next_run(transfer);
    if (left == 0)
        return true;
    char *at = transfer->done < header ? (char *)&transfer->header + transfer->done
                                       : transfer->data + (transfer->done - header);
    int socket = comm->peers[transfer->peer];
    ssize_t moved = transfer->is_send ? send(socket, at, left, MSG_DONTWAIT | MSG_NOSIGNAL)
                                      : recv(socket, at, left, MSG_DONTWAIT);
    if (moved < 0 && errno == EFAULT)
        nccl_fail(comm, NCCL_INVALID_ARGUMENT, "was given a bad buffer in %s",
                  transfer->envelope.call);
    else if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR))
        nccl_fail(comm, NCCL_REMOTE_ERROR, "lost rank %d in %s: it has died, or has left the job",
                  transfer->peer, transfer->envelope.call);
    if (moved <= 0)
        return false;
    transfer->done += (size_t)moved;
    if (!transfer->is_send && transfer->done == header)
        check_envelope(comm, transfer);
    return true;
}

static bool is_queued_behind(const struct transfer *transfers, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (transfers[i].peer == transfers[index].peer &&
            transfers[i].is_send == transfers[index].is_send && !is_done(&transfers[i]))
            return true;
    return false;
}

static void copy_transfer(struct communicator *comm, struct transfer *to, struct transfer *from)
{
    size_t header = sizeof to->header;
    to->header = from->header;
    to->done = header;
    if (check_envelope(comm, to) == NCCL_SUCCESS && to->data != from->data)
        for (size_t run; (run = next_run(to)) > 0; to->done += run)
            memmove(to->data + (to->done - header), from->data + (to->done - header), run);
    to->done = header + to->envelope.bytes;
    from->done = header + from->envelope.bytes;
}

/* A send to oneself is paired with the receive that is next in line. */
static void copy_to_self(struct communicator *comm, struct transfer *transfers, size_t count)
{
    for (struct transfer *to = transfers; to < transfers + count; to++) {
        for (struct transfer *from = transfers;
             to->peer == comm->rank && !to->is_send && from < transfers + count; from++) {
            if (from->peer != comm->rank || !from->is_send || is_done(from) || is_done(to))
                continue;
            copy_transfer(comm, to, from);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (transfers[i].peer == comm->rank && !is_done(&transfers[i]))
            nccl_fail(comm, NCCL_INVALID_USAGE, "has a send or receive of its own with no partner");
}

static int await_peers(struct pollfd *waits, nfds_t count)
{
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    int ready = poll(waits, count, POLL_MS);
    null_note_wait_for_ranks(clock_ns(CLOCK_MONOTONIC) - start_ns);
    return ready;
}

int nccl_exchange(struct communicator *comm, struct transfer *transfers, size_t count)
{
    struct pollfd *waits = calloc(count + 1, sizeof *waits);
    if (!waits)
        return nccl_fail(comm, NCCL_SYSTEM_ERROR, "is out of memory");
    for (size_t i = 0; i < count; i++)
        transfers[i].header.envelope = transfers[i].envelope;
    nccl_connect(comm);
    copy_to_self(comm, transfers, count);
    for (double deadline = now() + timeout_seconds(); !comm->error;) {
        const struct transfer *first_waiting = NULL;
        nfds_t waiting = 0;
        for (size_t i = 0; i < count && !comm->error; i++) {
            struct transfer *transfer = &transfers[i];
            if (is_done(transfer) || is_queued_behind(transfers, i))
                continue;
            while (!is_done(transfer) && !comm->error && advance(comm, transfer))
                deadline = now() + timeout_seconds();
            if (is_done(transfer))
                continue;
            first_waiting = first_waiting ? first_waiting : transfer;
            waits[waiting++] = (struct pollfd){comm->peers[transfer->peer],
                                               transfer->is_send ? POLLOUT : POLLIN, 0};
        }
        if (!first_waiting)
            break;
        if (!comm->error && await_peers(waits, waiting) == 0 && now() > deadline)
            time_out(comm, first_waiting->peer, first_waiting->envelope.call);
    }
    free(waits);
    return comm->error;
}
