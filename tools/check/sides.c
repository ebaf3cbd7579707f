#include "tools/check/sides.h"

#include <math.h>

#include "hlo/dims.h"
#include "hlo/eval/eval.h"
#include "tools/check/faults.h"
#include "tools/check/operations.h"
#include "tools/check/promises.h"
#include "tools/check/values.h"

enum { NUDGE_UNITS = 2, MIN_TRIPS = 40, WORK_OF_A_STEP = 30, WORK_OF_A_TRIP = 600, WORK_OF_A_RANK = 600 };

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

static int64_t inexact_count(const Array *array)
{
    return type_is(array->shape->type, KINDS_INEXACT) ? array->shape->count : 0;
}

static Array copy_of(const Pass *p, const Array *array)
{
    return (Array){array->shape, arena_copy(p->s->arena, array->data, (size_t)shape_bytes(array->shape))};
}

/* By up to so many units of the type's precision. `keep` may tell which elements to leave alone. */
static void nudge(const Pass *p, const Array *array, double units, bool zeros, const bool *keep)
{
    ElemType type = type_part(array->shape->type);
    if (!inexact_count(array))
        return;
    double unit = ldexp(units, -type_info[type].mantissa), least = 2 * float_decode(type, 1);
    bool is_complex = type != array->shape->type;
    for (int64_t i = 0; i < array->shape->count; i++) {
        Scalar value = array_element(array, i);
        double size = is_complex ? hypot(value.re, value.im) : fabs(value.re),
               step = fmax(size * unit, least);
        if (!isfinite(size) || (size == 0 && !zeros) || (keep && keep[i]))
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
        Scalar value = array_element(array, i);
        p->s->disturbed |= value.re == 0;
        value.re = value.re == 0 && random_chance(p->s->random, 50) ? -value.re : value.re;
        value.im = value.im == 0 && random_chance(p->s->random, 50) ? -value.im : value.im;
        scalar_store(array->shape->type, array->data, i, value);
    }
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

static bool holds_steps_wider(const Instr *built, const Instr *instr)
{
    return op_is_custom(built->op) || built->op == OP_LOGISTIC ||
           (built->op == instr->op && !type_holds(instr_type(instr), instr_type(built)));
}

/* An overflow of the pattern may vanish where terms are reordered, or steps are held wider. One that goes
 * with its operation needs `range`. */
static bool overflow_may_vanish(const Pass *p, const Instr *instr)
{
    bool stays = false;
    FOR_EACH (built, p->s->instance->built)
        stays |= holds_steps_wider(*built, instr) ||
                 family_of(*built) & family_of(instr) & ~(unsigned)FAMILY_OTHER;
    return p->s->relaxes & RELAX_ROUNDING && stays;
}

/* Whether an instruction of the replacement may overflow or underflow where the pattern did not. With f32's
 * exponent it may on inputs that are not moderate, and within a product of many factors in no set order. */
static bool range_may_shrink(const Pass *p, const Instr *instr)
{
    InstrVec matched = p->s->instance->matched;
    bool reorders = p->s->relaxes & RELAX_ROUNDING || instrs_any(matched, instr_is_unordered_sum);
    return reorders && type_has_wide_range(shape_leaf(instr->shape, 0)->type) &&
           (p->s->extreme_inputs || instrs_any(matched, instr_is_unordered_product));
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
            if (!scalar_is_finite(array_element(&in[k], i))) {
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
    if (!instr_rounds(instr) && instr->op != OP_CONVERT && !instr_is_approximate(instr))
        return;
    unsigned relaxes = p->s->relaxes;
    bool either = relaxes & RELAX_RANGE || (p->after ? range_may_shrink(p, instr) : unordered);
    const bool excused[] = {[FAULT_DOMAIN] = relaxes & RELAX_NAN,
                            [FAULT_OVERFLOW] = either || (!p->after && overflow_may_vanish(p, instr)),
                            [FAULT_UNDERFLOW] = either || (!p->after && relaxes & RELAX_ROUNDING)};
    /* Whether a product that is zero has underflowed cannot be seen. */
    bool may_flush = relaxes & RELAX_RANGE && unordered && op_has(instr->op, LINEAR_ALGEBRA);
    const Array *plain = unordered ? compute_from_finite(p, instr, in, out) : out;
    for (int leaf = 0; leaf < instr->shape->leaves; leaf++)
        for (int64_t i = 0; i < inexact_count(&out[leaf]); i++)
            if (excused[fault_of(instr, in, &plain[leaf], i)] ||
                (may_flush && array_element(&plain[leaf], i).re == 0))
                replace_element(p, &out[leaf], i);
}

static void replace_special_inputs(const Pass *p, const Instr *instr, Array *leaves)
{
    for (int leaf = 0; leaf < instr->shape->leaves; leaf++) {
        leaves[leaf] = copy_of(p, &leaves[leaf]);
        for (int64_t i = 0; i < inexact_count(&leaves[leaf]); i++)
            if (!scalar_is_finite(array_element(&leaves[leaf], i)))
                replace_element(p, &leaves[leaf], i);
    }
}

/* Whether the instruction's result may be rounded otherwise. */
static bool is_noisy(const Pass *p, const Instr *instr, const Array *in)
{
    const Contract *contract = &p->s->contract;
    if (p->disturbance != DISTURB_ROUNDING || contract->leeway == LEEWAY_NONE ||
        instrs_contain(contract->exact, instr))
        return false;
    if (!instr_is_unordered_sum(instr))
        return (p->s->relaxes & RELAX_ROUNDING && instr_rounds(instr)) || instr_is_approximate(instr);
    bool rounds_result = contract->leeway == LEEWAY_TERMS || type_is_narrow_float(instr_type(instr));
    return (p->s->relaxes & RELAX_ROUNDING && rounds_result) || !sum_is_exact(instr, in);
}

/* A dot's algorithm may round to less than an array's type. Where the replacement keeps the algorithm, a unit
 * of its precision is so many of the array's. */
static double algorithm_units(const Pass *p, const Instr *instr, const Array *array)
{
    int64_t algorithm = instr_algorithm(instr);
    bool kept = false;
    FOR_EACH (built, p->s->instance->built)
        kept |= algorithm && instr_algorithm(*built) == algorithm;
    DotAlgorithm types = dot_algorithms[algorithm];
    int lost = type_info[type_part(array->shape->type)].mantissa -
               type_info[types.operands ? types.operands : types.accumulator].mantissa;
    return kept && lost > 0 ? ldexp(1, lost) : 1;
}

/* How often the evaluator's own errors add up in one sum. It has no spare precision in the widest types, and
 * a scatter rounds after each update. */
static double rounded_steps(const Instr *sum, const Array *in)
{
    int bits = type_info[instr_type(sum)].bits;
    if (sum->op == OP_SCATTER && bits >= 32 && in->shape->count && in[2].shape->count > in->shape->count)
        return fmax((double)in[2].shape->count / (double)in->shape->count,
                    bits >= 64 ? (double)in->shape->count : 0);
    return bits >= 64 ? (double)in->shape->count : 0;
}

/* Integers cannot be nudged, so their product in floats is, by the size of its terms. */
static void nudge_product_of_integers(Pass *p, const Instr *instr, const Array *in, const Array *out)
{
    if ((instr->op != OP_DOT && instr->op != OP_CONVOLUTION) || !type_is(instr_type(instr), KIND_FLOAT) ||
        inexact_count(&in[0]) || inexact_count(&in[1]))
        return;
    Array magnitudes[] = {copy_of(p, &in[0]), copy_of(p, &in[1])};
    for (const Array *array = magnitudes; array < magnitudes + COUNT_OF(magnitudes); array++)
        for (int64_t i = 0; type_is(array->shape->type, KIND_SIGNED) && i < array->shape->count; i++)
            if (array_element(array, i).i < 0)
                scalar_store(array->shape->type, array->data, i, (Scalar){.i = ~array_element(array, i).i});
    const Array *sizes = compute(p, instr, magnitudes);
    double unit =
        ldexp(NUDGE_UNITS, -type_info[instr_type(instr) == TYPE_F64 ? TYPE_F64 : TYPE_F32].mantissa);
    for (int64_t i = 0; sizes && i < out->shape->count; i++) {
        double error = unit * array_element(sizes, i).re * random_uniform(p->s->random);
        if (isfinite(error))
            scalar_store(out->shape->type, out->data, i, (Scalar){.re = array_element(out, i).re + error});
    }
}

/* Nudged operands stand for errors relative to the size of the terms. */
static Array *compute_disturbed(Pass *p, const Instr *instr, Array *in, int count)
{
    bool noisy = is_noisy(p, instr, in), sum = instr_is_unordered_sum(instr);
    bool only_result = p->s->contract.leeway == LEEWAY_INEXACT &&
                       (instr_is_basic_arithmetic(instr) || (sum && type_is_narrow_float(instr_type(instr))));
    /* The evaluator rounds an f64 sum at each term, and equal terms all err the same way. */
    double drift = sum && type_info[type_part(instr_type(instr))].bits == 64 ? rounded_steps(instr, in) : 0;
    for (int i = 0; p->disturbance == DISTURB_ROUNDING && i < count; i++) {
        in[i] = copy_of(p, &in[i]);
        if (noisy && !only_result)
            nudge(p, &in[i], NUDGE_UNITS * algorithm_units(p, instr, &in[i]) + drift, false, NULL);
        if (p->s->relaxes & RELAX_SIGNED_ZERO)
            flip_zeros(p, &in[i]);
    }
    Array *out = compute(p, instr, in);
    if (out && noisy)
        nudge_product_of_integers(p, instr, in, out);
    for (int leaf = 0; out && noisy && leaf < instr->shape->leaves; leaf++)
        nudge(p, &out[leaf], NUDGE_UNITS + (sum ? sqrt(rounded_steps(instr, in)) : 0),
              !op_has(instr->op, ELEMENTWISE),
              only_result && !sum ? find_exact(instr, in, out, p->s->arena) : NULL);
    if (out && p->disturbance == DISTURB_EXCUSED)
        replace_faults(p, instr, in, out);
    return out;
}

/* An instruction of the pattern or the replacement. */
static Array *compute_involved(Pass *p, const Instr *instr, Array *in, int count)
{
    Sides *s = p->s;
    if (p->disturbance == DISTURB_NOTHING && !s->broken_promise[p->after])
        s->broken_promise[p->after] = promise_broken(instr, in, s->arena);
    if (p->after && sort_loses_stability(instr, s->instance->matched))
        for (int i = 0; i < count; i++)
            in[i] = sort_operand_reversed(instr, &in[i], s->arena);
    return compute_disturbed(p, instr, in, count);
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
        out = involved ? compute_involved(p, instr, in.at, in.len) : compute(p, instr, in.at);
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

/* Whether a variable of the pattern has a finite element that is not moderate. A rule can guard against such
 * a constant, so those do not count. */
static bool has_extreme_input(const Pass *p)
{
    InstrVec matched = p->s->instance->matched;
    FOR_EACH (user, matched) {
        for (int k = 0; k < (*user)->arity; k++) {
            const Instr *input = (*user)->operands[k];
            if (instrs_contain(matched, input) || input->literal || instr_splat_value(input, &(Scalar){0}))
                continue;
            for (const Array *leaf = value_of(p, input); leaf < value_of(p, input) + input->shape->leaves;
                 leaf++) {
                for (int64_t i = 0; i < inexact_count(leaf); i++) {
                    Scalar x = array_element(leaf, i);
                    if ((isfinite(x.re) && !number_is_moderate(x.re)) ||
                        (isfinite(x.im) && !number_is_moderate(x.im)))
                        return true;
                }
            }
        }
    }
    return false;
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
    if (!p.after && p.disturbance == DISTURB_NOTHING)
        p.s->extreme_inputs |= has_extreme_input(&p);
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
              .trips = after ? 4 * MIN_TRIPS : MIN_TRIPS,
              .substitute = (Flavour)random_below(s->random, FLAVOUR_EXTREME),
              .results = NEW_ARRAY(s->arena, Array, instance->ranks * instance->graph->root->shape->leaves)};
    FOR_EACH (size, instr_dims(instance->root)) /* a replacement may loop along a dimension */
        p.trips += after ? *size : 0;
    s->disturbed = false;
    s->work += (int64_t)(instance->ranks - 1) * WORK_OF_A_RANK;
    return eval_ranks(instance->graph->module, instance->ranks, run_pass, &p, s->diag) ? p.results : NULL;
}
