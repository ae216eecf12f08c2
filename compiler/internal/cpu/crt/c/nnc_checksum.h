// The checksum of weights: the sum of the XXH64 of each block, seeded with the block's number.
#ifndef NNC_CHECKSUM_H
#define NNC_CHECKSUM_H

#include <stdint.h>

#include "nnc_runtime.h"

#define PRIME_1 UINT64_C(0x9e3779b185ebca87)
#define PRIME_2 UINT64_C(0xc2b2ae3d27d4eb4f)
#define PRIME_3 UINT64_C(0x165667b19e3779f9)
#define PRIME_4 UINT64_C(0x85ebca77c2b2ae63)

static inline uint64_t rotate(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

static inline uint64_t absorb(uint64_t lane, uint64_t word) {
  lane = rotate(lane + word * PRIME_2, 31) * PRIME_1;
  __asm__("" : "+r"(lane)); // vectors multiply 64-bit numbers more slowly, yet compilers would use them
  return lane;
}

static inline uint64_t word_at(const char *bytes) {
  uint64_t word;
  __builtin_memcpy(&word, bytes, sizeof word);
  return word;
}

// Weights come in multiples of 64 bytes, so XXH64's steps for a remainder are left out.
static uint64_t hash_block(const char *block, uint64_t bytes, uint64_t seed) {
  uint64_t a = seed + PRIME_1 + PRIME_2, b = seed + PRIME_2, c = seed, d = seed - PRIME_1;
  for (const char *at = block; at < block + bytes; at += 32) {
    a = absorb(a, word_at(at));
    b = absorb(b, word_at(at + 8));
    c = absorb(c, word_at(at + 16));
    d = absorb(d, word_at(at + 24));
  }
  uint64_t hash = rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18);
  const uint64_t lanes[] = {a, b, c, d};
  for (int i = 0; i < 4; i++) hash = (hash ^ absorb(0, lanes[i])) * PRIME_1 + PRIME_4;
  hash += bytes;
  hash = (hash ^ hash >> 33) * PRIME_2;
  hash = (hash ^ hash >> 29) * PRIME_3;
  return hash ^ hash >> 32;
}

static uint64_t checksum(const void *data, uint64_t begin, uint64_t end) {
  uint64_t sum = 0;
  for (uint64_t at = begin; at < end; at += NNC_CHECKSUM_BLOCK) {
    uint64_t bytes = end - at < NNC_CHECKSUM_BLOCK ? end - at : NNC_CHECKSUM_BLOCK;
    sum += hash_block((const char *)data + at, bytes, at / NNC_CHECKSUM_BLOCK);
  }
  return sum;
}

#endif
