#include "check/sides.h"

#include <limits.h>
#include <math.h>

#include "base/checked.h"
#include "check/values.h"
#include "hlo/dims.h"
#include "hlo/eval.h"

enum { NUDGE_UNITS = 2, LEAST_TRIPS = 40, WORK_OF_A_STEP = 30, WORK_OF_A_TRIP = 600, WORK_OF_A_RANK = 600 };
enum { FAMILY_SUM = 1, FAMILY_PRODUCT = 2, FAMILY_CONVERT = 4, FAMILY_OTHER = 8 };

/* One evaluation, on one rank. */
typedef struct {
    Sides *s;
    bool after;
    Disturbance disturbance;
    Map values; /* by instruction: its leaves */
    int64_t trips;
    Flavour substitute; /* of what replaces an excused value; FLAVOUR_SPRINKLED stands for NaN */
    EvalRank *rank;
    Array *results; /* of all ranks */
} Pass;

static bool has_inexact_leaf(const Instr *instr)
{
    return instr->shape->leaves && type_is(shape_leaf(instr->shape, 0)->type, KINDS_INEXACT);
}

bool instr_is_unordered_sum(const Instr *instr)
{
    bool reduces = instr->op == OP_REDUCE || instr->op == OP_REDUCE_WINDOW || instr->op == OP_SCATTER ||
                   instr->op == OP_ALL_REDUCE || instr->op == OP_REDUCE_SCATTER;
    if (!reduces)
        return (instr->op == OP_DOT || instr->op == OP_CONVOLUTION || op_is_custom(instr->op)) &&
               has_inexact_leaf(instr);
    Opcode reducer = computation_as_binary(instr_callee(instr, 0));
    return has_inexact_leaf(instr) && (reducer == OP_ADD || reducer == OP_MULTIPLY);
}

bool instr_is_approximate(const Instr *instr)
{
    if (op_has(instr->op, ELEMENTWISE))
        return type_is(instr_type(instr->operands[0]), KIND_COMPLEX) &&
               (op_has(instr->op, COSTLY) || instr->op == OP_ABS || instr->op == OP_SIGN);
    return instr->op >= OP_FFT && instr->op <= OP_BATCH_NORM_GRAD;
}

static bool rounds(const Instr *instr)
{
    bool arithmetic = instr->op == OP_ADD || instr->op == OP_SUBTRACT || instr->op == OP_MULTIPLY ||
                      instr->op == OP_SELECT_AND_SCATTER;
    bool function = op_has(instr->op, COSTLY) && op_has(instr->op, ELEMENTWISE);
    return ((arithmetic || function) && has_inexact_leaf(instr)) || instr_is_unordered_sum(instr);
}

static Scalar get(const Array *array, int64_t i)
{
    return scalar_load(array->shape->type, array->data, i);
}

static int64_t inexact_count(const Array *array)
{
    return type_is(array->shape->type, KINDS_INEXACT) ? array->shape->count : 0;
}

static Array copy_of(const Pass *p, const Array *array)
{
    return (Array){array->shape, arena_copy(p->s->arena, array->data, (size_t)shape_bytes(array->shape))};
}

/* The exponents of the lowest and highest bits in use. */
typedef struct {
    int low, high;
} Bits;

static Bits bits_in_use(const Array *array, Bits bits)
{
    for (int64_t i = 0; i < array->shape->count; i++) {
        double value = scalar_convert(TYPE_F64, array->shape->type, get(array, i)).re;
        int exponent;
        if (!isfinite(value) || value == 0)
            continue;
        uint64_t mantissa = (uint64_t)ldexp(frexp(fabs(value), &exponent), 53);
        bits.low = (int)min64(bits.low, exponent - 53 + __builtin_ctzll(mantissa));
        bits.high = (int)max64(bits.high, exponent);
    }
    return bits;
}

