/* A fast 64-bit hash for interning and for comparing uploads. Not cryptographic. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 32;
    hash *= 0xd6e8feb86659fd93U;
    return hash ^ (hash >> 29) ^ 0x2545f4914f6cdd1dU;
}

/* For hashing many words in a row. It takes a third of hash_word's time, and mixes a little less
 * well. */
static inline uint64_t hash_fold(uint64_t hash, uint64_t word)
{
    __extension__ unsigned __int128 product =
        (unsigned __int128)(hash ^ word ^ 0x2545f4914f6cdd1dU) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t word = 0;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_word(hash, word);
    }
    word = size;
    while (size > 0)
        word = word << 8 | bytes[--size];
    return hash_word(hash, word);
}
