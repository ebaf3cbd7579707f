/* Kernels that write in place, with a thread for each element of the update. */
#include "codegen/emit/emit.h"

void emit_update_kernel(Emitter *e)
{
    const KernelPlan *plan = &e->spec->plan;
    const Instr *hero = plan->heroes.at[0], *update = hero->operands[1];
    Ints dims = instr_dims(hero), sizes = instr_dims(update), strides = ints_strides(e->arena, dims);
    emitter_set_lanes(e, plan->lanes);
    for (Threads threads = {.count = plan->count / e->lanes}; threads_next(e, &threads);) {
        const Index *from = index_with_lanes(e, threads.index),
                    *to = index_restride(&e->pool, from, sizes, strides.at);
        for (int d = 0; d < dims.len; d++)
            to = index_add(&e->pool, to, strides.at[d],
                           emit_start(e, hero->operands[2 + d], index_constant(&e->pool, 0),
                                      dims.at[d] - sizes.at[d], NULL));
        emit_store(e, emitter_output(e, 0), instr_type(hero), to, emit_value(e, update, from));
    }
}

static unsigned device_scope(const Emitter *e)
{
    return LLVMGetSyncScopeID(e->context, e->target->atomic_scope, strlen(e->target->atomic_scope));
}

/* A value as one integer of its size in memory, and back. */
static LLVMValueRef pack(Emitter *e, ElemType type, Val value)
{
    if (type != TYPE_C64)
        return emit_encode(e, type, value);
    LLVMValueRef low = ir_resize(e, emit_encode(e, TYPE_F32, value), 64, false);
    LLVMValueRef high = ir_resize(e, emit_encode(e, TYPE_F32, (Val){.re = value.im}), 64, false);
    return ir_binary(e, LLVMOr, low, ir_with_int(e, LLVMShl, high, 32));
}

static Val unpack(Emitter *e, ElemType type, LLVMValueRef bits)
{
    if (type != TYPE_C64)
        return emit_decode(e, type, bits);
    return (Val){emit_decode(e, TYPE_F32, ir_resize(e, bits, 32, false)).re,
                 emit_decode(e, TYPE_F32, ir_resize(e, ir_with_int(e, LLVMLShr, bits, 32), 32, false)).re,
                 NULL};
}

static void update_atomically(Emitter *e, const Computation *combiner, LLVMValueRef address, Val update)
{
    ElemType type = instr_type(combiner->root);
    if (computation_as_binary(combiner) == OP_ADD && type_is(type, KINDS_REAL) && type_size(type) >= 4) {
        LLVMAtomicRMWBinOp op = type_is(type, KIND_FLOAT) ? LLVMAtomicRMWBinOpFAdd : LLVMAtomicRMWBinOpAdd;
        LLVMBuildAtomicRMWSyncScope(e->builder, op, address, update.re, LLVMAtomicOrderingMonotonic,
                                    device_scope(e));
        return;
    }
    /* The first guess is wrong at worst, and the failed exchange then tells what is there. */
    Var expected = var_new(e, (Val){.re = LLVMConstNull(ir_int_type(e, 8 * type_size(type)))}, false);
    Block retry = while_begin(e);
    LLVMValueRef old = var_get(e, expected).re,
                 new = pack(e, type, *emit_call(e, combiner, (Val[]){unpack(e, type, old), update}));
    LLVMValueRef outcome =
        LLVMBuildAtomicCmpXchgSyncScope(e->builder, address, old, new, LLVMAtomicOrderingMonotonic,
                                        LLVMAtomicOrderingMonotonic, device_scope(e));
    var_set(e, expected, (Val){.re = LLVMBuildExtractValue(e->builder, outcome, 0, "")});
    while_test(e, retry, LLVMBuildNot(e->builder, LLVMBuildExtractValue(e->builder, outcome, 1, ""), ""));
    while_end(e, retry);
}

static void scatter_one(Emitter *e, const Instr *scatter, const Index *index, bool atomic)
{
    int count = scatter->arity / 2;
    IndexingDims dims = dims_indexing(e->arena, scatter);
    LLVMValueRef fits = ir_bool(e, true);
    const Index *at = emit_locate(e, &dims, index, &fits);
    Block block = if_begin(e, fits);
    Val *values = NEW_ARRAY(e->arena, Val, 2 * count);
    for (int k = 0; k < count; k++) {
        values[k] = emit_load(e, emitter_output(e, k), instr_type(scatter->operands[k]), at);
        values[count + k] = emit_value(e, scatter->operands[count + 1 + k], index);
    }
    const Val *combined = atomic ? NULL : emit_call(e, instr_callee(scatter, 0), values);
    if (atomic)
        update_atomically(e, instr_callee(scatter, 0),
                          emit_address(e, emitter_output(e, 0), instr_type(scatter), at), values[1]);
    for (int k = 0; !atomic && k < count; k++)
        emit_store(e, emitter_output(e, k), instr_type(scatter->operands[k]), at, combined[k]);
    if_end(e, block);
}

/* Where updates may collide and no atomic is wide enough, one thread does them all. */
void emit_scatter_kernel(Emitter *e)
{
    const KernelPlan *plan = &e->spec->plan;
    const Instr *scatter = plan->heroes.at[0], *root = instr_callee(scatter, 0)->root;
    bool overwrites = root->op == OP_PARAMETER && !type_is(instr_type(root), KIND_COMPLEX);
    bool collides = !attr_int(scatter, A_UNIQUE_INDICES) && !overwrites;
    bool serial = collides && (scatter->arity > 3 || instr_type(scatter) == TYPE_C128);
    for (Threads threads = {.count = serial ? 1 : plan->count}; threads_next(e, &threads);)
        for (Loop loop = loop_over(serial ? plan->count : 1, 1); loop_next(e, &loop);)
            scatter_one(e, scatter, serial ? loop.index : threads.index, collides && !serial);
}