/* Whether every partial sum fits the mantissa of f32, so that all orders give the same result. */
static bool sum_is_exact(const Instr *instr, const Array *in)
{
    const Bits none = {INT_MAX / 4, INT_MIN / 4};
    const Computation *reducer = instr_callee(instr, 0);
    if (instr->op == OP_ATTENTION || op_has(instr->op, COLLECTIVE) ||
        type_is(instr_type(instr), KIND_COMPLEX) || (reducer && computation_as_binary(reducer) != OP_ADD))
        return false;
    const Array *second = &in[reducer ? instr->arity - 1 : 1];
    Bits a = bits_in_use(in, none), b = bits_in_use(second, reducer ? a : none);
    int64_t width = max64(b.high - b.low, 0) + (reducer ? 0 : max64(a.high - a.low, 0));
    int64_t terms =
        reducer ? in->shape->count + second->shape->count : min64(in->shape->count, second->shape->count);
    return width + (64 - __builtin_clzll((uint64_t)terms | 1)) <= type_info[TYPE_F32].mantissa + 1;
}

/* By up to so many units of the type's precision, or of the result's if that is less. */
static void nudge(const Pass *p, const Array *array, double units, bool zeros)
{
    ElemType type = type_part(array->shape->type), result = type_part(instr_type(p->s->instance->root));
    if (!inexact_count(array))
        return;
    int mantissa = (int)min64(type_info[type].mantissa,
                              type_is(result, KIND_FLOAT) ? type_info[result].mantissa : INT_MAX);
    double unit = ldexp(units, -mantissa), least = 2 * float_decode(type, 1);
    bool is_complex = type != array->shape->type;
    for (int64_t i = 0; i < array->shape->count; i++) {
        Scalar value = get(array, i);
        double size = is_complex ? hypot(value.re, value.im) : fabs(value.re),
               step = fmax(size * unit, least);
        if (!isfinite(size) || (size == 0 && !zeros))
            continue;
        value.re += step * random_uniform(p->s->random);
        value.im += is_complex ? step * random_uniform(p->s->random) : 0;
        scalar_store(array->shape->type, array->data, i, value);
    }
    p->s->disturbed = p->s->rounded = true;
}

static void flip_zeros(const Pass *p, const Array *array)
{
    for (int64_t i = 0; i < inexact_count(array); i++) {
        Scalar value = get(array, i);
        p->s->disturbed |= value.re == 0;
        value.re = value.re == 0 && random_chance(p->s->random, 50) ? -value.re : value.re;
        value.im = value.im == 0 && random_chance(p->s->random, 50) ? -value.im : value.im;
        scalar_store(array->shape->type, array->data, i, value);
    }
}

static bool is_finite(Scalar value)
{
    return isfinite(value.re) && isfinite(value.im);
}

static void replace_element(const Pass *p, const Array *array, int64_t i)
{
    Random *random = p->s->random;
    ElemType type = array->shape->type;
    scalar_store(type, array->data, i,
                 p->substitute == FLAVOUR_SPRINKLED ? (Scalar){.re = NAN}
                                                    : value_random(type, p->substitute, random));
    p->s->disturbed = true;
}

static unsigned family_of(const Instr *instr)
{
    switch (instr->op) {
    case OP_ADD:
    case OP_SUBTRACT: return FAMILY_SUM;
    case OP_MULTIPLY:
    case OP_DIVIDE:
    case OP_RSQRT:
    case OP_POWER: return FAMILY_PRODUCT;
    case OP_CONVERT: return FAMILY_CONVERT;
    default:
        return instr_is_unordered_sum(instr) ? FAMILY_SUM | FAMILY_PRODUCT | FAMILY_CONVERT : FAMILY_OTHER;
    }
}

/* Reordering moves an overflow among sums and products, and a library holds all of its steps wider.
 * An overflow that goes with its operation needs `range`. */
static bool excuses_overflow(const Pass *p, const Instr *instr, bool unordered)
{
    if (p->s->relaxes & RELAX_RANGE || unordered)
        return true;
    unsigned families = 0;
    FOR_EACH (built, p->s->instance->built) {
        families |= op_is_custom((*built)->op) ? ~0u : family_of(*built) & ~(unsigned)FAMILY_OTHER;
    }
    return p->s->relaxes & RELAX_ROUNDING && families & family_of(instr);
}

