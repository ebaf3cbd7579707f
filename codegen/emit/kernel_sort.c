/* A stable merge sort of positions, for any length and any comparator. In each pass every thread finds,
 * by a binary search, which element of two sorted runs belongs in its own slot of their merge. A last
 * launch gathers the operands. The step's number is the length of the runs; runs of 1 are not stored. */
#include "codegen/emit/emit.h"

typedef struct {
    Emitter *e;
    const Instr *sort;
    ElemType type; /* of positions */
    int64_t length, stride;
    const Index *row; /* the offset of its first element */
    LLVMValueRef width;
} Sorter;

static const Index *offset_of(const Sorter *s, LLVMValueRef position)
{
    Emitter *e = s->e;
    position = ir_intrinsic(e, "llvm.umin", position, ir_int(position, s->length - 1), NULL);
    return index_add(&e->pool, s->row, s->stride, index_of_value(e, position, s->length));
}

/* The original position of what the passes so far have put at `slot`. */
static LLVMValueRef source_of(const Sorter *s, LLVMValueRef slot)
{
    Emitter *e = s->e;
    LLVMValueRef stored = emit_load(e, e->buffers[e->spec->buffer_count - 2], s->type, offset_of(s, slot)).re;
    return ir_select(e, ir_icmp(e, LLVMIntEQ, s->width, ir_int(slot, 1)), slot, stored);
}

static LLVMValueRef precedes(const Sorter *s, LLVMValueRef a, LLVMValueRef b)
{
    Emitter *e = s->e;
    const Index *offsets[] = {offset_of(s, a), offset_of(s, b)};
    Val *values = NEW_ARRAY(e->arena, Val, 2 * s->sort->arity);
    for (int i = 0; i < 2 * s->sort->arity; i++)
        values[i] = emit_value(e, s->sort->operands[i / 2], offsets[i % 2]);
    return emit_call(e, instr_callee(s->sort, 0), values)->re;
}

static LLVMValueRef merged_source(const Sorter *s, LLVMValueRef slot)
{
    Emitter *e = s->e;
    LLVMValueRef length = ir_int(slot, s->length), pair = ir_with_int(e, LLVMMul, s->width, 2);
    LLVMValueRef left = ir_binary(e, LLVMAnd, slot, LLVMBuildNeg(e->builder, pair, ""));
    LLVMValueRef right = ir_intrinsic(e, "llvm.smin", ir_binary(e, LLVMAdd, left, s->width), length, NULL);
    LLVMValueRef end = ir_intrinsic(e, "llvm.smin", ir_binary(e, LLVMAdd, left, pair), length, NULL);
    /* The left run has been used up to some i, and the right one up to `sum` - i. */
    LLVMValueRef sum = ir_binary(e, LLVMAdd, slot, right);
    Var low = var_new(
        e, (Val){.re = ir_intrinsic(e, "llvm.smax", left, ir_binary(e, LLVMSub, sum, end), NULL)}, false);
    Var high = var_new(e, (Val){.re = ir_intrinsic(e, "llvm.smin", slot, right, NULL)}, false);
    Block search = while_begin(e);
    LLVMValueRef from = var_get(e, low).re, to = var_get(e, high).re;
    while_test(e, search, ir_icmp(e, LLVMIntSLT, from, to));
    LLVMValueRef middle = ir_with_int(e, LLVMLShr, ir_binary(e, LLVMAdd, from, to), 1),
                 after = ir_with_int(e, LLVMAdd, middle, 1);
    LLVMValueRef too_far = precedes(s, source_of(s, ir_binary(e, LLVMSub, sum, after)), source_of(s, middle));
    var_set(e, low, (Val){.re = ir_select(e, too_far, from, after)});
    var_set(e, high, (Val){.re = ir_select(e, too_far, middle, to)});
    while_end(e, search);

    LLVMValueRef i = var_get(e, low).re, j = ir_binary(e, LLVMSub, sum, i), a = source_of(s, i),
                 b = source_of(s, j);
    LLVMValueRef right_first = ir_and(e, ir_icmp(e, LLVMIntSLT, j, end), precedes(s, b, a));
    return ir_select(e, ir_binary(e, LLVMOr, ir_icmp(e, LLVMIntEQ, i, right), right_first), b, a);
}

void emit_sort_kernel(Emitter *e)
{
    const Instr *sort = e->spec->plan.heroes.at[0];
    Ints dims = instr_dims(sort->operands[0]);
    int axis = (int)attr_ints(sort, A_DIMENSIONS).at[0];
    Sorter s = {.e = e,
                .sort = sort,
                .type = sort_position_type(dims.at[axis]),
                .length = dims.at[axis],
                .stride = ints_strides(e->arena, dims).at[axis]};
    s.width = ir_resize(e, e->number, type_info[s.type].bits, false);
    for (Threads threads = {.count = e->spec->plan.count}; threads_next(e, &threads);) {
        const Index *own = index_coordinate(&e->pool, threads.index, dims, axis);
        s.row = index_add(&e->pool, threads.index, -s.stride, own);
        LLVMValueRef slot = ir_resize(e, index_value(e, own), type_info[s.type].bits, false);
        if (e->spec->merges) {
            emit_store(e, e->buffers[e->spec->buffer_count - 1], s.type, threads.index,
                       (Val){.re = merged_source(&s, slot)});
            continue;
        }
        const Index *source = offset_of(&s, source_of(&s, slot));
        for (int k = 0; k < sort->arity; k++)
            emit_store(e, emitter_output(e, k), instr_type(sort->operands[k]), threads.index,
                       emit_value(e, sort->operands[k], source));
    }
}
