/* Row and column reductions. `per_row` threads share each row. Reductions that depend on each other form
 * levels. For each level the threads make one pass over the row, combine their partial results, and all end
 * up holding the total; a last pass computes the outputs. When one iteration covers the row, what the first
 * pass loaded is still in registers for the later ones, so a softmax or a layer norm reads memory once. Of a
 * longer row, as much as fits stays in shared memory, and a sum of exponentials shares the pass of its
 * maximum.
 *
 *     row kernel:     vector lanes and neighbouring threads run along a row
 *     column kernel:  they run across rows, and threads far apart share one
 *
 * A thread past the end works on a clamped position, so that whole waves (warps) reach every shuffle. */
#include <float.h>

#include "codegen/emit/emit.h"

typedef struct {
    Emitter *e;
    const KernelPlan *plan;
    bool along;  /* a row kernel */
    int spacing; /* between the ids of threads that share a row */
    int step;    /* threads closer than this combine by shuffles */
    const Index *thread, *share, *row, *row_offset;
    LLVMValueRef row_valid;
    LLVMValueRef exchange; /* shared memory */
    bool last_pass;        /* its totals only go to the row's outputs, which the first thread stores */
    LLVMValueRef *stages;  /* shared memory for each staged input */
    const Index *head;     /* elements of the row before its first aligned vector */
} Reduction;

/* What a thread has of one hero during a pass. */
typedef struct {
    Var *totals;    /* NULL if the hero belongs to another pass */
    Var sum, shift; /* a running sum of all lanes, and what its exponents have been lowered by so far */
} Partial;

typedef struct {
    const Index *at;
    LLVMValueRef valid;
    const Index *slot; /* in a stage, or NULL */
} Element;

/* The elements that a thread takes lie far apart, unless they are neighbouring positions of a window. */
static Element element_at(const Reduction *r, const Index *turn, bool staged)
{
    Emitter *e = r->e;
    IndexPool *pool = &e->pool;
    const KernelPlan *plan = r->plan;
    int run = plan->window.run;
    const Index *step = index_add(pool, r->share, plan->reduce.per_row, index_div(pool, turn, run));
    Element element = {.valid = index_within(e, step, 0, plan->reduce.steps - 1)};
    step =
        index_add(pool, index_mod(pool, turn, run), run, index_clamp(pool, step, 0, plan->reduce.steps - 1));
    step = r->along ? index_add(pool, index_with_lanes(e, step), 1, r->head) : step;
    element.at =
        index_add(pool, r->row_offset, 1, index_spread(pool, step, plan->reduce.dims, plan->reduce.reduced));
    element.slot = staged ? index_with_lanes(e, index_add(pool, r->thread, plan->reduce.block, turn)) : NULL;
    return element;
}

/* The first threads take one each of the elements before and after the aligned vectors. */
static Element peeled_element(const Reduction *r)
{
    Emitter *e = r->e;
    int64_t columns = r->plan->reduce.columns, body = r->plan->reduce.steps * e->lanes;
    const Index *nth = index_clamp(&e->pool, r->share, 0, columns - body - 1);
    const Index *column = emitter_recall(e, &r->head, NULL); /* the same in every pass */
    if (!column) {
        LLVMValueRef n = ir_resize(e, index_value(e, nth), 64, false),
                     before = ir_icmp(e, LLVMIntULT, n, ir_resize(e, index_value(e, r->head), 64, false));
        column = index_of_value(e, ir_select(e, before, n, ir_with_int(e, LLVMAdd, n, body)), columns);
        emitter_remember(e, &r->head, NULL, column);
    }
    return (Element){index_add(&e->pool, r->row_offset, 1, column),
                     index_within(e, r->share, 0, columns - body - 1), NULL};
}

static int width(const Instr *reduce)
{
    return reduce->arity / 2;
}

static void combine(Emitter *e, const Instr *reduce, Val *totals, const Val *others)
{
    int count = width(reduce);
    Val *operands = NEW_ARRAY(e->arena, Val, 2 * count);
    memcpy(operands, totals, (size_t)count * sizeof(Val));
    memcpy(operands + count, others, (size_t)count * sizeof(Val));
    memcpy(totals, emit_reducer(e, instr_callee(reduce, 0), operands), (size_t)count * sizeof(Val));
}

static Val lane_of(Emitter *e, Val value, int lane)
{
    return (Val){ir_lane(e, value.re, lane), ir_lane(e, value.im, lane), NULL};
}