typedef enum { FAULT_NONE, FAULT_DOMAIN, FAULT_OVERFLOW, FAULT_UNDERFLOW } Fault;

static bool has_domain(Opcode op)
{
    static const Opcode partial[] = {OP_ACOS,  OP_ACOSH, OP_ASIN,      OP_ATANH, OP_DIVIDE, OP_LOG,
                                     OP_LOG1P, OP_POWER, OP_REMAINDER, OP_RSQRT, OP_SQRT};
    for (int i = 0; i < COUNT_OF(partial); i++)
        if (partial[i] == op)
            return true;
    return false;
}

static double compute_in_f64(const Instr *instr, const Scalar *operands)
{
    Instr operand = {.shape = &(Shape){.type = TYPE_F64}};
    Instr wide = {
        .op = instr->op, .arity = instr->arity, .shape = operand.shape, .operands = &(Instr *){&operand}};
    return eval_scalar(&wide, operands).re;
}

/* What went wrong in computing one element from finite operands. */
static Fault fault_of(const Instr *instr, const Array *in, const Array *out, int64_t i)
{
    Scalar value = get(out, i);
    ElemType type = type_part(out->shape->type);
    double size = fmax(fabs(value.re), fabs(value.im));
    bool saturated = type_info[type].specials == SPECIALS_NONE && size == scalar_highest(type).re;
    if (is_finite(value) && float_is_normal(type, nextafter(size, 0)) && !saturated)
        return FAULT_NONE;
    Scalar operands[3] = {0};
    bool zero_operand = false, elementwise = op_has(instr->op, ELEMENTWISE);
    for (int k = 0; elementwise && k < instr->arity; k++) {
        Scalar x = operands[k] =
            scalar_convert(TYPE_C128, in[k].shape->type, get(&in[k], in[k].shape->dims.len ? i : 0));
        if (!is_finite(x))
            return FAULT_NONE;
        zero_operand |= x.re == 0 && x.im == 0;
    }
    if (is_finite(value) && !saturated)
        return size > 0 ||
                       (elementwise && !zero_operand && family_of(instr) != FAMILY_SUM && instr->op != OP_LOG)
                   ? FAULT_UNDERFLOW
                   : FAULT_NONE;
    if (!has_domain(instr->op))
        return FAULT_OVERFLOW;
    double exact = type_is(instr_type(instr), KIND_FLOAT) ? compute_in_f64(instr, operands) : NAN;
    bool pole = isinf(exact) && (zero_operand || instr->op == OP_LOG1P || instr->op == OP_ATANH);
    /* A type without infinities makes a pole NaN, which is a matter of its range. */
    return pole && !isinf(value.re) ? FAULT_UNDERFLOW : pole || isnan(exact) ? FAULT_DOMAIN : FAULT_OVERFLOW;
}

static Array *compute(Pass *p, const Instr *instr, const Array *in)
{
    Sides *s = p->s;
    Array *out = NEW_ARRAY(s->arena, Array, instr->shape->leaves);
    int64_t trips = p->trips;
    bool ok = eval_instr(s->instance->graph->module, p->rank, instr, in, out, &p->trips, s->diag);
    s->endless = p->trips < 0;
    s->work += WORK_OF_A_STEP + (trips - p->trips) * WORK_OF_A_TRIP;
    for (int i = 0; ok && i < instr->shape->leaves; i++) {
        Array result = out[i];
        out[i] = copy_of(p, &result);
        array_free(&result);
        s->work += out[i].shape->count;
    }
    for (int i = 0; op_has(instr->op, COSTLY) && !op_has(instr->op, ELEMENTWISE) && i < instr->arity; i++)
        s->work += in[i].shape->count * (4 + (int64_t)sqrt((double)instr->shape->count) / 4) + WORK_OF_A_STEP;
    return ok ? out : NULL;
}

