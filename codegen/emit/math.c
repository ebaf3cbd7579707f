/* Floating functions. Most come from libclc. The f32 functions that models spend their time in are
 * written here without branches, over the hardware's exp2, and are within a few units in the last place. */
#include "codegen/emit/emit.h"

#include <float.h>
#include <math.h>

#include "codegen/math_functions.h"

static LLVMValueRef fused(Emitter *e, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c)
{
    return ir_intrinsic(e, "llvm.fma", a, b, c);
}

static LLVMValueRef magnitude(Emitter *e, LLVMValueRef x)
{
    return ir_intrinsic(e, "llvm.fabs", x, NULL, NULL);
}

static LLVMValueRef is_below(Emitter *e, LLVMValueRef x, double limit)
{
    return ir_fcmp(e, LLVMRealOLT, x, ir_real(x, limit));
}

static LLVMValueRef reciprocal(Emitter *e, LLVMValueRef x)
{
    return ir_binary(e, LLVMFDiv, ir_real(x, 1), x);
}

static LLVMValueRef flush(Emitter *e, LLVMValueRef x)
{
    return ir_select(e, is_below(e, magnitude(e, x), FLT_MIN), ir_with_real(e, LLVMFMul, x, 0), x);
}

/* A target without the instruction loses the same subnormals, so that the host tests what is built on it. */
LLVMValueRef emit_quick(Emitter *e, QuickFunction function, LLVMValueRef x)
{
    if (!e->target->quick[function]) {
        x = flush(e, x);
        return flush(
            e,
            function == QUICK_EXP2
                ? ir_intrinsic(e, "llvm.exp2", x, NULL, NULL)
                : reciprocal(e, function == QUICK_RSQRT ? ir_intrinsic(e, "llvm.sqrt", x, NULL, NULL) : x));
    }
    LLVMValueRef results[MAX_LANES] = {0};
    int count = ir_is_vector(x) ? e->lanes : 1;
    for (int lane = 0; lane < count; lane++)
        results[lane] = ir_call(e, e->target->quick[function], ir_scalar_type(x),
                                (LLVMValueRef[]){ir_lane(e, x, lane)}, 1);
    return ir_vector(e, results, count);
}

static LLVMValueRef quick_exp2(Emitter *e, LLVMValueRef x)
{
    return emit_quick(e, QUICK_EXP2, x);
}

static LLVMValueRef exp2_of(Emitter *e, LLVMValueRef x)
{
    return ir_intrinsic(e, "llvm.exp2", x, NULL, NULL);
}

static LLVMValueRef rsqrt_f32(Emitter *e, LLVMValueRef x)
{
    LLVMValueRef tiny = is_below(e, x, FLT_MIN);
    LLVMValueRef root =
        emit_quick(e, QUICK_RSQRT, ir_select(e, tiny, ir_with_real(e, LLVMFMul, x, 0x1p24), x));
    return ir_select(e, tiny, ir_with_real(e, LLVMFMul, root, 0x1p12), root);
}

/* 2^t for t = x log2(e), corrected to first order for the rounding of t. */
static LLVMValueRef exp_f32(Emitter *e, LLVMValueRef x, LLVMValueRef (*power_of_two)(Emitter *, LLVMValueRef))
{
    const double high = (float)M_LOG2E, beyond_range = 128;
    x = ir_intrinsic(e, "llvm.minimum", ir_intrinsic(e, "llvm.maximum", x, ir_real(x, -beyond_range), NULL),
                     ir_real(x, beyond_range), NULL);
    LLVMValueRef t = ir_with_real(e, LLVMFMul, x, high);
    LLVMValueRef error = fused(e, x, ir_real(x, M_LOG2E - high),
                               fused(e, x, ir_real(x, high), LLVMBuildFNeg(e->builder, t, "")));
    return ir_binary(e, LLVMFMul, power_of_two(e, t), fused(e, error, ir_real(x, M_LN2), ir_real(x, 1)));
}

LLVMValueRef emit_exp_of_term(Emitter *e, LLVMValueRef x)
{
    return quick_exp2(e, ir_with_real(e, LLVMFMul, x, M_LOG2E));
}

LLVMValueRef emit_narrow_exp(Emitter *e, LLVMValueRef x)
{
    return exp2_of(e, ir_with_real(e, LLVMFMul, x, M_LOG2E));
}