static const Index *slot_of(const Reduction *r, const Index *wave)
{
    IndexPool *pool = &r->e->pool;
    const Index *slot = index_add(pool, index_mod(pool, r->thread, r->spacing), r->spacing, wave);
    return r->along ? slot : index_with_lanes(r->e, slot);
}

/* Each wave stores its partial result in shared memory, and the threads that need the total read those of all
 * waves that share their row. The values of a variadic reduction use one buffer in turn. They are combined
 * before the last barrier, or the partial results of every reduction would stay in registers until the end.
 */
static void combine_across_waves(Reduction *r, const Instr *reduce, Val *totals)
{
    Emitter *e = r->e;
    IndexPool *pool = &e->pool;
    int count = width(reduce), span = r->plan->reduce.per_row * r->spacing, waves = span / r->step;
    const Index *first = index_affine(pool, waves, index_div(pool, r->thread, span), 0);
    Val *offers = NEW_ARRAY(e->arena, Val, waves * count);
    Var *results = NEW_ARRAY(e->arena, Var, count);
    for (int k = 0; k < count; k++) {
        totals[k] = r->along ? lane_of(e, totals[k], 0) : totals[k];
        results[k] = var_new(e, totals[k], !r->along);
    }
    for (int k = 0; k < count; k++) {
        ElemType type = register_type(instr_type(reduce->operands[k]));
        Block leader = if_begin(e, index_within(e, index_mod(pool, r->thread, r->step), 0, r->spacing - 1));
        emit_store(e, r->exchange, type, slot_of(r, index_div(pool, r->thread, r->step)), totals[k]);
        if_end(e, leader);
        emitter_barrier(e);
        bool last = k == count - 1;
        Block reader = if_begin(e, last && r->last_pass ? index_within(e, r->share, 0, 0) : ir_bool(e, true));
        for (int w = 0; w < waves; w++)
            offers[w * count + k] =
                emit_load(e, r->exchange, type, slot_of(r, index_affine(pool, 1, first, w)));
        for (int w = 1; last && w < waves; w++)
            combine(e, reduce, offers, &offers[(ptrdiff_t)w * count]);
        for (int i = 0; last && i < count; i++)
            var_set(e, results[i], offers[i]);
        if_end(e, reader);
        emitter_barrier(e);
    }
    for (int k = 0; k < count; k++)
        totals[k] = var_get(e, results[k]);
}

static void finish(Reduction *r, const Instr *reduce, const Var *partial)
{
    Emitter *e = r->e;
    int count = width(reduce), span = r->plan->reduce.per_row * r->spacing;
    Val *totals = NEW_ARRAY(e->arena, Val, count), *others = NEW_ARRAY(e->arena, Val, count);
    for (int lane = 0; lane < (r->along ? e->lanes : 1); lane++) {
        for (int k = 0; k < count; k++)
            (lane ? others : totals)[k] =
                r->along ? lane_of(e, var_get(e, partial[k]), lane) : var_get(e, partial[k]);
        if (lane)
            combine(e, reduce, totals, others);
    }
    for (int mask = r->spacing; mask < min64(span, e->wave_size); mask *= 2) {
        for (int k = 0; k < count; k++)
            others[k] = (Val){emit_shuffle(e, totals[k].re, mask), emit_shuffle(e, totals[k].im, mask), NULL};
        combine(e, reduce, totals, others);
    }
    if (span > r->step)
        combine_across_waves(r, reduce, totals);
    Scalar identity;
    if (reducer_identity(instr_callee(reduce, 0), &identity))
        combine(e, reduce, totals, (Val[]){emit_scalar(e, reduce->operands[1])});
    for (int k = 0; k < count; k++)
        totals[k] = emit_round(e, instr_type(reduce->operands[k]), totals[k]);
    emit_provide(e, reduce, totals);
}

/* Threads start from the reducer's identity where it is known, so that the initial value counts once. */
static Var *start(Emitter *e, const Instr *reduce)
{
    Var *partial = NEW_ARRAY(e->arena, Var, width(reduce));
    Scalar identity;
    bool known = reducer_identity(instr_callee(reduce, 0), &identity);
    for (int k = 0; k < width(reduce); k++)
        partial[k] = var_new(e,
                             known ? emit_constant(e, instr_type(reduce), identity)
                                   : emit_scalar(e, reduce->operands[width(reduce) + k]),
                             true);
    return partial;
}

static void accumulate(Emitter *e, const Instr *reduce, const Var *partial, const Index *at,
                       LLVMValueRef valid)
{
    int count = width(reduce);
    Val *totals = NEW_ARRAY(e->arena, Val, count), *elements = NEW_ARRAY(e->arena, Val, count);
    for (int k = 0; k < count; k++) {
        totals[k] = var_get(e, partial[k]);
        elements[k] = emit_value(e, reduce->operands[k], at);
    }
    combine(e, reduce, totals, elements);
    for (int k = 0; k < count; k++)
        var_set(e, partial[k], emit_select(e, valid, totals[k], var_get(e, partial[k])));
}

