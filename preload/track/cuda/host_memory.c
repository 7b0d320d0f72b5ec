#include "track/cuda/host_memory.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/hash.h"
#include "track/cuda/memory_map.h"
#include "write/recorder.h"

enum {
    SAMPLE_PIECES = 32,
    SAMPLE_PIECE_SIZE = 64,
    DENSE_PIECES = 1024,
    DENSE_PIECE_SIZE = 4096,
    BUFFER_SIZE = DENSE_PIECE_SIZE,
};

static enum readability read_through_kernel(void *out, size_t size, const struct iovec *pieces,
                                            size_t count)
{
    struct iovec local = {out, size};
    ssize_t copied = process_vm_readv(getpid(), &local, 1, pieces, count, 0);
    if (copied == (ssize_t)size)
        return READABLE;
    if (copied >= 0 || errno == EFAULT)
        return UNREADABLE;
    recorder_note_gap(GAP_HOST_MEMORY, strerror(errno));
    return READABILITY_UNKNOWN;
}

enum readability host_memory_probe(const void *address)
{
    char byte;
    return read_through_kernel(&byte, 1, &(struct iovec){(void *)address, 1}, 1);
}

static bool read_pieces(unsigned char *out, const struct iovec *pieces, size_t count, bool pinned)
{
    size_t piece_size = pieces[0].iov_len;
    if (!pinned)
        return read_through_kernel(out, count * piece_size, pieces, count) == READABLE;
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * piece_size, pieces[i].iov_base, piece_size);
    return true;
}

static bool is_all_zeros(const unsigned char *data, size_t size)
{
    return data[0] == 0 && memcmp(data, data + 1, size - 1) == 0;
}

/* The seed is never written to the trace, so a small upload, such as labels, cannot be guessed from
 * its hash. */
static uint64_t secret_seed(void)
{
    static _Atomic uint64_t seed;
    uint64_t unset = 0;
    uint64_t fresh;
    if (seed == 0) {
        /* libc's own call is a cancellation point. */
        if (syscall(SYS_getrandom, &fresh, sizeof fresh, GRND_NONBLOCK) < 0)
            fresh = hash_word((uintptr_t)&unset, (uintptr_t)&seed);
        atomic_compare_exchange_strong(&seed, &unset, fresh | 1);
    }
    return seed;
}

/* Hashes `count` evenly spaced pieces, the first and last bytes among them. */
static struct content_hash hash_pieces(const char *data, size_t size, size_t count,
                                       size_t piece_size)
{
    struct memory_range range = memory_map_find(data);
    bool pinned = range.kind == MEMORY_PINNED && size <= range.size - (size_t)(data - range.start);
    size_t per_read = count * piece_size <= BUFFER_SIZE ? count : 1;
    struct content_hash hash = {secret_seed() ^ size, true};
    for (size_t first = 0; first < count; first += per_read) {
        struct iovec pieces[SAMPLE_PIECES];
        unsigned char buffer[BUFFER_SIZE];
        for (size_t i = 0; i < per_read; i++) {
            size_t offset = (size - piece_size) * (first + i) / (count > 1 ? count - 1 : 1);
            pieces[i] = (struct iovec){(void *)(data + offset), piece_size};
        }
        if (!read_pieces(buffer, pieces, per_read, pinned))
            return (struct content_hash){0};
        hash.value = hash_bytes(hash.value, buffer, per_read * piece_size);
        hash.all_zeros = hash.all_zeros && is_all_zeros(buffer, per_read * piece_size);
    }
    hash.value |= 1;
    return hash;
}

struct content_hash host_memory_sample_hash(const void *data, size_t size)
{
    if (size <= (size_t)SAMPLE_PIECES * SAMPLE_PIECE_SIZE)
        return hash_pieces(data, size, 1, size);
    return hash_pieces(data, size, SAMPLE_PIECES, SAMPLE_PIECE_SIZE);
}

struct content_hash host_memory_dense_hash(const void *data, size_t size)
{
    size_t whole = size / DENSE_PIECE_SIZE + 1;
    return hash_pieces(data, size, whole < DENSE_PIECES ? whole : DENSE_PIECES, DENSE_PIECE_SIZE);
}