/* The result of an operation that mixes elements, had its operands been finite. */
static const Array *compute_from_finite(Pass *p, const Instr *instr, const Array *in, const Array *out)
{
    Array *finite = NEW_ARRAY(p->s->arena, Array, instr->arity);
    bool changed = op_has(instr->op, COLLECTIVE); /* which no rank may compute alone */
    for (int k = 0; k < instr->arity; k++) {
        finite[k] = copy_of(p, &in[k]);
        for (int64_t i = 0; i < inexact_count(&in[k]); i++) {
            if (!is_finite(get(&in[k], i))) {
                scalar_store(in[k].shape->type, finite[k].data, i, (Scalar){0});
                changed = true;
            }
        }
    }
    const Array *result = changed ? compute(p, instr, finite) : NULL;
    return result ? result : out;
}

static void replace_faults(Pass *p, const Instr *instr, const Array *in, const Array *out)
{
    bool unordered = instr_is_unordered_sum(instr);
    if (!rounds(instr) && instr->op != OP_CONVERT && !instr_is_approximate(instr))
        return;
    const bool excused[] = {[FAULT_DOMAIN] = p->s->relaxes & RELAX_NAN,
                            [FAULT_OVERFLOW] = excuses_overflow(p, instr, unordered),
                            [FAULT_UNDERFLOW] = p->s->relaxes & (RELAX_RANGE | RELAX_ROUNDING) || unordered};
    const Array *plain = unordered ? compute_from_finite(p, instr, in, out) : out;
    for (int leaf = 0; leaf < instr->shape->leaves; leaf++)
        for (int64_t i = 0; i < inexact_count(&out[leaf]); i++)
            if (excused[fault_of(instr, in, &plain[leaf], i)])
                replace_element(p, &out[leaf], i);
}

static void replace_special_inputs(const Pass *p, const Instr *instr, Array *leaves)
{
    for (int leaf = 0; leaf < instr->shape->leaves; leaf++) {
        leaves[leaf] = copy_of(p, &leaves[leaf]);
        for (int64_t i = 0; i < inexact_count(&leaves[leaf]); i++)
            if (!is_finite(get(&leaves[leaf], i)))
                replace_element(p, &leaves[leaf], i);
    }
}

static Array *compute_disturbed(Pass *p, const Instr *instr, Array *in, int count)
{
    bool noisy = false;
    if (p->disturbance == DISTURB_ROUNDING) {
        noisy = (p->s->relaxes & RELAX_ROUNDING && rounds(instr)) || instr_is_approximate(instr) ||
                (instr_is_unordered_sum(instr) && !sum_is_exact(instr, in));
        for (int i = 0; i < count; i++) {
            in[i] = copy_of(p, &in[i]);
            if (noisy)
                nudge(p, &in[i], NUDGE_UNITS, false);
            if (p->s->relaxes & RELAX_SIGNED_ZERO)
                flip_zeros(p, &in[i]);
        }
    }
    Array *out = compute(p, instr, in);
    /* The evaluator has no spare precision for sums in the widest types, so its own errors add up. */
    bool drifts = noisy && instr_is_unordered_sum(instr) && type_info[instr_type(instr)].bits >= 64;
    for (int leaf = 0; out && noisy && leaf < instr->shape->leaves; leaf++)
        nudge(p, &out[leaf], NUDGE_UNITS + (drifts ? sqrt((double)in->shape->count) : 0),
              !op_has(instr->op, ELEMENTWISE));
    if (out && p->disturbance == DISTURB_EXCUSED)
        replace_faults(p, instr, in, out);
    return out;
}

static Array *value_of(const Pass *p, const Instr *instr)
{
    return map_get(&p->values, KEY_OF(instr->id));
}

static void record(Pass *p, const Instr *instr, Array *leaves)
{
    *map_slot(p->s->arena, &p->values, KEY_OF(instr->id)) = leaves;
}