LLVMValueRef emit_narrow_logistic(Emitter *e, LLVMValueRef x)
{
    return emit_quick(e, QUICK_RECIPROCAL,
                      ir_with_real(e, LLVMFAdd, quick_exp2(e, ir_with_real(e, LLVMFMul, x, -M_LOG2E)), 1));
}

/* Where 1 - 2 / (e^2x + 1) cancels, x itself is near enough for bf16. */
LLVMValueRef emit_narrow_tanh(Emitter *e, LLVMValueRef x)
{
    LLVMValueRef below =
        ir_with_real(e, LLVMFAdd, quick_exp2(e, ir_with_real(e, LLVMFMul, x, 2 * M_LOG2E)), 1);
    return ir_select(e, is_below(e, magnitude(e, x), 0x1p-7), x,
                     fused(e, emit_quick(e, QUICK_RECIPROCAL, below), ir_real(x, -2), ir_real(x, 1)));
}

/* The first coefficient is that of the highest power. */
static LLVMValueRef polynomial(Emitter *e, LLVMValueRef x, const double *coefficients, int count)
{
    LLVMValueRef sum = ir_real(x, coefficients[0]);
    for (int i = 1; i < count; i++)
        sum = fused(e, sum, x, ir_real(x, coefficients[i]));
    return sum;
}

/* Minimax fits: near zero of erf(x) / x - 1, and elsewhere of log2(erfc(x)) / x. From 4 on, it rounds to 1.
 */
static LLVMValueRef erf_f32(Emitter *e, LLVMValueRef x)
{
    static const double inner[] = {-5.919385e-4, 4.979124e-3, -2.675703e-2,
                                   0.11281552,   -0.37612468, 0.12837915},
                        outer[] = {2.7000185e-4, -4.342789e-3, 3.2145787e-2,
                                   -0.15059139,  -0.9180431,   -1.6278553};
    LLVMValueRef size = ir_intrinsic(e, "llvm.minimum", magnitude(e, x), ir_real(x, 4), NULL);
    LLVMValueRef near =
        fused(e, polynomial(e, ir_binary(e, LLVMFMul, size, size), inner, COUNT_OF(inner)), size, size);
    LLVMValueRef tail =
        quick_exp2(e, ir_binary(e, LLVMFMul, polynomial(e, size, outer, COUNT_OF(outer)), size));
    return ir_intrinsic(
        e, "llvm.copysign",
        ir_select(e, is_below(e, size, 0.9375), near, ir_binary(e, LLVMFSub, ir_real(x, 1), tail)), x, NULL);
}

/* Near zero, the minimax polynomial of Cephes's tanhf; elsewhere 1 - 2 / (e^2x + 1). */
static LLVMValueRef tanh_f32(Emitter *e, LLVMValueRef x)
{
    static const double coefficients[] = {-5.70498872745e-3, 2.06390887954e-2, -5.37397155531e-2,
                                          1.33314422036e-1, -3.33332819422e-1};
    LLVMValueRef size = magnitude(e, x), square = ir_binary(e, LLVMFMul, x, x);
    LLVMValueRef near = polynomial(e, square, coefficients, COUNT_OF(coefficients));
    near = fused(e, ir_binary(e, LLVMFMul, near, square), size, size);
    LLVMValueRef below =
        ir_with_real(e, LLVMFAdd, quick_exp2(e, ir_with_real(e, LLVMFMul, size, 2 * M_LOG2E)), 1);
    LLVMValueRef far = fused(e, emit_quick(e, QUICK_RECIPROCAL, below), ir_real(x, -2), ir_real(x, 1));
    return ir_intrinsic(e, "llvm.copysign", ir_select(e, is_below(e, size, 0.625), near, far), x, NULL);
}

static bool is_f32(const Emitter *e, LLVMValueRef x)
{
    return ir_scalar_type(x) == LLVMFloatTypeInContext(e->context);
}