static LLVMValueRef is_first_lane(Emitter *e)
{
    return e->lanes == 1 ? ir_bool(e, true) : ir_icmp(e, LLVMIntEQ, index_value(e, e->lane), ir_i32(e, 0));
}

/* An element without lanes counts in the first. */
static LLVMValueRef counted_lanes(const Reduction *r, Element element)
{
    Emitter *e = r->e;
    return r->plan->reduce.peels && !(element.at->tags & TAG_LANE)
               ? ir_and(e, element.valid, is_first_lane(e))
               : element.valid;
}

static const Instr *maximum_of(const Reduction *r, int hero)
{
    return r->plan->reduce.maxima ? r->plan->reduce.maxima[hero] : NULL;
}

/* The two sides of the difference in a running sum of exp(x - maximum). */
static const Instr *exponent_term(const Instr *sum, int side)
{
    return sum->operands[0]->operands[0]->operands[side];
}

static void change_shift(Emitter *e, const Partial *running, LLVMValueRef shift)
{
    LLVMValueRef change = ir_binary(e, LLVMFSub, var_get(e, running->shift).re, shift);
    var_set(e, running->sum,
            (Val){.re = ir_binary(e, LLVMFMul, var_get(e, running->sum).re,
                                  emit_math(e, OP_EXP, change, change))});
    var_set(e, running->shift, (Val){.re = shift});
}

/* Brings it under the row's maximum, which is known by now. */
static void end_running_sum(const Reduction *r, const Instr *hero, const Partial *running)
{
    Emitter *e = r->e;
    change_shift(e, running, emit_value(e, exponent_term(hero, 1), r->row_offset).re);
    var_set(e, *running->totals,
            emit_select(e, is_first_lane(e), var_get(e, running->sum), var_get(e, *running->totals)));
}

/* Adds exp(x - shift), where the shift is the greatest x that the thread has seen. It is kept finite, so that
 * infinities become NaN only where the true maximum makes them so. */
static void accumulate_running_sum(const Reduction *r, const Partial *partials, int hero,
                                   const Element *elements, int count)
{
    Emitter *e = r->e;
    const Partial *sum = &partials[hero], *maximum = partials;
    while (r->plan->heroes.at[maximum - partials] != maximum_of(r, hero))
        maximum++;
    LLVMValueRef greatest = var_get(e, *maximum->totals).re, shift = var_get(e, sum->shift).re;
    for (int lane = 0; lane < e->lanes; lane++)
        shift = ir_intrinsic(e, "llvm.maximum", shift, ir_lane(e, greatest, lane), NULL);
    shift = ir_intrinsic(e, "llvm.minimum", shift, ir_real(shift, FLT_MAX), NULL);
    change_shift(e, sum, shift);
    LLVMValueRef terms = NULL, total = var_get(e, sum->sum).re;
    for (int i = 0; i < count; i++) {
        LLVMValueRef x = emit_value(e, exponent_term(r->plan->heroes.at[hero], 0), elements[i].at).re;
        x = ir_select(e, counted_lanes(r, elements[i]), emit_exp_of_term(e, ir_binary(e, LLVMFSub, x, shift)),
                      ir_real(x, 0));
        terms = terms ? ir_binary(e, LLVMFAdd, terms, x) : x;
    }
    for (int lane = 0; lane < e->lanes; lane++)
        total = ir_binary(e, LLVMFAdd, total, ir_lane(e, terms, lane));
    var_set(e, sum->sum, (Val){.re = total});
}

/* The first pass that needs a staged input keeps it, and the later ones find it. A thread reads only what it
 * wrote itself. */
static void use_stages(const Reduction *r, int level, const Element *elements, int count)
{
    Emitter *e = r->e;
    unsigned pass = 1U << min64(level, 31);
    for (int s = 0; elements->slot && s < r->plan->reduce.staged.len; s++) {
        StagedInput input = r->plan->reduce.staged.at[s];
        ElemType type = instr_type(input.instr);
        Val *values = NEW_ARRAY(e->arena, Val, count);
        bool first = !(input.passes & (pass - 1));
        for (int i = 0; input.passes & pass && i < count; i++) {
            values[i] = first ? emit_value(e, input.instr, elements[i].at)
                              : emit_load(e, r->stages[s], type, elements[i].slot);
            emitter_remember(e, input.instr, elements[i].at, &values[i]);
        }
        for (int i = 0; input.passes & pass && first && i < count; i++)
            emit_store(e, r->stages[s], type, elements[i].slot, values[i]);
    }
}