/* `involved` tells what the rule matched or built from its surroundings. */
static bool step(Pass *p, const Instr *instr, bool involved)
{
    VEC(Array) in = {NEW(p->s->arena, Array), 0, 1};
    for (int i = 0; i < instr->arity; i++)
        for (int leaf = 0; leaf < instr->operands[i]->shape->leaves; leaf++)
            PUSH(p->s->arena, in, value_of(p, instr->operands[i])[leaf]);
    Array *out = in.at;
    if (instr->op == OP_PARAMETER)
        out = value_of(p, instr);
    else if (instr->op == OP_GET_TUPLE_ELEMENT)
        out += shape_leaf_offset(instr->operands[0]->shape, (int)attr_int(instr, A_INDEX));
    else if (instr->op != OP_TUPLE && !instr_forwards_operand(instr))
        out = involved ? compute_disturbed(p, instr, in.at, in.len) : compute(p, instr, in.at);
    Scalar value; /* an infinity that the pattern spells out is no input */
    bool literal = p->s->instance->rule->relaxes & RELAX_NAN && instr_splat_value(instr, &value);
    if (out && !involved && p->disturbance == DISTURB_EXCUSED && p->s->relaxes & RELAX_NAN && !literal &&
        !value_of(p, p->s->instance->root))
        replace_special_inputs(p, instr, out);
    record(p, instr, out);
    return out;
}

static bool is_replaced(const Instance *instance, const Instr *instr)
{
    FOR_EACH (other, instance->others)
        if (other->old == instr)
            return true;
    return instr == instance->root;
}

/* Whether it can be computed before the replacement of a rule that looks ahead. */
static bool is_independent(const Pass *p, const Instr *instr)
{
    for (int i = 0; i < instr->arity; i++)
        if (!value_of(p, instr->operands[i]))
            return false;
    return !is_replaced(p->s->instance, instr);
}

static bool step_replacement(Pass *p)
{
    const Instance *instance = p->s->instance;
    for (const Instr *instr = instance->looks_ahead ? instance->root : NULL; instr; instr = instr->next)
        if (is_independent(p, instr) && !step(p, instr, false))
            return false;
    FOR_EACH (built, instance->built)
        if (!step(p, *built, true))
            return false;
    FOR_EACH (other, instance->others)
        record(p, other->old, value_of(p, other->replacement));
    record(p, instance->root, value_of(p, instance->replacement));
    return true;
}

/* `context` is the pass as it starts on every rank. */
static bool run_pass(void *context, EvalRank *rank, int number)
{
    Pass p = *(const Pass *)context;
    const Instance *instance = p.s->instance;
    p.rank = rank;
    const Array *argument =
        p.s->arguments + (ptrdiff_t)number * computation_parameter_leaves(instance->graph);
    FOR_EACH (parameter, instance->graph->parameters) {
        int leaves = (*parameter)->shape->leaves;
        record(&p, *parameter, arena_copy(p.s->arena, argument, (size_t)leaves * sizeof *argument));
        argument += leaves;
    }
    FOR_INSTRS (instr, instance->graph) {
        bool matched = instrs_contain(instance->matched, instr) || is_replaced(instance, instr);
        if (instr->op != OP_PARAMETER && value_of(&p, instr))
            continue;
        if (!(p.after && instr == instance->root ? step_replacement(&p)
                                                 : step(&p, instr, matched && !p.after)))
            return false;
    }
    size_t leaves = (size_t)instance->graph->root->shape->leaves;
    memcpy(p.results + (size_t)number * leaves, value_of(&p, instance->graph->root), leaves * sizeof(Array));
    return true;
}

const Array *sides_evaluate(Sides *s, bool after, Disturbance disturbance)
{
    const Instance *instance = s->instance;
    Pass p = {.s = s,
              .after = after,
              .disturbance = disturbance,
              .trips = after ? 4 * LEAST_TRIPS : LEAST_TRIPS,
              .substitute = (Flavour)random_below(s->random, FLAVOUR_EXTREME),
              .results = NEW_ARRAY(s->arena, Array, instance->ranks * instance->graph->root->shape->leaves)};
    FOR_EACH (size, instr_dims(instance->root)) /* a replacement may loop along a dimension */
        p.trips += after ? *size : 0;
    s->disturbed = false;
    s->work += (int64_t)(instance->ranks - 1) * WORK_OF_A_RANK;
    return eval_ranks(instance->graph->module, instance->ranks, run_pass, &p, s->diag) ? p.results : NULL;
}
