/* Element types in registers and in memory, and conversions between them. */
#include "codegen/emit/emit.h"

#include <math.h>

static bool is_narrow_float(ElemType type)
{
    return type_is(type, KIND_FLOAT) && type_info[type].bits < 32;
}

ElemType register_type(ElemType type)
{
    return is_narrow_float(type) ? TYPE_F32 : type;
}

LLVMTypeRef register_llvm_type(const Emitter *e, ElemType type)
{
    if (!type_is(type, KINDS_INEXACT))
        return ir_int_type(e, type_info[type].bits);
    return type_part(type) == TYPE_F64 ? LLVMDoubleTypeInContext(e->context)
                                       : LLVMFloatTypeInContext(e->context);
}

Val emit_constant(Emitter *e, ElemType type, Scalar value)
{
    LLVMValueRef zero = LLVMConstNull(register_llvm_type(e, type));
    if (!type_is(type, KINDS_INEXACT))
        return (Val){.re = ir_int(zero, value.i)};
    LLVMValueRef bits = is_narrow_float(type) ? LLVMConstInt(ir_int_type(e, 8 * type_size(type)),
                                                             float_encode(type, value.re), false)
                                              : NULL;
    return (Val){ir_real(zero, value.re), type_is(type, KIND_COMPLEX) ? ir_real(zero, value.im) : NULL, bits};
}

static LLVMValueRef compare_with(Emitter *e, LLVMIntPredicate predicate, LLVMValueRef a, uint64_t b)
{
    return ir_icmp(e, predicate, a, ir_int(a, (int64_t)b));
}

/* float_encode, in integer operations on the bits of an f32 or f64. */
static LLVMValueRef encode_by_hand(Emitter *e, ElemType type, LLVMValueRef x)
{
    ElemType source = ir_scalar_type(x) == LLVMFloatTypeInContext(e->context) ? TYPE_F32 : TYPE_F64;
    const TypeInfo *to = &type_info[type], *from = &type_info[source];
    LLVMTypeRef word = ir_int_type(e, from->bits);
    LLVMValueRef size = ir_intrinsic(e, "llvm.fabs", x, NULL, NULL),
                 bits = ir_cast(e, LLVMBitCast, size, word);
    int dropped = from->mantissa - to->mantissa;
    bool scale = to->specials == SPECIALS_SCALE;
    LLVMValueRef odd =
        scale ? ir_int(bits, 1) : ir_with_int(e, LLVMAnd, ir_with_int(e, LLVMLShr, bits, dropped), 1);
    LLVMValueRef code =
        ir_with_int(e, LLVMAdd, ir_binary(e, LLVMAdd, bits, odd), ((int64_t)1 << (dropped - 1)) - 1);
    code = ir_with_int(e, LLVMSub, ir_with_int(e, LLVMLShr, code, dropped),
                       (int64_t)(from->bias - to->bias) << to->mantissa);
    if (scale) {
        code = ir_select(e, ir_fcmp(e, LLVMRealOLT, size, ir_real(x, ldexp(1.5, -to->bias))), ir_int(bits, 0),
                         code);
    } else if (from->bias != to->bias) {
        /* Adding a number whose last place is the least subnormal leaves the count of those in the low bits.
         */
        double magic = ldexp(1, 1 - to->bias + dropped);
        LLVMValueRef units = ir_cast(e, LLVMBitCast, ir_with_real(e, LLVMFAdd, size, magic), word);
        units = ir_with_int(e, LLVMSub, units, (int64_t)float_encode(source, magic));
        code = ir_select(e, ir_fcmp(e, LLVMRealOLT, size, ir_real(x, ldexp(1, 1 - to->bias))), units, code);
    }
    code =
        ir_intrinsic(e, "llvm.umin", code,
                     ir_int(code, (int64_t)float_largest_bits(type) + (to->specials != SPECIALS_NONE)), NULL);
    LLVMValueRef invalid = scale ? ir_fcmp(e, LLVMRealULE, x, ir_real(x, 0)) : ir_fcmp(e, LLVMRealUNO, x, x);
    code = ir_select(e, invalid, ir_int(code, (int64_t)float_nan_bits(type)), code);
    LLVMValueRef negative = ir_with_int(e, LLVMLShr, ir_cast(e, LLVMBitCast, x, word), from->bits - 1);
    LLVMValueRef with_sign =
        scale ? code : ir_binary(e, LLVMOr, code, ir_with_int(e, LLVMShl, negative, to->bits - 1));
    if (to->specials == SPECIALS_NEG_ZERO)
        with_sign = ir_select(e, compare_with(e, LLVMIntEQ, code, 0), code, with_sign);
    return ir_resize(e, with_sign, 8 * type_size(type), false);
}

