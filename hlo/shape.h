/* Shapes. They are interned in a ShapePool, so equal shapes are the same pointer.
 * A shape has no layout: arrays are row-major, and what the text said is in Instr.written. */
#ifndef HLO_SHAPE_H
#define HLO_SHAPE_H

#include "base/map.h"
#include "hlo/type.h"

enum { MAX_RANK = 64, MAX_TUPLE_DEPTH = 64 };
#define MAX_ELEMENTS ((int64_t)1 << 56) /* so that sizes in bytes, and a few sums of them, fit */

typedef struct Shape Shape;
struct Shape {
    ElemType type;
    Ints dims;
    int64_t count; /* of elements in an array */

    const Shape **elements;  /* of a tuple */
    const int *first_leaves; /* for each element, the number of its first leaf */
    int arity;
    int leaves; /* the arrays and tokens in it, depth first */
    int depth;

    uint64_t bounded;   /* bit d: dimension d is written "<=n" */
    uint64_t unbounded; /* bit d: dimension d is written "?", and dims holds 1 */
    bool dynamic;       /* any of those, here or in an element */
    Str text;           /* as printed, with the row-major layout */
};

typedef struct {
    Arena *arena;
    Map interned;
} ShapePool;

/* These return NULL past the limits above, or for a negative size. */
const Shape *shape_array(ShapePool *pool, ElemType type, Ints dims);
const Shape *shape_dynamic(ShapePool *pool, ElemType type, Ints dims, uint64_t bounded, uint64_t unbounded);
const Shape *shape_tuple(ShapePool *pool, const Shape *const *elements, int arity);

const Shape *shape_scalar(ShapePool *pool, ElemType type);
const Shape *shape_leaf(const Shape *shape, int leaf);
int shape_element_of_leaf(const Shape *tuple, int leaf);
/* The number of the first leaf of a tuple's element. */
int shape_leaf_offset(const Shape *tuple, int element);
/* Without layouts, for messages. */
const char *shape_describe(Arena *arena, const Shape *shape);

static inline bool shape_is_tuple(const Shape *shape)
{
    return shape->type == TYPE_TUPLE;
}

static inline bool shape_is_array(const Shape *shape)
{
    return type_is(shape->type, KINDS_ALL);
}

static inline int64_t shape_bytes(const Shape *array)
{
    return array->count * type_size(array->type);
}

/* Steps `index` through `dims` in row-major order; false once it wraps around. */
static inline bool index_next(int64_t *index, Ints dims)
{
    for (int d = dims.len - 1; d >= 0; d--) {
        if (++index[d] < dims.at[d])
            return true;
        index[d] = 0;
    }
    return false;
}

static inline int64_t index_offset(const int64_t *index, Ints dims)
{
    int64_t offset = 0;
    for (int d = 0; d < dims.len; d++)
        offset = offset * dims.at[d] + index[d];
    return offset;
}

#endif
