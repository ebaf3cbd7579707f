/* Reading and printing constants. */
#include "hlo/text/reader.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool read_double(Reader *r, double *value)
{
    bool negative = scan_peek(r) == '-';
    const char *start = r->at, *digits = start + negative;
    if (strncmp(digits, "inf", 3) == 0 || strncmp(digits, "nan", 3) == 0) {
        *value = copysign(*digits == 'i' ? INFINITY : NAN, negative ? -1 : 1);
        r->at = digits + 3;
        if (*digits == 'n' && *r->at == '(') /* a payload, which we do not keep */
            r->at += 1 + strspn(r->at + 1, "0123456789abcdefABCDEFx");
        return *digits == 'i' || r->at == digits + 3 || scan_expect(r, ')');
    }
    if ((!is_digit(digits[0]) && !(digits[0] == '.' && is_digit(digits[1]))) || digits[1] == 'x' ||
        digits[1] == 'X')
        return scan_expected(r, "a number");
    char *end;
    *value = strtod(start, &end);
    r->at = end;
    return isfinite(*value) || scan_error(r, start, "this number is out of range for f64");
}

static bool read_float(Reader *r, ElemType type, double *value)
{
    scan_peek(r);
    const char *start = r->at;
    if (!read_double(r, value))
        return false;
    if (isfinite(*value) && !isfinite(scalar_narrow(type, (Scalar){.re = *value}).re))
        return scan_error(r, start, "%g is out of range for %s", *value, type_name(type));
    return true;
}

static bool read_integer(Reader *r, ElemType type, Scalar *value)
{
    bool truth = scan_keyword(r, "true");
    if (truth || scan_keyword(r, "false")) {
        value->i = truth;
        return true;
    }
    const char *start = r->at;
    bool negative = *start == '-';
    if (!is_digit(start[negative]))
        return scan_expected(r, type == TYPE_PRED ? "true or false" : "an integer");
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(start + negative, &end, 10);
    r->at = end;
    if (continues_word(*end))
        return scan_error(r, start, "an element of %s must be a decimal integer", type_name(type));
    value->u = negative ? -magnitude : magnitude;
    if (errno || magnitude > (negative ? -scalar_lowest(type).u : scalar_highest(type).u))
        return scan_error(r, start, "%.*s is out of range for %s",
                          STR_ARG(((Str){start, (size_t)(end - start)})), type_name(type));
    return true;
}

static bool read_element(Reader *r, ElemType type, void *data, int64_t index)
{
    Scalar value = {0};
    bool ok;
    if (type_is(type, KIND_COMPLEX))
        ok = scan_expect(r, '(') && read_float(r, type_part(type), &value.re) && scan_expect(r, ',') &&
             read_float(r, type_part(type), &value.im) && scan_expect(r, ')');
    else
        ok = type_is(type, KIND_FLOAT) ? read_float(r, type, &value.re) : read_integer(r, type, &value);
    if (ok)
        scalar_store(type, data, index, value);
    return ok;
}

static bool read_elements(Reader *r, const Shape *shape, int dim, void *data, int64_t *next)
{
    if (dim == shape->dims.len)
        return read_element(r, shape->type, data, (*next)++);
    if (!scan_expect(r, '{'))
        return false;
    for (int64_t count = 0;; count++) {
        while (scan_accept(r, ','))
            ;
        bool closed = *r->at == '}', full = count == shape->dims.at[dim];
        if (closed != full && *r->at)
            return scan_error(r, r->at, "dimension %d of %s has %lld elements, but this constant has %s", dim,
                              shape_describe(&r->arena, shape), (long long)shape->dims.at[dim],
                              closed ? "fewer" : "more");
        if (full)
            return scan_expect(r, '}');
        if (!read_elements(r, shape, dim + 1, data, next))
            return false;
    }
}

static bool accept_elision(Reader *r)
{
    const char *start = r->at;
    if (scan_accept(r, '{') && scan_peek(r) == '.' && strncmp(r->at, "...", 3) == 0) {
        r->at += 3;
        if (scan_accept(r, '}'))
            return true;
    }
    r->at = start;
    return false;
}

static bool read_value(Reader *r, const Shape *shape, bool elided, Instr **constant)
{
    Module *module = r->module;
    elided = elided || accept_elision(r);
    *constant = instr_new(module, shape_is_tuple(shape) ? OP_TUPLE : OP_CONSTANT, shape, NULL, shape->arity);
    (*constant)->offset = (size_t)(r->at - module->source.text);
    if (shape_is_tuple(shape)) {
        if (!elided && !scan_expect(r, '('))
            return false;
        for (int i = 0; i < shape->arity; i++) {
            if ((i && !elided && !scan_expect(r, ',')) ||
                !read_value(r, shape->elements[i], elided, &(*constant)->operands[i]))
                return false;
            instr_insert(r->current, NULL, (*constant)->operands[i]);
        }
        return elided || scan_expect(r, ')');
    }
    if (!shape_is_array(shape))
        return scan_error(r, r->at, "a %s cannot be a constant", type_name(shape->type));
    if (elided)
        return true;
    if (shape->count > r->end - r->at)
        return scan_error(r, r->at, "%s has more elements than the rest of the file could hold",
                          shape_describe(&r->arena, shape));
    void *data = arena_alloc(&module->arena, (size_t)shape_bytes(shape));
    (*constant)->literal = data;
    int64_t next = 0;
    return read_elements(r, shape, 0, data, &next);
}

bool read_constant(Reader *r, const Shape *shape, Instr **constant)
{
    if (read_is_at_shape(r) && *r->at != '(') { /* old text repeats the shape */
        const Shape *repeated;
        if (!read_shape(r, &repeated, NULL))
            return false;
    }
    return read_value(r, shape, false, constant);
}

static void print_float(ElemType type, double value, Buf *out)
{
    if (!isfinite(value) || (value == 0 && signbit(value))) {
        /* XLA reads "-0" as positive zero. */
        buf_puts(out, signbit(value) ? "-" : "");
        buf_puts(out, isnan(value) ? "nan" : isinf(value) ? "inf" : "0.0");
    } else if (fabs(value) < 1e9 && value == trunc(value)) {
        buf_int(out, (int64_t)value);
    } else {
        char text[40];
        int digits = type == TYPE_F64 ? 15 : 6;
        do
            snprintf(text, sizeof text, "%.*g", digits++, value);
        while (scalar_narrow(type, (Scalar){.re = strtod(text, NULL)}).re != value && digits <= 17);
        buf_puts(out, text);
    }
}

void scalar_print(ElemType type, Scalar value, Buf *out)
{
    switch (type_info[type].kind) {
    case KIND_PRED: buf_puts(out, value.i ? "true" : "false"); break;
    case KIND_SIGNED: buf_int(out, value.i); break;
    case KIND_UNSIGNED: buf_printf(out, "%llu", (unsigned long long)value.u); break;
    case KIND_FLOAT: print_float(type, value.re, out); break;
    default:
        buf_putc(out, '(');
        print_float(type_part(type), value.re, out);
        buf_puts(out, ", ");
        print_float(type_part(type), value.im, out);
        buf_putc(out, ')');
    }
}
