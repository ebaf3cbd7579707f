#include "engine/plan/index.h"

#include "base/checked.h"

enum { MAX_TERMS = 4 * MAX_RANK };

/* An index under construction. Its bytes, up to the last term, are the key that interns it. */
typedef struct {
    int64_t len, constant;
    Term terms[MAX_TERMS];
} Sum;

static void sum_start(Sum *sum, int64_t constant)
{
    sum->len = 0;
    sum->constant = constant;
}

static void sum_add_term(Sum *sum, const Atom *atom, int64_t factor)
{
    int64_t at = 0;
    while (at < sum->len && sum->terms[at].atom->id < atom->id)
        at++;
    Term *term = &sum->terms[at];
    if (at < sum->len && term->atom == atom) {
        if (!(term->factor += factor))
            memmove(term, term + 1, (size_t)(--sum->len - at) * sizeof *term);
    } else if (factor) {
        assert(sum->len < MAX_TERMS);
        memmove(term + 1, term, (size_t)(sum->len++ - at) * sizeof *term);
        *term = (Term){atom, factor};
    }
}

static void sum_add(Sum *sum, int64_t factor, const Index *index)
{
    sum->constant += factor * index->constant;
    FOR_EACH (term, *index)
        sum_add_term(sum, term->atom, factor * term->factor);
}

static Index *index_new(IndexPool *pool, const Sum *sum)
{
    Index *index = arena_take(pool->arena, sizeof *index);
    *index = (Index){sum->constant, sum->constant,
                     sum->constant, arena_copy(pool->arena, sum->terms, (size_t)sum->len * sizeof(Term)),
                     (int)sum->len, 0};
    FOR_EACH (term, *index) {
        index->min += term->factor * (term->factor > 0 ? term->atom->min : term->atom->max);
        index->max += term->factor * (term->factor > 0 ? term->atom->max : term->atom->min);
        index->tags |= term->atom->tags;
    }
    return index;
}

static const Index *intern(IndexPool *pool, const Sum *sum)
{
    /* Most indexes are zero or one atom, which need no lookup. */
    if (!sum->constant && !sum->len)
        return pool->zero ? pool->zero : (pool->zero = index_new(pool, sum));
    if (!sum->constant && sum->len == 1 && sum->terms[0].factor == 1)
        return sum->terms[0].atom->alone;
    Str key = {(const char *)sum, offsetof(Sum, terms) + (size_t)sum->len * sizeof(Term)};
    void **slot = map_slot_copy(pool->arena, &pool->indexes, key);
    return *slot ? *slot : (*slot = index_new(pool, sum));
}

const Index *index_constant(IndexPool *pool, int64_t value)
{
    Sum sum;
    sum_start(&sum, value);
    return intern(pool, &sum);
}

static const Index *index_of_atom(IndexPool *pool, Atom atom)
{
    if (atom.min == atom.max)
        return index_constant(pool, atom.min);
    int64_t key[] = {atom.kind, (int64_t)(intptr_t)atom.operand, atom.divisor, atom.modulus, atom.min,
                     atom.max};
    void *fresh = NULL,
         **slot = atom.operand ? map_slot_copy(pool->arena, &pool->atoms, KEY_OF(key)) : &fresh;
    if (!*slot) {
        atom.id = pool->atom_count++;
        Sum sum;
        sum_start(&sum, 0);
        Atom *kept = arena_copy(pool->arena, &atom, sizeof atom);
        sum_add_term(&sum, kept, 1);
        kept->alone = *slot = index_new(pool, &sum);
    }
    return *slot;
}

const Index *index_variable(IndexPool *pool, int64_t extent, unsigned tags, void *payload)
{
    return index_of_atom(
        pool, (Atom){.kind = ATOM_VARIABLE, .max = max64(extent - 1, 0), .tags = tags, .payload = payload});
}

static const Index *digit(IndexPool *pool, const Index *operand, int64_t divisor, int64_t modulus)
{
    if (operand->max / divisor < modulus)
        modulus = 0;
    if (divisor == 1 && !modulus)
        return operand;
    return index_of_atom(pool, (Atom){.kind = ATOM_DIGIT,
                                      .min = modulus ? 0 : operand->min / divisor,
                                      .max = modulus ? modulus - 1 : operand->max / divisor,
                                      .operand = operand,
                                      .divisor = divisor,
                                      .modulus = modulus,
                                      .tags = operand->tags});
}

