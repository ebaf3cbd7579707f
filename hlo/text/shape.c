/* Reading shapes and their layouts. */
#include "hlo/text/reader.h"

#include <stdlib.h>

typedef struct {
    const Shape *shape;
    bool unusual; /* it has a layout other than row-major */
} KnownShape;

bool read_is_at_shape(Reader *r)
{
    if (scan_peek(r) == '(')
        return true;
    const char *at = r->at;
    while (starts_word(*at) || is_digit(*at))
        at++;
    return at > r->at && (*at == '[' || (*at == '(' && at == r->at + 1 && *r->at == 'b'));
}

static bool read_dims(Reader *r, ElemType type, const Shape **shape)
{
    const char *start = r->at;
    int64_t dims[MAX_RANK];
    int rank = 0;
    uint64_t bounded = 0, unbounded = 0;
    if (!scan_expect(r, '['))
        return false;
    for (; !scan_accept(r, ']'); rank++) {
        if (rank && !scan_expect(r, ','))
            return false;
        if (rank == MAX_RANK)
            return scan_error(r, start, "an array may have at most %d dimensions", MAX_RANK);
        if (scan_accept(r, '?')) {
            unbounded |= (uint64_t)1 << rank;
            dims[rank] = 1;
            continue;
        }
        if (scan_accept(r, '<')) {
            bounded |= (uint64_t)1 << rank;
            if (!scan_expect(r, '='))
                return false;
        }
        if (!scan_int(r, &dims[rank]))
            return false;
        if (dims[rank] < 0)
            return scan_error(r, start, "a dimension cannot be negative");
    }
    *shape = shape_dynamic(&r->module->shapes, type, (Ints){dims, rank}, bounded, unbounded);
    return *shape || scan_error(r, start, "the size of this array overflows: the limit is 2^56 elements");
}

/* After a shape, '{' opens a layout only when an integer or ':' comes next; otherwise it opens a body. */
static bool is_at_layout(Reader *r)
{
    const char *start = r->at;
    bool layout = scan_accept(r, '{') && (is_digit(scan_peek(r)) || *r->at == ':');
    r->at = start;
    return layout;
}

static bool read_layout(Reader *r, const Shape *shape, bool *unusual)
{
    scan_accept(r, '{');
    const char *start = r->at - 1;
    int64_t order[MAX_RANK];
    int len = 0, rank = shape->dims.len;
    for (; scan_peek(r) != ':' && *r->at != '}' && len < MAX_RANK; len++) {
        if ((len && !scan_expect(r, ',')) || !scan_int(r, &order[len]))
            return false;
        *unusual |= order[len] != rank - 1 - len;
    }
    if (len != rank || !ints_are_distinct_below((Ints){order, len}, rank))
        return scan_error(r, start, "the layout of %s must list each of its %d dimensions once",
                          shape_describe(&r->arena, shape), rank);
    if (*r->at != ':')
        return scan_expect(r, '}');
    *unusual = true;
    r->at = start;
    for (int depth = 0; *r->at;) {
        depth += (*r->at == '{') - (*r->at == '}');
        r->at++;
        if (!depth)
            return true;
    }
    return scan_expected(r, "'}'");
}

/* The extent of "f32[2,3]{1,0}" written compactly, which is how dumps repeat a few shapes many times. */
static Str compact_text(const char *start)
{
    const char *at = start;
    while (is_digit(*at) || starts_word(*at) || *at == ',' || *at == '[')
        at++;
    if (*at++ != ']')
        return (Str){0};
    if (*at == '{' && is_digit(at[1])) {
        for (at++; is_digit(*at) || *at == ',';)
            at++;
        if (*at++ != '}')
            return (Str){0};
    } else if (*at == '{' || (*at == ' ' && !starts_word(at[1]) && at[1] != '%') ||
               (*at != ' ' && *at != ',' && *at != ')')) {
        return (Str){0};
    }
    return (Str){start, (size_t)(at - start)};
}

static bool read_array(Reader *r, const Shape **shape, bool *unusual)
{
    Str text = compact_text(r->at);
    const KnownShape *known = text.len ? map_get(&r->shapes, text) : NULL;
    if (known) {
        r->at += text.len;
        *shape = known->shape;
        *unusual |= known->unusual;
        return true;
    }
    Str word = scan_word(r);
    ElemType type = type_named(word);
    if (!type)
        return word.len ? scan_error(r, word.at, "'%.*s' is not an element type", STR_ARG(word))
                        : scan_expected(r, "a shape");
    KnownShape found = {0};
    if (!read_dims(r, type, &found.shape) ||
        (is_at_layout(r) && !read_layout(r, found.shape, &found.unusual)))
        return false;
    if (!type_is(type, KINDS_ALL) && found.shape->dims.len)
        return scan_error(r, word.at, "a %s has no dimensions", type_name(type));
    if (text.len && r->at == text.at + text.len)
        *map_slot(&r->arena, &r->shapes, text) = arena_copy(&r->arena, &found, sizeof found);
    *shape = found.shape;
    *unusual |= found.unusual;
    return true;
}

static bool read_nested(Reader *r, const Shape **shape, bool *unusual, int depth)
{
    char first = scan_peek(r);
    const char *start = r->at;
    if (depth > MAX_TUPLE_DEPTH)
        return scan_error(r, start, "tuples may be nested at most %d deep", MAX_TUPLE_DEPTH);
    if (first == 'b' && start[1] == '(') { /* a buffer has the shape of what it holds */
        r->at += 2;
        *unusual = true;
        return read_nested(r, shape, unusual, depth + 1) && scan_expect(r, ')');
    }
    if (!scan_accept(r, '('))
        return read_array(r, shape, unusual);
    VEC(const Shape *) elements = {0};
    while (!scan_accept(r, ')')) {
        const Shape *element;
        if ((elements.len && !scan_expect(r, ',')) || !read_nested(r, &element, unusual, depth + 1))
            return false;
        PUSH(&r->arena, elements, element);
    }
    *shape = shape_tuple(&r->module->shapes, elements.at, elements.len);
    return *shape ||
           scan_error(r, start, "this tuple is too large, or nested more than %d deep", MAX_TUPLE_DEPTH);
}

bool read_shape(Reader *r, const Shape **shape, Str *written)
{
    scan_peek(r);
    const char *start = r->at;
    bool unusual = false;
    if (!read_nested(r, shape, &unusual, 0))
        return false;
    if (written)
        *written = unusual ? (Str){start, (size_t)(r->at - start)} : (Str){0};
    return true;
}

Ints layout_order(Arena *arena, Str written, int rank)
{
    int64_t *order = (int64_t *)ints_range(arena, 0, rank).at;
    const char *dims_end = written.len ? memchr(written.at, ']', written.len) : NULL;
    if (dims_end) {
        Reader r = {.at = dims_end + 1, .end = written.at + written.len};
        if (is_at_layout(&r) && scan_accept(&r, '{'))
            for (int d = rank - 1; d >= 0 && scan_int(&r, &order[d]); d--)
                scan_accept(&r, ',');
    }
    return (Ints){order, rank};
}