static LLVMValueRef decode_by_hand(Emitter *e, ElemType type, LLVMValueRef stored)
{
    const TypeInfo *info = &type_info[type];
    LLVMTypeRef f32 = LLVMFloatTypeInContext(e->context);
    LLVMValueRef bits = ir_resize(e, stored, 32, false);
    bool scale = info->specials == SPECIALS_SCALE;
    uint64_t sign = scale ? 0 : (uint64_t)1 << (info->bits - 1), largest = float_largest_bits(type);
    LLVMValueRef code = ir_with_int(e, LLVMAnd, bits, (int64_t)sign - 1);
    LLVMValueRef normal = ir_with_int(e, LLVMAdd, ir_with_int(e, LLVMShl, code, 23 - info->mantissa),
                                      (int64_t)(127 - info->bias) << 23);
    LLVMValueRef size = ir_cast(e, LLVMBitCast, normal, f32);
    LLVMValueRef tiny = scale ? ir_real(size, ldexp(1, -info->bias))
                              : ir_with_real(e, LLVMFMul, ir_cast(e, LLVMUIToFP, code, f32),
                                             ldexp(1, 1 - info->bias - info->mantissa));
    size = ir_select(e, compare_with(e, LLVMIntULT, code, (uint64_t)1 << info->mantissa), tiny, size);
    if (info->specials == SPECIALS_IEEE)
        size = ir_select(e, compare_with(e, LLVMIntEQ, code, largest + 1), ir_real(size, INFINITY), size);
    LLVMValueRef invalid =
        info->specials == SPECIALS_NEG_ZERO
            ? compare_with(e, LLVMIntEQ, bits, sign)
            : compare_with(e, LLVMIntUGT, code, largest + (info->specials == SPECIALS_IEEE));
    size = ir_cast(e, LLVMBitCast, ir_select(e, invalid, ir_real(size, NAN), size), ir_int_type(e, 32));
    LLVMValueRef sign_bit =
        ir_with_int(e, LLVMShl, ir_with_int(e, LLVMAnd, bits, (int64_t)sign), 32 - info->bits);
    return ir_cast(e, LLVMBitCast, ir_binary(e, LLVMOr, size, sign_bit), f32);
}

/* NULL if the target has no such conversion. */
static LLVMValueRef convert_lanes(Emitter *e, LLVMValueRef (*convert)(Emitter *, ElemType, LLVMValueRef),
                                  ElemType type, LLVMValueRef x)
{
    LLVMValueRef lanes[MAX_LANES] = {0};
    int count = ir_is_vector(x) ? e->lanes : 1;
    for (int lane = 0; lane < count; lane++)
        if (!convert || !(lanes[lane] = convert(e, type, ir_lane(e, x, lane))))
            return NULL;
    return ir_vector(e, lanes, count);
}

/* The instruction saturates, where HLO overflows. */
static LLVMValueRef encode_minifloat(Emitter *e, ElemType type, LLVMValueRef x)
{
    LLVMValueRef code = ir_bits(x) == 32 ? convert_lanes(e, e->target->to_fp8, type, x) : NULL;
    if (!code)
        return encode_by_hand(e, type, x);
    uint64_t largest = float_largest_bits(type);
    double halfway = 1.5 * float_decode(type, largest) - 0.5 * float_decode(type, largest - 1);
    LLVMValueRef overflows = ir_fcmp(e, largest % 2 ? LLVMRealOGE : LLVMRealOGT,
                                     ir_intrinsic(e, "llvm.fabs", x, NULL, NULL), ir_real(x, halfway));
    return ir_resize(e, ir_select(e, overflows, ir_with_int(e, LLVMAdd, code, 1), code), 8, false);
}

static LLVMValueRef decode_minifloat(Emitter *e, ElemType type, LLVMValueRef stored)
{
    LLVMValueRef half = convert_lanes(e, e->target->from_fp8, type, ir_resize(e, stored, 16, false));
    if (!half)
        return decode_by_hand(e, type, stored);
    LLVMTypeRef f32 = LLVMFloatTypeInContext(e->context);
    return ir_intrinsic(e, "llvm.copysign", ir_cast(e, LLVMFPExt, half, f32),
                        ir_cast(e, LLVMBitCast, ir_resize(e, stored, 32, true), f32), NULL);
}

/* LLVM's type for a narrow float that the target converts itself, or NULL. */
static LLVMTypeRef native_type(const Emitter *e, ElemType type)
{
    if (type == TYPE_F16 && e->target->converts_f16)
        return LLVMHalfTypeInContext(e->context);
    return type == TYPE_BF16 && e->target->converts_bf16 ? LLVMBFloatTypeInContext(e->context) : NULL;
}