static bool stores_only_narrow(const Reduction *r)
{
    FOR_EACH (output, r->e->spec->outputs) {
        const Shape *shape = shape_leaf((*output)->shape, 0);
        if (shape->count == r->plan->count &&
            (!type_is(shape->type, KIND_FLOAT) || type_size(shape->type) > 2))
            return false;
    }
    return true;
}

/* The terms of a running sum are computed again for the outputs, which may need few of their digits. */
static void supply_narrow_terms(const Reduction *r, int level, const Index *at)
{
    Emitter *e = r->e;
    const KernelPlan *plan = r->plan;
    if (level != plan->reduce.store_level || ints_contain(plan->reduce.levels, level) ||
        !stores_only_narrow(r))
        return;
    for (int h = 0; h < plan->heroes.len; h++) {
        const Instr *term = plan->heroes.at[h]->operands[0];
        if (!maximum_of(r, h) || plan->reduce.levels.at[h] > level)
            continue;
        Val value = {.re = emit_narrow_exp(e, emit_value(e, term->operands[0], at).re)};
        emitter_remember(e, term, at, arena_copy(e->arena, &value, sizeof value));
    }
}

static bool overwrites_input(const KernelSpec *spec)
{
    for (int leaf = 0; leaf < spec->body->root->shape->leaves; leaf++)
        if (spec->overwrites[leaf] >= 0)
            return true;
    return false;
}

static void visit(const Reduction *r, int level, const Partial *partials, const Element *elements, int count)
{
    Emitter *e = r->e;
    const KernelPlan *plan = r->plan;
    use_stages(r, level, elements, count);
    const Index *run[MAX_RUN_LENGTH];
    for (int i = 0; plan->window.convolution && i < count; i++)
        run[i] = elements[i].at;
    emit_window_run(e, run);
    /* No load can be moved above a store to its own buffer. */
    bool stores_wait = overwrites_input(e->spec) && (level == 1 || plan_loops_over_row(plan));
    Pending *pending = NEW_ARRAY(e->arena, Pending, count);
    for (int i = 0; i < count; i++) {
        supply_narrow_terms(r, level, elements[i].at);
        for (int h = 0; h < plan->heroes.len; h++)
            if (partials[h].totals && !maximum_of(r, h))
                accumulate(e, plan->heroes.at[h], partials[h].totals, elements[i].at,
                           counted_lanes(r, elements[i]));
        if (level == plan->reduce.store_level)
            pending[i] =
                outputs_compute(e, plan->count, elements[i].at, ir_and(e, elements[i].valid, r->row_valid));
        if (level == plan->reduce.store_level && !stores_wait)
            outputs_store(e, &pending[i]);
    }
    for (int h = 0; h < plan->heroes.len; h++)
        if (partials[h].totals && maximum_of(r, h))
            accumulate_running_sum(r, partials, h, elements, count);
    for (int i = 0; level == plan->reduce.store_level && stores_wait && i < count; i++)
        outputs_store(e, &pending[i]);
}

/* The turns that are staged, or else the others: a loop of whole iterations, and what is left. */
static void walk(const Reduction *r, int level, const Partial *partials, bool staged)
{
    Emitter *e = r->e;
    const KernelPlan *plan = r->plan;
    int unroll = plan->reduce.unroll;
    int64_t first = staged ? 0 : plan->reduce.staged_turns,
            end = staged ? plan->reduce.staged_turns : plan->reduce.turns;
    Element *elements = NEW_ARRAY(e->arena, Element, unroll);
    for (Loop iterations = loop_over((end - first) / unroll, 1); loop_next(e, &iterations);) {
        for (int i = 0; i < unroll; i++)
            elements[i] = element_at(r, index_affine(&e->pool, unroll, iterations.index, first + i), staged);
        visit(r, level, partials, elements, unroll);
    }
    int rest = (int)((end - first) % unroll);
    for (int i = 0; i < rest; i++)
        elements[i] = element_at(r, index_constant(&e->pool, end - rest + i), staged);
    if (rest)
        visit(r, level, partials, elements, rest);
}

/* One pass over the row, for the reductions of a level and perhaps the outputs that are as large as the
 * input. False if there were no reductions. */
