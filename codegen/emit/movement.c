/* Padding, joining, and addressing by data. An operand is always read inside its bounds, at a clamped
 * position if need be, and what should not have been read is then discarded. */
#include "codegen/emit/emit.h"

static Val pad_at(Emitter *e, const Instr *pad, const Index *index)
{
    const Instr *operand = pad->operands[0];
    Ints dims = instr_dims(operand);
    Val fill = emit_scalar(e, pad->operands[1]);
    if (!operand->shape->count)
        return fill;
    LLVMValueRef inside = ir_bool(e, true);
    const Index *at = index_constant(&e->pool, 0), *zero = at;
    for (int d = 0; d < dims.len; d++) {
        WindowDim w = {.stride = 1,
                       .low = attr_ints(pad, A_LOW).at[d],
                       .base_dilation = attr_ints(pad, A_INTERIOR).at[d] + 1};
        const Index *coordinate = index_coordinate(&e->pool, index, instr_dims(pad), d);
        at = index_add(&e->pool, emit_window_source(e, w, dims.at[d], coordinate, zero, &inside), dims.at[d],
                       at);
    }
    return emit_select(e, inside, emit_value(e, operand, at), fill);
}

static Val concatenate_at(Emitter *e, const Instr *instr, const Index *index)
{
    IndexPool *pool = &e->pool;
    Ints dims = instr_dims(instr);
    int64_t axis = attr_ints(instr, A_DIMENSIONS).at[0], inner = ints_strides(e->arena, dims).at[axis],
            whole = dims.at[axis] * inner, end = 0;
    const Index *within = index_mod(pool, index, whole);
    Var result = var_new(e, emit_constant(e, instr_type(instr), (Scalar){0}), true);
    for (int i = 0; i < instr->arity; i++) {
        int64_t length = instr_dims(instr->operands[i]).at[axis] * inner, start = end;
        end += length;
        LLVMValueRef chosen = index_within(e, within, start, end - 1);
        if (chosen == ir_bool(e, false))
            continue;
        bool branch =
            !ir_is_vector(chosen) && !e->supply; /* a gemm's epilogue keeps its loads in flight together */
        Block block = if_begin(e, branch ? chosen : ir_bool(e, true));
        Val value = emit_value(e, instr->operands[i], index_in_part(pool, index, whole, start, length));
        var_set(e, result, branch ? value : emit_select(e, chosen, value, var_get(e, result)));
        if_end(e, block);
    }
    return var_get(e, result);
}

const Index *emit_start(Emitter *e, const Instr *operand, const Index *where, int64_t last,
                        LLVMValueRef *fits)
{
    bool is_signed = type_is(instr_type(operand), KIND_SIGNED);
    int bits = type_info[instr_type(operand)].bits > 32 || last >= INT32_MAX ? 64 : 32;
    LLVMValueRef start = ir_resize(e, emit_value(e, operand, where).re, bits, is_signed),
                 limit = ir_int(start, last);
    if (fits)
        *fits = ir_and(e, *fits, ir_icmp(e, LLVMIntULE, start, limit));
    if (is_signed)
        start = ir_intrinsic(e, "llvm.smax", start, ir_int(start, 0), NULL);
    return index_of_value(e, ir_intrinsic(e, "llvm.umin", start, limit, NULL), last + 1);
}

static const Index *through_dynamic_slice(Emitter *e, const Instr *instr, const Index *index)
{
    Ints dims = instr_dims(instr->operands[0]), sizes = instr_dims(instr),
         strides = ints_strides(e->arena, dims);
    const Index *at = index_restride(&e->pool, index, sizes, strides.at), *zero = index_constant(&e->pool, 0);
    for (int d = 0; d < dims.len; d++)
        at = index_add(&e->pool, at, strides.at[d],
                       emit_start(e, instr->operands[1 + d], zero, dims.at[d] - sizes.at[d], NULL));
    return at;
}

const Index *emit_index_in_parameter(Emitter *e, const Instr *instr, const Index *index)
{
    for (; instr->op != OP_PARAMETER; instr = instr->operands[0])
        index = instr_is_view(instr) ? index_through_view(&e->pool, instr, index)
                                     : through_dynamic_slice(e, instr, index);
    return index;
}

/* The coordinate within a window that starts at `start`. Clears `inside` where there is none. */
static const Index *relative(Emitter *e, const Index *coordinate, const Index *start, int64_t size,
                             LLVMValueRef *inside)
{
    const Index *offset = index_add(&e->pool, coordinate, -1, start);
    *inside = ir_and(e, *inside, index_within(e, offset, 0, size - 1));
    return index_clamp(&e->pool, offset, 0, size - 1);
}

static Val update_at(Emitter *e, const Instr *instr, const Index *index)
{
    Ints dims = instr_dims(instr), sizes = instr_dims(instr->operands[1]);
    Val old = emit_value(e, instr->operands[0], index);
    if (!instr->operands[1]->shape->count)
        return old;
    LLVMValueRef inside = ir_bool(e, true);
    const Index *zero = index_constant(&e->pool, 0), *at = zero;
    for (int d = 0; d < dims.len; d++) {
        const Index *start = emit_start(e, instr->operands[2 + d], zero, dims.at[d] - sizes.at[d], NULL);
        at = index_add(&e->pool,
                       relative(e, index_coordinate(&e->pool, index, dims, d), start, sizes.at[d], &inside),
                       sizes.at[d], at);
    }
    return emit_select(e, inside, emit_value(e, instr->operands[1], at), old);
}

