/* Integer arithmetic on sizes that come from input files. */
#ifndef BASE_CHECKED_H
#define BASE_CHECKED_H

#include <stdbool.h>
#include <stdint.h>

/* Each returns false if the result would not fit. */
static inline bool checked_add(int64_t a, int64_t b, int64_t *out)
{
    return !__builtin_add_overflow(a, b, out);
}

static inline bool checked_sub(int64_t a, int64_t b, int64_t *out)
{
    return !__builtin_sub_overflow(a, b, out);
}

static inline bool checked_mul(int64_t a, int64_t b, int64_t *out)
{
    return !__builtin_mul_overflow(a, b, out);
}

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp64(int64_t value, int64_t low, int64_t high)
{
    return min64(max64(value, low), high);
}

/* For n >= 0 and step > 0. */
static inline int64_t ceil_div(int64_t n, int64_t step)
{
    return n / step + (n % step != 0);
}

static inline int64_t round_up(int64_t n, int64_t step)
{
    return ceil_div(n, step) * step;
}

/* For step > 0. */
static inline int64_t floor_div(int64_t n, int64_t step)
{
    return n / step - (n % step < 0);
}

static inline int64_t gcd64(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

/* The least power of two that is at least n, for n <= 2^62. */
static inline int64_t power_of_two_above(int64_t n)
{
    int64_t power = 1;
    while (power < n)
        power *= 2;
    return power;
}

#endif
