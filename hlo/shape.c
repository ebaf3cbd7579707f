#include "hlo/shape.h"

#include <assert.h>

#include "base/checked.h"

enum { MAX_LEAVES = 1 << 24 };

static void write_shape(Buf *out, const Shape *shape, bool layout)
{
    if (shape_is_tuple(shape)) {
        buf_putc(out, '(');
        for (int i = 0; i < shape->arity; i++) {
            buf_puts(out, i ? ", " : "");
            if (layout)
                buf_str(out, shape->elements[i]->text);
            else
                write_shape(out, shape->elements[i], false);
        }
        buf_putc(out, ')');
        return;
    }
    buf_puts(out, type_name(shape->type));
    buf_putc(out, '[');
    for (int d = 0; d < shape->dims.len; d++) {
        buf_puts(out, d ? "," : "");
        buf_puts(out, shape->bounded >> d & 1 ? "<=" : "");
        if (shape->unbounded >> d & 1)
            buf_putc(out, '?');
        else
            buf_int(out, shape->dims.at[d]);
    }
    buf_putc(out, ']');
    for (int d = shape->dims.len - 1; layout && d >= 0; d--) {
        buf_putc(out, d == shape->dims.len - 1 ? '{' : ',');
        buf_int(out, d);
        buf_puts(out, d ? "" : "}");
    }
}

static const Shape *remember(ShapePool *pool, Str key, Shape shape)
{
    Buf text = {0};
    write_shape(&text, &shape, true);
    shape.text.len = text.len;
    shape.text.at = buf_finish(&text, pool->arena);
    Shape *kept = arena_copy(pool->arena, &shape, sizeof shape);
    *map_slot_copy(pool->arena, &pool->interned, key) = kept;
    return kept;
}

const Shape *shape_dynamic(ShapePool *pool, ElemType type, Ints dims, uint64_t bounded, uint64_t unbounded)
{
    if (dims.len > MAX_RANK)
        return NULL;
    int64_t words[MAX_RANK + 3];
    words[0] = type; /* a tuple's key starts with a pointer, which is never this small */
    words[1] = (int64_t)bounded;
    words[2] = (int64_t)unbounded;
    for (int d = 0; d < dims.len; d++)
        words[3 + d] = dims.at[d];
    Str key = {(const char *)words, (size_t)(3 + dims.len) * sizeof *words};
    const Shape *known = map_get(&pool->interned, key);
    if (known)
        return known;

    int64_t extent = 1; /* ignoring zeros, so that every stride fits too */
    for (int d = 0; d < dims.len; d++)
        if (dims.at[d] < 0 || !checked_mul(extent, max64(dims.at[d], 1), &extent) || extent > MAX_ELEMENTS)
            return NULL;
    return remember(pool, key,
                    (Shape){.type = type,
                            .dims = ints_copy(pool->arena, dims),
                            .count = ints_product(dims),
                            .leaves = 1,
                            .bounded = bounded,
                            .unbounded = unbounded,
                            .dynamic = bounded || unbounded});
}

const Shape *shape_array(ShapePool *pool, ElemType type, Ints dims)
{
    return shape_dynamic(pool, type, dims, 0, 0);
}

const Shape *shape_scalar(ShapePool *pool, ElemType type)
{
    return shape_array(pool, type, (Ints){0});
}

const Shape *shape_tuple(ShapePool *pool, const Shape *const *elements, int arity)
{
    Str key = {(const char *)elements, (size_t)arity * sizeof(Shape *)};
    const Shape *known = map_get(&pool->interned, key);
    if (known)
        return known;

    Shape tuple = {.type = TYPE_TUPLE, .arity = arity, .depth = 1};
    int *first_leaves = NEW_ARRAY(pool->arena, int, arity);
    tuple.first_leaves = first_leaves;
    size_t text_size = 0; /* a tuple of tuples can double at each level without adding a leaf */
    for (int i = 0; i < arity; i++) {
        first_leaves[i] = tuple.leaves;
        tuple.leaves += elements[i]->leaves;
        tuple.depth = (int)max64(tuple.depth, elements[i]->depth + 1);
        tuple.dynamic |= elements[i]->dynamic;
        text_size += elements[i]->text.len;
        if (tuple.leaves > MAX_LEAVES || tuple.depth > MAX_TUPLE_DEPTH || text_size > MAX_LEAVES)
            return NULL;
    }
    tuple.elements = arena_copy(pool->arena, key.at, key.len);
    return remember(pool, key, tuple);
}

int shape_element_of_leaf(const Shape *tuple, int leaf)
{
    int low = 0, high = tuple->arity;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(tuple->first_leaves[middle] <= leaf ? &low : &high) = middle;
    }
    return low;
}

const Shape *shape_leaf(const Shape *shape, int leaf)
{
    assert(leaf >= 0 && leaf < shape->leaves);
    while (shape_is_tuple(shape)) {
        int i = shape_element_of_leaf(shape, leaf);
        leaf -= shape->first_leaves[i];
        shape = shape->elements[i];
    }
    return shape;
}

int shape_leaf_offset(const Shape *tuple, int element)
{
    return tuple->first_leaves[element];
}

const char *shape_describe(Arena *arena, const Shape *shape)
{
    enum { LONGEST = 200 };
    Buf text = {0};
    write_shape(&text, shape, false);
    if (text.len > LONGEST) {
        text.len = LONGEST;
        buf_puts(&text, "...");
    }
    return buf_finish(&text, arena);
}