/* Where the window of the slices' element `index` starts, along each dimension of the operand. */
static const Index **window_starts(Emitter *e, const IndexingDims *dims, const Index *index,
                                   LLVMValueRef *fits)
{
    IndexPool *pool = &e->pool;
    Ints own = ints_strides(e->arena, instr_dims(dims->indices));
    int64_t *strides = NEW_ARRAY(e->arena, int64_t, dims->slices_dims.len);
    for (int i = 0; i < dims->outer.len; i++)
        strides[dims->outer.at[i]] = own.at[dims->outer_indices.at[i]];
    const Index *vector = index_restride(pool, index, dims->slices_dims, strides);
    const Index **starts = NEW_ARRAY(e->arena, const Index *, dims->operand_dims.len);
    for (int d = 0; d < dims->operand_dims.len; d++) {
        int component = ints_find(dims->start_map, d), batch = ints_find(dims->operand_batching, d);
        if (component >= 0) {
            const Index *where =
                index_affine(pool, 1, vector, component ? component * own.at[dims->vector_dim] : 0);
            starts[d] =
                emit_start(e, dims->indices, where, dims->operand_dims.at[d] - dims->sizes.at[d], fits);
        } else if (batch >= 0) {
            int outer = ints_find(dims->outer_indices, dims->indices_batching.at[batch]);
            starts[d] = index_coordinate(pool, index, dims->slices_dims, (int)dims->outer.at[outer]);
        } else {
            starts[d] = index_constant(pool, 0);
        }
    }
    return starts;
}

const Index *emit_locate(Emitter *e, const IndexingDims *dims, const Index *index, LLVMValueRef *fits)
{
    Ints own = ints_strides(e->arena, dims->operand_dims);
    int64_t *strides = NEW_ARRAY(e->arena, int64_t, dims->slices_dims.len);
    for (int i = 0; i < dims->window.len; i++)
        strides[dims->window.at[i]] = own.at[dims->window_operand.at[i]];
    const Index *at = index_restride(&e->pool, index, dims->slices_dims, strides),
                **starts = window_starts(e, dims, index, fits);
    for (int d = 0; d < own.len; d++)
        at = index_add(&e->pool, at, own.at[d], starts[d]);
    return at;
}

/* A small scatter, seen from one element of its result: each index vector in turn may update it. */
const Val *emit_scatter_at(Emitter *e, const Instr *scatter, const Index *index)
{
    int count = scatter->arity / 2;
    IndexingDims dims = dims_indexing(e->arena, scatter);
    Ints strides = ints_strides(e->arena, dims.slices_dims);
    Var *results = NEW_ARRAY(e->arena, Var, count);
    Val *values = NEW_ARRAY(e->arena, Val, 2 * count);
    for (int k = 0; k < count; k++)
        results[k] = var_new(e, emit_value(e, scatter->operands[k], index), true);
    int64_t vectors =
        ints_product(dims.slices_dims) ? ints_product(ints_pick(e->arena, dims.slices_dims, dims.outer)) : 0;
    for (Loop loop = loop_over(vectors, 2); loop_next(e, &loop);) {
        LLVMValueRef hit = ir_bool(e, true);
        const Index *at = index_spread(&e->pool, loop.index, dims.slices_dims, dims.outer),
                    **starts = window_starts(e, &dims, at, &hit);
        for (int d = 0; d < dims.operand_dims.len; d++) {
            const Index *offset = relative(e, index_coordinate(&e->pool, index, dims.operand_dims, d),
                                           starts[d], dims.sizes.at[d], &hit);
            int window = ints_find(dims.window_operand, d);
            at = window < 0 ? at : index_add(&e->pool, at, strides.at[dims.window.at[window]], offset);
        }
        for (int k = 0; k < count; k++) {
            values[k] = var_get(e, results[k]);
            values[count + k] = emit_value(e, scatter->operands[count + 1 + k], at);
        }
        const Val *combined = emit_call(e, instr_callee(scatter, 0), values);
        for (int k = 0; k < count; k++)
            var_set(e, results[k], emit_select(e, hit, combined[k], values[k]));
    }
    for (int k = 0; k < count; k++)
        values[k] = var_get(e, results[k]);
    return values;
}

Val emit_movement(Emitter *e, const Instr *instr, const Index *index)
{
    switch (instr->op) {
    case OP_PAD: return pad_at(e, instr, index);
    case OP_CONCATENATE: return concatenate_at(e, instr, index);
    case OP_DYNAMIC_SLICE: return emit_value(e, instr->operands[0], through_dynamic_slice(e, instr, index));
    case OP_DYNAMIC_UPDATE_SLICE: return update_at(e, instr, index);
    default: {
        assert(instr->op == OP_GATHER);
        IndexingDims dims = dims_indexing(e->arena, instr);
        return emit_value(e, instr->operands[0],
                          instr->operands[0]->shape->count ? emit_locate(e, &dims, index, NULL) : index);
    }
    }
}
