/* Immutable integer vectors: dimensions, permutations and attribute values. */
#ifndef BASE_INTS_H
#define BASE_INTS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

typedef struct {
    const int64_t *at;
    int len;
} Ints;

/* A vector that lives as long as the enclosing block. */
#define INTS(...) ((Ints){(const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})

Ints ints_copy(Arena *arena, Ints v);
Ints ints_fill(Arena *arena, int len, int64_t value);
Ints ints_range(Arena *arena, int64_t from, int64_t to); /* from, ..., to - 1 */
Ints ints_concat(Arena *arena, Ints a, Ints b);
Ints ints_pick(Arena *arena, Ints v, Ints positions);
Ints ints_others(Arena *arena, int count, Ints taken); /* 0, ..., count - 1 without `taken` */
Ints ints_inverse(Arena *arena, Ints permutation);
Ints ints_strides(Arena *arena, Ints dims); /* row-major, in elements */

bool ints_equal(Ints a, Ints b);
bool ints_all(Ints v, int64_t value);
bool ints_is_identity(Ints v);
bool ints_are_distinct_below(Ints v, int limit); /* limit <= 64 */
int ints_find(Ints v, int64_t value);            /* the position, or -1 */
int64_t ints_product(Ints v);                    /* the caller knows that it fits */

static inline bool ints_contain(Ints v, int64_t value)
{
    return ints_find(v, value) >= 0;
}

#endif