static LLVMValueRef from_libclc(Emitter *e, Opcode op, LLVMValueRef a, LLVMValueRef b)
{
#define AS_NAME(id, name) [OP_##id] = (name),
    static const char *const names[OP_COUNT] = {MATH_FUNCTIONS(AS_NAME)};
    int count = op_info[op].arity;
    const char *mangled = arena_printf(e->arena, "_Z%zu%s%.*s", strlen(names[op]), names[op], count,
                                       is_f32(e, a) ? "ff" : "dd");
    e->needs_math = true;
    bool vector = ir_is_vector(a) || ir_is_vector(b);
    LLVMValueRef result = NULL;
    for (int lane = 0; lane < (vector ? e->lanes : 1); lane++) {
        LLVMValueRef one = ir_call(e, mangled, ir_scalar_type(a),
                                   (LLVMValueRef[]){ir_lane(e, a, lane), ir_lane(e, b, lane)}, count);
        result = !vector ? one
                 : lane  ? LLVMBuildInsertElement(e->builder, result, one, ir_i32(e, lane), "")
                         : ir_splat(e, one);
    }
    return result;
}

/* libclc indexes a table by the argument, whatever its size. */
static LLVMValueRef hyperbolic(Emitter *e, Opcode op, LLVMValueRef x)
{
    LLVMValueRef finite = is_below(e, magnitude(e, x), 1000), safe = ir_select(e, finite, x, ir_real(x, 0));
    return ir_select(e, finite, from_libclc(e, op, safe, safe),
                     ir_with_real(e, LLVMFMul, op == OP_COSH ? magnitude(e, x) : x, INFINITY));
}

/* libclc's f64 power is wrong for a huge exponent. From 2^64 on, that is even, and takes any base but 1 out
 * of range. */
static LLVMValueRef power_f64(Emitter *e, LLVMValueRef x, LLVMValueRef y)
{
    LLVMValueRef huge = ir_fcmp(e, LLVMRealOGE, magnitude(e, y), ir_real(y, 0x1p64));
    return from_libclc(e, OP_POWER, x, ir_select(e, huge, ir_with_real(e, LLVMFMul, y, INFINITY), y));
}

/* libclc's is wrong for a subnormal divisor. So this first divides by a normal multiple of it, and then
 * scales up what is left. */
static LLVMValueRef remainder_of(Emitter *e, LLVMValueRef x, LLVMValueRef y)
{
    LLVMValueRef tiny = is_below(e, magnitude(e, y), is_f32(e, y) ? 0x1p-96 : 0x1p-960),
                 scale = ir_select(e, tiny, ir_real(y, 0x1p60), ir_real(y, 1));
    y = ir_binary(e, LLVMFMul, y, scale);
    LLVMValueRef rest = ir_binary(e, LLVMFMul, from_libclc(e, OP_REMAINDER, x, y), scale);
    return ir_binary(e, LLVMFDiv, from_libclc(e, OP_REMAINDER, rest, y), scale);
}

LLVMValueRef emit_math(Emitter *e, Opcode op, LLVMValueRef a, LLVMValueRef b)
{
    bool single = is_f32(e, a);
    if (single && op == OP_ERF)
        return erf_f32(e, a);
    switch (op) {
    case OP_LOGISTIC: {
        if (single && e->approximates)
            return emit_narrow_logistic(e, a);
        LLVMValueRef negated = LLVMBuildFNeg(e->builder, a, "");
        return single ? emit_quick(e, QUICK_RECIPROCAL,
                                   ir_with_real(e, LLVMFAdd, exp_f32(e, negated, quick_exp2), 1))
                      : reciprocal(e, ir_with_real(e, LLVMFAdd, emit_math(e, OP_EXP, negated, negated), 1));
    }
    case OP_RSQRT:
        return single ? rsqrt_f32(e, a) : reciprocal(e, ir_intrinsic(e, "llvm.sqrt", a, NULL, NULL));
    case OP_EXP:
        if (single && e->approximates)
            return quick_exp2(e, ir_with_real(e, LLVMFMul, a, M_LOG2E));
        return single ? exp_f32(e, a, exp2_of) : from_libclc(e, op, a, b);
    case OP_EXP2: return single ? exp2_of(e, a) : from_libclc(e, op, a, b);
    case OP_TANH: return single ? tanh_f32(e, a) : from_libclc(e, op, a, b);
    case OP_ASIN:
    case OP_ERF:
    case OP_EXPM1:
    case OP_SIN:
    case OP_TAN: /* in f64, libclc loses the sign of a zero */
        return ir_select(e, single ? ir_bool(e, false) : ir_fcmp(e, LLVMRealOEQ, a, ir_real(a, 0)), a,
                         from_libclc(e, op, a, b));
    case OP_COSH:
    case OP_SINH: return hyperbolic(e, op, a);
    case OP_POWER: return single ? from_libclc(e, op, a, b) : power_f64(e, a, b);
    case OP_REMAINDER: return remainder_of(e, a, b);
    default: return from_libclc(e, op, a, b);
    }
}