LLVMValueRef emit_encode(Emitter *e, ElemType type, Val value)
{
    int bits = 8 * type_size(type);
    if (!type_is(type, KIND_FLOAT))
        return ir_resize(e, value.re, bits, false);
    if (!is_narrow_float(type))
        return ir_cast(e, LLVMBitCast, value.re, ir_int_type(e, bits));
    if (value.bits)
        return value.bits;
    LLVMTypeRef native =
        ir_scalar_type(value.re) == LLVMFloatTypeInContext(e->context) ? native_type(e, type) : NULL;
    return native ? ir_cast(e, LLVMBitCast, ir_cast(e, LLVMFPTrunc, value.re, native), ir_int_type(e, bits))
                  : encode_minifloat(e, type, value.re);
}

Val emit_narrow_arithmetic(Emitter *e, Opcode op, ElemType type, Val a, Val b)
{
    LLVMTypeRef native = e->target->computes_in_16_bits && a.bits && b.bits ? native_type(e, type) : NULL;
    if (!native || (op != OP_ADD && op != OP_SUBTRACT && op != OP_MULTIPLY))
        return emit_round(e, type, emit_arithmetic(e, op, type, a, b));
    LLVMOpcode code = op == OP_ADD ? LLVMFAdd : op == OP_SUBTRACT ? LLVMFSub : LLVMFMul;
    LLVMValueRef result =
        ir_binary(e, code, ir_cast(e, LLVMBitCast, a.bits, native), ir_cast(e, LLVMBitCast, b.bits, native));
    return emit_decode(e, type, ir_cast(e, LLVMBitCast, result, ir_int_type(e, 16)));
}

/* In f64 the product of narrow floats is exact. Their sum is rounded to odd, so that rounding it again gives
 * what one rounding would. */
static Val fma_through_f64(Emitter *e, ElemType type, const Val *in)
{
    LLVMValueRef wide[3];
    for (int i = 0; i < COUNT_OF(wide); i++)
        wide[i] = emit_convert(e, TYPE_F64, type, in[i]).re;
    LLVMValueRef product = ir_binary(e, LLVMFMul, wide[0], wide[1]),
                 sum = ir_binary(e, LLVMFAdd, product, wide[2]), part = ir_binary(e, LLVMFSub, sum, product);
    LLVMValueRef error =
        ir_binary(e, LLVMFAdd, ir_binary(e, LLVMFSub, product, ir_binary(e, LLVMFSub, sum, part)),
                  ir_binary(e, LLVMFSub, wide[2], part));
    LLVMValueRef bits = emit_encode(e, TYPE_F64, (Val){.re = sum});
    LLVMValueRef too_large = ir_with_int(
        e, LLVMLShr, ir_binary(e, LLVMXor, bits, emit_encode(e, TYPE_F64, (Val){.re = error})), 63);
    LLVMValueRef odd = ir_with_int(e, LLVMOr, ir_binary(e, LLVMSub, bits, too_large), 1);
    bits = ir_select(e, ir_fcmp(e, LLVMRealONE, error, ir_real(error, 0)), odd, bits);
    return emit_round(e, type, emit_decode(e, TYPE_F64, bits));
}

Val emit_fma(Emitter *e, ElemType type, const Val *in)
{
    if (!is_narrow_float(type))
        return (Val){.re = ir_intrinsic(e, "llvm.fma", in[0].re, in[1].re, in[2].re)};
    LLVMTypeRef native = e->target->computes_in_16_bits ? native_type(e, type) : NULL;
    if (!native)
        return fma_through_f64(e, type, in);
    LLVMValueRef own[3];
    for (int i = 0; i < COUNT_OF(own); i++)
        own[i] = ir_cast(e, LLVMBitCast, emit_encode(e, type, in[i]), native);
    return emit_decode(
        e, type,
        ir_cast(e, LLVMBitCast, ir_intrinsic(e, "llvm.fma", own[0], own[1], own[2]), ir_int_type(e, 16)));
}

/* Two neighbours share a register, and each takes one instruction to leave it. */
static LLVMValueRef to_high_halves(Emitter *e, LLVMValueRef bits)
{
    if (!ir_is_vector(bits) || e->lanes % 2)
        return ir_with_int(e, LLVMShl, ir_resize(e, bits, 32, false), 16);
    LLVMValueRef pairs = LLVMBuildBitCast(e->builder, bits,
                                          LLVMVectorType(ir_int_type(e, 32), (unsigned)e->lanes / 2), ""),
                 halves[MAX_LANES] = {0};
    for (int lane = 0; lane < e->lanes; lane++) {
        LLVMValueRef pair = ir_lane(e, pairs, lane / 2);
        halves[lane] =
            lane % 2 ? ir_with_int(e, LLVMAnd, pair, -(1 << 16)) : ir_with_int(e, LLVMShl, pair, 16);
    }
    return ir_vector(e, halves, e->lanes);
}