/* Puts neighbouring digits of one number back together: x % 4 + 4 * (x / 4) is x. */
static bool join_digits(IndexPool *pool, Sum *sum)
{
    for (int64_t i = 0; i < sum->len; i++) {
        Term low = sum->terms[i];
        for (int64_t j = 0; low.atom->modulus && j < sum->len; j++) {
            Term high = sum->terms[j];
            if (high.atom->kind != ATOM_DIGIT || high.atom->operand != low.atom->operand ||
                high.atom->divisor != low.atom->divisor * low.atom->modulus ||
                high.factor != low.factor * low.atom->modulus)
                continue;
            sum_add_term(sum, low.atom, -low.factor);
            sum_add_term(sum, high.atom, -high.factor);
            sum_add(
                sum, low.factor,
                digit(pool, low.atom->operand, low.atom->divisor, low.atom->modulus * high.atom->modulus));
            return true;
        }
    }
    return false;
}

static const Index *finish(IndexPool *pool, Sum *sum)
{
    while (join_digits(pool, sum))
        ;
    return intern(pool, sum);
}

const Index *index_add(IndexPool *pool, const Index *a, int64_t factor, const Index *b)
{
    Sum sum;
    sum_start(&sum, 0);
    sum_add(&sum, 1, a);
    sum_add(&sum, factor, b);
    return finish(pool, &sum);
}

const Index *index_affine(IndexPool *pool, int64_t factor, const Index *a, int64_t constant)
{
    if (factor == 1 && !constant)
        return a;
    Sum sum;
    sum_start(&sum, constant);
    sum_add(&sum, factor, a);
    return intern(pool, &sum);
}

const Index *index_without(IndexPool *pool, const Index *a, unsigned tags)
{
    Sum sum;
    sum_start(&sum, 0);
    FOR_EACH (term, *a)
        if (!(term->atom->tags & tags))
            sum_add_term(&sum, term->atom, term->factor);
    return intern(pool, &sum);
}

/* a = unit * quotient + rest, where the least value of the rest is in [0, unit). */
typedef struct {
    const Index *quotient, *rest;
} Split;

static Split split(IndexPool *pool, const Index *a, int64_t unit)
{
    Sum quotient, rest;
    sum_start(&quotient, 0);
    sum_start(&rest, a->constant);
    int64_t least = a->constant;
    FOR_EACH (term, *a) {
        bool whole = term->factor % unit == 0;
        sum_add_term(whole ? &quotient : &rest, term->atom, whole ? term->factor / unit : term->factor);
        least += whole ? 0 : term->factor * (term->factor > 0 ? term->atom->min : term->atom->max);
    }
    quotient.constant = floor_div(least, unit);
    rest.constant -= quotient.constant * unit;
    return (Split){intern(pool, &quotient), intern(pool, &rest)};
}

/* Finds the largest factor of `multiple` that splits `a` with no carry out of the rest; 0 if none does. */
static int64_t split_exactly(IndexPool *pool, const Index *a, int64_t multiple, Split *parts)
{
    int64_t best = 0;
    FOR_EACH (term, *a) {
        int64_t unit = gcd64(multiple, term->factor);
        if (unit <= max64(best, 1))
            continue;
        Split candidate = split(pool, a, unit);
        if (candidate.rest->max < unit) {
            best = unit;
            *parts = candidate;
        }
    }
    return best;
}

/* The digit that `a` is, if it can be cut at `unit`. */
static const Atom *as_digit(const Index *a, int64_t unit)
{
    bool single = a->len == 1 && !a->constant && a->at->factor == 1 && a->at->atom->kind == ATOM_DIGIT;
    return single && a->at->atom->modulus % unit == 0 ? a->at->atom : NULL;
}

const Index *index_div(IndexPool *pool, const Index *a, int64_t divisor)
{
    if (divisor == 1)
        return a;
    Split parts = split(pool, a, divisor), inner;
    if (parts.rest->max < divisor)
        return parts.quotient;
    int64_t unit = split_exactly(pool, parts.rest, divisor, &inner);
    const Atom *atom = as_digit(parts.rest, divisor);
    const Index *carry = unit   ? index_div(pool, inner.quotient, divisor / unit)
                         : atom ? digit(pool, atom->operand, atom->divisor * divisor, atom->modulus / divisor)
                                : digit(pool, parts.rest, divisor, 0);
    return index_add(pool, parts.quotient, 1, carry);
}

const Index *index_mod(IndexPool *pool, const Index *a, int64_t divisor)
{
    if (a->min >= 0 && a->max < divisor)
        return a;
    Split parts = split(pool, a, divisor), inner;
    if (parts.rest->max < divisor)
        return parts.rest;
    int64_t unit = split_exactly(pool, parts.rest, divisor, &inner);
    if (unit)
        return index_add(pool, inner.rest, unit, index_mod(pool, inner.quotient, divisor / unit));
    const Atom *atom = as_digit(parts.rest, divisor);
    return atom ? digit(pool, atom->operand, atom->divisor, divisor) : digit(pool, parts.rest, 1, divisor);
}

/* Only values inside the range are kept exactly. Where the range is a whole number of vectors, one
 * outside it keeps its place in a vector, so that the loads can stay vector loads. */
