/* Fast 64-bit hashes, not for use against an adversary. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value ^ 0x2545f4914f6cdd1dULL) * 0x9e3779b97f4a7c15ULL;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93ULL;
    return hash ^ (hash >> 29);
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t hash = size, word;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_mix(hash, word);
    }
    word = 0;
    if (size)
        memcpy(&word, bytes, size);
    return hash_mix(hash, word);
}

/* Faster for a few pointers, because their products do not wait for each other. */
static inline uint64_t hash_pointers(const void *const *pointers, size_t count)
{
    uint64_t sum = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        __uint128_t product = (__uint128_t)(uintptr_t)pointers[i] * (hash_mix(0, i) | 1);
        sum += (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return sum;
}

static inline uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}
