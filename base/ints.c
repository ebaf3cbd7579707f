#include "base/ints.h"

#include <assert.h>

Ints ints_copy(Arena *arena, Ints v)
{
    return (Ints){arena_copy(arena, v.at, (size_t)v.len * sizeof *v.at), v.len};
}

Ints ints_fill(Arena *arena, int len, int64_t value)
{
    int64_t *at = NEW_ARRAY(arena, int64_t, len);
    for (int i = 0; i < len; i++)
        at[i] = value;
    return (Ints){at, len};
}

Ints ints_range(Arena *arena, int64_t from, int64_t to)
{
    int len = to > from ? (int)(to - from) : 0;
    int64_t *at = NEW_ARRAY(arena, int64_t, len);
    for (int i = 0; i < len; i++)
        at[i] = from + i;
    return (Ints){at, len};
}

Ints ints_concat(Arena *arena, Ints a, Ints b)
{
    int64_t *at = NEW_ARRAY(arena, int64_t, a.len + b.len);
    for (int i = 0; i < a.len; i++)
        at[i] = a.at[i];
    for (int i = 0; i < b.len; i++)
        at[a.len + i] = b.at[i];
    return (Ints){at, a.len + b.len};
}

Ints ints_pick(Arena *arena, Ints v, Ints positions)
{
    int64_t *at = NEW_ARRAY(arena, int64_t, positions.len);
    for (int i = 0; i < positions.len; i++) {
        assert(positions.at[i] >= 0 && positions.at[i] < v.len);
        at[i] = v.at[positions.at[i]];
    }
    return (Ints){at, positions.len};
}

Ints ints_others(Arena *arena, int count, Ints taken)
{
    int64_t *at = NEW_ARRAY(arena, int64_t, count);
    int len = 0;
    for (int i = 0; i < count; i++)
        if (!ints_contain(taken, i))
            at[len++] = i;
    return (Ints){at, len};
}

Ints ints_inverse(Arena *arena, Ints permutation)
{
    int64_t *at = NEW_ARRAY(arena, int64_t, permutation.len);
    for (int i = 0; i < permutation.len; i++)
        at[permutation.at[i]] = i;
    return (Ints){at, permutation.len};
}

Ints ints_strides(Arena *arena, Ints dims)
{
    int64_t *at = NEW_ARRAY(arena, int64_t, dims.len);
    int64_t stride = 1;
    for (int i = dims.len - 1; i >= 0; i--) {
        at[i] = stride;
        stride *= dims.at[i];
    }
    return (Ints){at, dims.len};
}

bool ints_equal(Ints a, Ints b)
{
    if (a.len != b.len)
        return false;
    for (int i = 0; i < a.len; i++)
        if (a.at[i] != b.at[i])
            return false;
    return true;
}

bool ints_all(Ints v, int64_t value)
{
    for (int i = 0; i < v.len; i++)
        if (v.at[i] != value)
            return false;
    return true;
}

bool ints_is_identity(Ints v)
{
    for (int i = 0; i < v.len; i++)
        if (v.at[i] != i)
            return false;
    return true;
}

bool ints_are_distinct_below(Ints v, int limit)
{
    assert(limit <= 64);
    uint64_t seen = 0;
    for (int i = 0; i < v.len; i++) {
        if (v.at[i] < 0 || v.at[i] >= limit || (seen >> v.at[i] & 1))
            return false;
        seen |= (uint64_t)1 << v.at[i];
    }
    return true;
}

int ints_find(Ints v, int64_t value)
{
    for (int i = 0; i < v.len; i++)
        if (v.at[i] == value)
            return i;
    return -1;
}

int64_t ints_product(Ints v)
{
    int64_t product = 1;
    for (int i = 0; i < v.len; i++)
        product *= v.at[i];
    return product;
}