const Index *index_clamp(IndexPool *pool, const Index *a, int64_t low, int64_t high)
{
    if (a->min >= low && a->max <= high)
        return a;
    Split parts;
    int64_t unit = split_exactly(pool, a, gcd64(low, high + 1), &parts);
    if (unit)
        return index_add(pool, parts.rest, unit,
                         index_clamp(pool, parts.quotient, low / unit, (high + 1) / unit - 1));
    return index_of_atom(pool, (Atom){.kind = ATOM_CLAMP,
                                      .min = clamp64(a->min, low, high),
                                      .max = clamp64(a->max, low, high),
                                      .operand = a,
                                      .tags = a->tags});
}

const Index *index_coordinate(IndexPool *pool, const Index *offset, Ints dims, int d)
{
    return index_mod(pool, index_div(pool, offset, ints_product((Ints){dims.at + d + 1, dims.len - d - 1})),
                     dims.at[d]);
}

const Index *index_restride(IndexPool *pool, const Index *offset, Ints dims, const int64_t *strides)
{
    Sum sum;
    sum_start(&sum, 0);
    int64_t below = 1;
    for (int d = dims.len - 1; d >= 0;) {
        /* Dimensions that follow each other in both arrays are one. */
        int64_t extent = dims.at[d], stride = strides[d];
        for (d--; extent > 1 && d >= 0 && (dims.at[d] == 1 || strides[d] == stride * extent); d--)
            extent *= dims.at[d];
        if (stride && extent > 1)
            sum_add(&sum, stride, index_mod(pool, index_div(pool, offset, below), extent));
        below *= extent;
    }
    return finish(pool, &sum);
}

const Index *index_spread(IndexPool *pool, const Index *offset, Ints dims, Ints subset)
{
    Ints strides = ints_pick(pool->arena, ints_strides(pool->arena, dims), subset);
    return index_restride(pool, offset, ints_pick(pool->arena, dims, subset), strides.at);
}

const Index *index_through_view(IndexPool *pool, const Instr *view, const Index *offset)
{
    Ints from = instr_dims(view->operands[0]), to = instr_dims(view);
    if (view->op == OP_RESHAPE)
        return offset;
    if (!from.len)
        return index_constant(pool, 0);
    Ints own = ints_strides(pool->arena, from),
         map = attr_ints(view, view->op == OP_SLICE ? A_STARTS : A_DIMENSIONS);
    int64_t *strides = NEW_ARRAY(pool->arena, int64_t, to.len), start = 0;
    for (int d = 0; d < from.len; d++) {
        if (view->op == OP_BROADCAST) {
            strides[map.at[d]] = own.at[d];
        } else if (view->op == OP_TRANSPOSE) {
            strides[d] = own.at[map.at[d]];
        } else if (view->op == OP_SLICE) {
            strides[d] = to.at[d] > 1 ? own.at[d] * attr_ints(view, A_STRIDES).at[d] : 0;
            start += own.at[d] * map.at[d];
        } else {
            strides[d] = ints_contain(map, d) ? -own.at[d] : own.at[d];
            start += ints_contain(map, d) ? own.at[d] * (from.at[d] - 1) : 0;
        }
    }
    return index_affine(pool, 1, index_restride(pool, offset, to, strides), start);
}

int64_t index_sample(const Index *index, unsigned tags)
{
    int64_t value = index->constant;
    FOR_EACH (term, *index) {
        Atom *atom = (Atom *)term->atom;
        if (atom->sampled_tags != ~tags) {
            int64_t inner = atom->operand ? index_sample(atom->operand, tags) : (atom->tags & tags) != 0;
            if (atom->kind == ATOM_DIGIT)
                inner = atom->modulus ? inner / atom->divisor % atom->modulus : inner / atom->divisor;
            atom->sample = clamp64(inner, atom->min, atom->max);
            atom->sampled_tags = ~tags;
        }
        value += term->factor * atom->sample;
    }
    return value;
}

const Index *index_in_part(IndexPool *pool, const Index *offset, int64_t whole, int64_t start, int64_t length)
{
    const Index *outer = index_div(pool, offset, whole),
                *within = index_affine(pool, 1, index_mod(pool, offset, whole), -start);
    return index_add(pool, index_clamp(pool, within, 0, length - 1), length, outer);
}

const Index *index_into_transpose(IndexPool *pool, const Instr *transpose, const Index *offset)
{
    Ints strides = ints_pick(pool->arena, ints_strides(pool->arena, instr_dims(transpose)),
                             ints_inverse(pool->arena, attr_ints(transpose, A_DIMENSIONS)));
    return index_restride(pool, offset, instr_dims(transpose->operands[0]), strides.at);
}

int64_t index_known_multiple(const Index *index, int64_t limit)
{
    int64_t multiple = gcd64(limit, index->constant);
    FOR_EACH (term, *index)
        multiple = gcd64(multiple, term->factor);
    return multiple;
}
