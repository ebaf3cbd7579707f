/* What all kernels share, and the loop kernel. */
#include "codegen/emit/emit.h"

static int output_leaves(const KernelSpec *spec)
{
    return spec->body->root->shape->leaves;
}

bool emitter_only_reads(const Emitter *e, int buffer)
{
    for (int leaf = 0; leaf < output_leaves(e->spec); leaf++)
        if (e->spec->overwrites[leaf] == buffer)
            return false;
    return buffer < e->spec->body->parameters.len;
}

LLVMValueRef emitter_output(const Emitter *e, int leaf)
{
    int buffer = e->spec->body->parameters.len;
    for (int i = 0; i < leaf; i++)
        buffer += e->spec->overwrites[i] < 0;
    return e->buffers[e->spec->overwrites[leaf] < 0 ? buffer : e->spec->overwrites[leaf]];
}

void emitter_set_lanes(Emitter *e, int lanes)
{
    LLVMValueRef *numbers = NEW_ARRAY(e->arena, LLVMValueRef, lanes);
    for (int i = 0; i < lanes; i++)
        numbers[i] = ir_i32(e, i);
    e->lanes = lanes;
    e->lane = index_of_value(e, LLVMConstVector(numbers, (unsigned)lanes), lanes);
}

void emitter_launch(Emitter *e, int64_t blocks, int threads, const Index **block, const Index **thread)
{
    e->kernel->blocks = blocks;
    e->kernel->threads = threads;
    *block = index_of_value(e, e->target->block_id(e), blocks);
    *thread = index_of_value(e, e->target->thread_id(e), threads);
}

LLVMValueRef emitter_shared(Emitter *e, ElemType type, int64_t count)
{
    enum { ALIGNMENT = 16 };
    int offset = e->kernel->shared_bytes, bytes = (int)round_up(count * type_size(type), ALIGNMENT);
    e->kernel->shared_bytes += bytes;
    return e->target->shared_memory(e, offset, bytes);
}

void emitter_barrier(Emitter *e)
{
    e->kernel->cooperative = true;
    e->target->barrier(e);
}

/* Everything is computed before anything is stored, since an output may overwrite an input. */
void emit_outputs(Emitter *e, int64_t count, const Index *index, LLVMValueRef valid)
{
    InstrVec outputs = e->spec->outputs;
    const Val **values = NEW_ARRAY(e->arena, const Val *, outputs.len);
    bool any = false;
    for (int i = 0; i < outputs.len; i++)
        if (shape_leaf(outputs.at[i]->shape, 0)->count == count)
            any = (values[i] = emit_values(e, outputs.at[i], index));
    Block block = if_begin(e, any ? valid : ir_bool(e, true));
    for (int i = 0, first = 0; i < outputs.len; first += outputs.at[i++]->shape->leaves)
        for (int leaf = 0; values[i] && leaf < outputs.at[i]->shape->leaves; leaf++)
            emit_store(e, emitter_output(e, first + leaf), shape_leaf(outputs.at[i]->shape, leaf)->type,
                       index, values[i][leaf]);
    if_end(e, block);
}

void emit_loop_kernel(Emitter *e)
{
    const KernelPlan *plan = &e->spec->plan;
    emitter_set_lanes(e, plan->lanes);
    for (Threads threads = {.count = plan->count / e->lanes}; threads_next(e, &threads);)
        emit_outputs(e, plan->count, index_with_lanes(e, threads.index), ir_bool(e, true));
}

void emit_kernel(Emitter *e, const KernelSpec *spec, Kernel *kernel)
{
    static void (*const emitters[])(Emitter *) = {
        [KERNEL_LOOP] = emit_loop_kernel,       [KERNEL_ROW] = emit_reduce_kernel,
        [KERNEL_COLUMN] = emit_reduce_kernel,   [KERNEL_TRANSPOSE] = emit_transpose_kernel,
        [KERNEL_GEMM] = emit_gemm_kernel,       [KERNEL_UPDATE] = emit_update_kernel,
        [KERNEL_SCATTER] = emit_scatter_kernel, [KERNEL_SORT] = emit_sort_kernel};
    Arena arena = {0};
    e->arena = &arena;
    e->spec = spec;
    e->kernel = kernel;
    e->buffers = NEW_ARRAY(&arena, LLVMValueRef, spec->buffer_count);
    e->pool = (IndexPool){.arena = &arena};
    e->scope = NEW(&arena, Scope);
    e->call = NEW(&arena, Call);
    e->cache = (Map){0};
    emitter_set_lanes(e, 1);
    e->target->begin_kernel(e, kernel->name, spec->buffer_count);
    emitters[spec->plan.kind](e);
    LLVMBuildRetVoid(e->builder);
    e->target->finish_kernel(e);
    arena_free(&arena);
    e->arena = NULL;
    e->pool = (IndexPool){0};
}