Val emit_decode(Emitter *e, ElemType type, LLVMValueRef bits)
{
    LLVMTypeRef in_register = register_llvm_type(e, type);
    if (type == TYPE_PRED)
        return (Val){.re = compare_with(e, LLVMIntNE, bits, 0)};
    if (!is_narrow_float(type))
        return (Val){.re =
                         ir_cast(e, type_is(type, KIND_FLOAT) ? LLVMBitCast : LLVMTrunc, bits, in_register)};
    if (type == TYPE_BF16)
        return (Val){.re = ir_cast(e, LLVMBitCast, to_high_halves(e, bits), in_register), .bits = bits};
    LLVMTypeRef native = native_type(e, type);
    return (Val){.re = native ? ir_cast(e, LLVMFPExt, ir_cast(e, LLVMBitCast, bits, native), in_register)
                              : decode_minifloat(e, type, bits),
                 .bits = bits};
}

Val emit_round(Emitter *e, ElemType type, Val value)
{
    return is_narrow_float(type) ? emit_decode(e, type, emit_encode(e, type, value)) : value;
}

static LLVMValueRef resize_float(Emitter *e, LLVMValueRef value, ElemType to)
{
    return ir_cast(e, type_part(to) == TYPE_F64 ? LLVMFPExt : LLVMFPTrunc, value, register_llvm_type(e, to));
}

static LLVMValueRef saturate(Emitter *e, ElemType to, LLVMValueRef x)
{
    LLVMTypeRef types[] = {register_llvm_type(e, to), LLVMTypeOf(x)};
    if (ir_is_vector(x))
        types[0] = LLVMVectorType(types[0], (unsigned)e->lanes);
    const char *name = type_is(to, KIND_SIGNED) ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
    LLVMValueRef function =
        LLVMGetIntrinsicDeclaration(e->module, LLVMLookupIntrinsicID(name, strlen(name)), types, 2);
    return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, &x, 1, "");
}

/* The byte becomes the low bits of 2^23, which takes less time than a GPU's conversion. */
static LLVMValueRef byte_to_f32(Emitter *e, LLVMValueRef x, bool is_signed)
{
    int bias = is_signed ? 128 : 0;
    x = ir_with_int(e, LLVMXor, ir_resize(e, ir_resize(e, x, 8, is_signed), 32, false),
                    (int64_t)float_encode(TYPE_F32, 0x1p23) + bias);
    return ir_with_real(e, LLVMFSub, emit_decode(e, TYPE_F32, x).re, 0x1p23 + bias);
}

Val emit_convert(Emitter *e, ElemType to, ElemType from, Val value)
{
    if (to == from)
        return value;
    bool inexact = type_is(from, KINDS_INEXACT), is_signed = type_is(from, KIND_SIGNED);
    LLVMValueRef x = value.re;
    if (to == TYPE_PRED) {
        x = inexact ? ir_fcmp(e, LLVMRealUNE, x, ir_real(x, 0)) : compare_with(e, LLVMIntNE, x, 0);
        return (Val){
            .re = value.im ? ir_binary(e, LLVMOr, x, ir_fcmp(e, LLVMRealUNE, value.im, ir_real(value.im, 0)))
                           : x};
    }
    if (type_is(to, KINDS_INTEGER))
        return (Val){.re = inexact ? saturate(e, to, x) : ir_resize(e, x, type_info[to].bits, is_signed)};
    if (type_is(from, KINDS_INTEGER) && type_info[from].bits <= 8 && register_type(to) == TYPE_F32) {
        Val exact = {.re = byte_to_f32(e, x, is_signed)}, rounded = emit_round(e, to, exact);
        return (Val){type_holds(to, from) ? exact.re : rounded.re, .bits = rounded.bits};
    }
    if (!inexact) {
        /* A narrow result is rounded once, from a type that holds the integer. */
        ElemType through = is_narrow_float(to) && !type_holds(TYPE_F32, from) ? TYPE_F64 : to;
        x = ir_cast(e, is_signed ? LLVMSIToFP : LLVMUIToFP,
                    ir_resize(e, x, type_info[from].bits > 32 ? 64 : 32, is_signed),
                    register_llvm_type(e, through));
    }
    if (is_narrow_float(to))
        return emit_round(e, to, (Val){.re = x});
    x = resize_float(e, x, to);
    return (Val){x,
                 !type_is(to, KIND_COMPLEX) ? NULL
                 : value.im                 ? resize_float(e, value.im, to)
                                            : ir_real(x, 0),
                 NULL};
}