/* Whether every lane is zero, or lies so far inside f32's range that dividing by such a number neither
 * overflows nor underflows. Doubling the bits drops the sign, and taking 1 from that makes zero the greatest.
 */
static LLVMValueRef are_moderate(Emitter *e, LLVMValueRef x)
{
    LLVMValueRef doubled = ir_with_int(e, LLVMShl, emit_encode(e, TYPE_F32, (Val){.re = x}), 1),
                 most = ir_i32(e, 0), least = ir_i32(e, -1);
    for (int lane = 0; lane < e->lanes; lane++) {
        LLVMValueRef one = ir_lane(e, doubled, lane);
        most = ir_intrinsic(e, "llvm.umax", most, one, NULL);
        least = ir_intrinsic(e, "llvm.umin", least, ir_with_int(e, LLVMSub, one, 1), NULL);
    }
    return ir_and(e, ir_icmp(e, LLVMIntULT, most, ir_i32(e, (int64_t)float_encode(TYPE_F32, 0x1p90) * 2)),
                  ir_icmp(e, LLVMIntUGT, least, ir_i32(e, (int64_t)float_encode(TYPE_F32, 0x1p-90) * 2)));
}

/* Lanes that share a divisor share its reciprocal. One fused correction then gives the correctly rounded
 * quotient (Brisebarre, Muller and Raina, 2004), unless something leaves the range. */
LLVMValueRef emit_divide(Emitter *e, LLVMValueRef a, LLVMValueRef b)
{
    int exponent;
    LLVMBool inexact;
    if (e->approximates && is_f32(e, a) && LLVMIsAConstantFP(b) &&
        fabs(log2(fabs(LLVMConstRealGetDouble(b, &inexact)))) < 64)
        return ir_binary(e, LLVMFMul, a, reciprocal(e, b));
    if (!is_f32(e, a) || !ir_is_vector(a) || ir_is_vector(b) ||
        (LLVMIsAConstantFP(b) && fabs(frexp(LLVMConstRealGetDouble(b, &inexact), &exponent)) == 0.5))
        return ir_binary(e, LLVMFDiv, a, b);
    LLVMValueRef inverse = reciprocal(e, b), estimate = ir_binary(e, LLVMFMul, a, inverse);
    LLVMValueRef excess = fused(e, estimate, b, LLVMBuildFNeg(e->builder, a, ""));
    Var quotient =
        var_new(e, (Val){.re = fused(e, LLVMBuildFNeg(e->builder, excess, ""), inverse, estimate)}, true);
    LLVMValueRef safe =
        ir_and(e, are_moderate(e, a),
               ir_and(e, is_below(e, b, 0x1p30), ir_fcmp(e, LLVMRealOGT, b, ir_real(b, 0x1p-30))));
    Block slow = if_begin(e, LLVMBuildNot(e->builder, safe, ""));
    var_set(e, quotient, (Val){.re = ir_binary(e, LLVMFDiv, a, b)});
    if_end(e, slow);
    return var_get(e, quotient).re;
}

/* A quotient of two bf16s is never so near the middle between two others that the error of a shared
 * reciprocal could change how it rounds. A subnormal one can be exactly there, and then so is the product. */
LLVMValueRef emit_divide_bf16(Emitter *e, LLVMValueRef a, LLVMValueRef b)
{
    if ((!ir_is_vector(a) && !LLVMIsAConstantFP(b)) || ir_is_vector(b))
        return ir_binary(e, LLVMFDiv, a, b);
    Var quotient = var_new(e, (Val){.re = ir_binary(e, LLVMFMul, a, reciprocal(e, b))}, false);
    LLVMValueRef size = magnitude(e, b), safe = ir_and(e, is_below(e, size, 0x1p100),
                                                       ir_fcmp(e, LLVMRealOGT, size, ir_real(b, 0x1p-100)));
    Block slow = if_begin(e, LLVMBuildNot(e->builder, safe, ""));
    var_set(e, quotient, (Val){.re = ir_binary(e, LLVMFDiv, a, b)});
    if_end(e, slow);
    return var_get(e, quotient).re;
}