static bool run_level(Reduction *r, int level)
{
    Emitter *e = r->e;
    const KernelPlan *plan = r->plan;
    Partial *partials = NEW_ARRAY(e->arena, Partial, plan->heroes.len);
    bool reduces = false;
    for (int h = 0; h < plan->heroes.len; h++) {
        if (plan->reduce.levels.at[h] == level)
            reduces = (partials[h].totals = start(e, plan->heroes.at[h]));
        if (partials[h].totals && maximum_of(r, h)) {
            partials[h].sum = var_new(e, emit_constant(e, TYPE_F32, (Scalar){0}), false);
            partials[h].shift = var_new(e, emit_constant(e, TYPE_F32, (Scalar){.re = -FLT_MAX}), false);
        }
    }
    if (!reduces && level != plan->reduce.store_level)
        return false;
    /* What must be read twice is read last and then first, while the cache still has it. */
    walk(r, level, partials, level == 1);
    walk(r, level, partials, level != 1);
    if (plan->reduce.peels)
        visit(r, level, partials, (Element[]){peeled_element(r)}, 1);
    r->last_pass = level >= plan->reduce.store_level && !ints_contain(plan->reduce.levels, level + 1) &&
                   !plan->reduce.maxima;
    for (int h = 0; h < plan->heroes.len; h++) {
        if (partials[h].totals && maximum_of(r, h))
            end_running_sum(r, plan->heroes.at[h], &partials[h]);
        if (partials[h].totals)
            finish(r, plan->heroes.at[h], partials[h].totals);
    }
    return reduces;
}

static void prepare_long_row(Reduction *r)
{
    Emitter *e = r->e;
    const KernelPlan *plan = r->plan;
    r->head = index_constant(&e->pool, 0);
    if (plan->reduce.peels) {
        LLVMValueRef start = index_i32(e, r->row_offset);
        r->head = index_of_value(
            e, ir_with_int(e, LLVMAnd, LLVMBuildNeg(e->builder, start, ""), e->lanes - 1), e->lanes);
        e->vector_start = index_add(&e->pool, r->row_offset, 1, r->head);
    }
    r->stages = NEW_ARRAY(e->arena, LLVMValueRef, plan->reduce.staged.len);
    for (int s = 0; plan->reduce.staged_turns && s < plan->reduce.staged.len; s++) {
        r->stages[s] =
            emitter_shared(e,
                           type_size(instr_type(plan->reduce.staged.at[s].instr)) *
                               ((int64_t)plan->reduce.staged_turns * plan->reduce.block * e->lanes),
                           VECTOR_BYTES);
        e->blocks_together = plan->reduce.rows > e->machine->hardware.processors ? 2 : 0;
    }
}

void emit_reduce_kernel(Emitter *e)
{
    IndexPool *pool = &e->pool;
    const KernelPlan *plan = &e->spec->plan;
    emitter_set_lanes(e, plan->lanes);
    Reduction r = {.e = e, .plan = plan, .along = plan->kind == KERNEL_ROW};
    int per_row = plan->reduce.per_row, per_block = plan->reduce.block / per_row;
    int64_t groups = plan->reduce.rows / (r.along ? 1 : e->lanes);
    const Index *block;
    emitter_launch(e, ceil_div(groups, per_block), plan->reduce.block, &block, &r.thread);
    r.spacing = r.along ? 1 : per_block;
    r.share = r.along ? index_mod(pool, r.thread, per_row) : index_div(pool, r.thread, per_block);
    const Index *group =
        index_add(pool, r.along ? index_div(pool, r.thread, per_row) : index_mod(pool, r.thread, per_block),
                  per_block, block);
    r.row_valid = index_within(e, group, 0, groups - 1);
    group = index_of_value(e, index_value(e, index_clamp(pool, group, 0, groups - 1)), groups);
    r.row = r.along ? group : index_with_lanes(e, group);
    r.row_offset = index_spread(pool, r.row, plan->reduce.dims, plan->reduce.kept);
    r.step = (int)max64(r.spacing, e->wave_size);
    if (per_row * r.spacing > r.step) {
        int size = 1;
        FOR_EACH (hero, plan->heroes)
            for (int k = 0; k < width(*hero); k++)
                size = (int)max64(size, type_size(register_type(instr_type((*hero)->operands[k]))));
        r.exchange = emitter_shared(
            e, (int64_t)plan->reduce.block / r.step * r.spacing * (r.along ? 1 : e->lanes) * size,
            VECTOR_BYTES);
    }
    prepare_long_row(&r);
    for (int level = 1; run_level(&r, level);)
        level++;
    emit_outputs(e, plan->reduce.rows, r.row, ir_and(e, r.row_valid, index_within(e, r.share, 0, 0)));
}
