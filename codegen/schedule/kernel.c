/* Scheduling fusions. Each distinct kernel is compiled once. */
#include "codegen/schedule/schedule.h"

#include <math.h>

#include "codegen/kernels/attention/plan.h"
#include "codegen/kernels/gemm_config.h"
#include "codegen/kernels/scan.h"
#include "hlo/build.h"
#include "hlo/dims.h"

/* Bytes that are the same for computations that compute the same. */
static void describe(const Computation *computation, Buf *key)
{
    int position = 0;
    FOR_INSTRS (instr, computation) {
        instr->mark = position++;
        int64_t head[] = {instr->op, (int64_t)(intptr_t)instr->shape, instr->arity,
                          instr == computation->root};
        buf_write(key, head, sizeof head);
        for (int i = 0; i < instr->arity; i++)
            buf_write(key, &instr->operands[i]->mark, sizeof(int));
        if (instr->literal)
            buf_write(key, instr->literal, (size_t)shape_bytes(instr->shape));
        for (int slot = 0; op_info[instr->op].attrs[slot]; slot++) {
            const Attr *attr = &instr->attrs[slot];
            AttrKind kind = attr_info[op_info[instr->op].attrs[slot]].kind;
            if (kind == ATTR_COMPUTATION)
                describe(attr->computation, key);
            else if (kind == ATTR_INTS)
                buf_ints(key, attr->ints, ",");
            else
                buf_int(key, attr->i);
            buf_putc(key, ';');
        }
    }
}

int scheduler_add_kernel(Scheduler *s, const char *stem, const KernelSpec *spec)
{
    Program *program = s->program;
    if (spec->gemm)
        stem = arena_printf(&s->arena, "%s_%dx%dx%d", stem, spec->gemm->tile[ROW], spec->gemm->tile[COLUMN],
                            spec->gemm->tile[DEPTH] * (1 + spec->gemm->more_taps));
    if (spec->gemm && spec->gemm->splits > 1)
        stem = arena_printf(&s->arena, "%s_split%d", stem, spec->gemm->splits);
    PUSH(&program->arena, program->kernels,
         {.name = arena_printf(&program->arena, "%s_%d", stem, program->kernels.len)});
    PUSH(&s->module->arena, *s->specs, *spec);
    return program->kernels.len - 1;
}

typedef struct {
    int number;
    const Computation *body;
} Known;

static int find_kernel(Scheduler *s, const KernelSpec *spec)
{
    Buf key = {0};
    describe(spec->body, &key);
    buf_write(&key, spec->overwrites, (size_t)spec->body->root->shape->leaves * sizeof(int));
    buf_write(&key, (const void *)&spec->gemm, sizeof spec->gemm);
    buf_write(&key, &spec->unread, sizeof spec->unread);
    buf_putc(&key, (char)spec->stage);
    buf_putc(&key, (char)spec->scatter);
    void **slot = map_slot_copy(&s->arena, &s->kernels, (Str){key.at, key.len});
    buf_free(&key);
    /* A kernel that became part of a persistent kernel is no longer in the list, and another may have its
     * number. */
    const Known *known = *slot;
    if (!known || known->number >= s->specs->len || s->specs->at[known->number].body != known->body ||
        s->specs->at[known->number].gemm != spec->gemm || s->specs->at[known->number].stage != spec->stage ||
        s->specs->at[known->number].scatter != spec->scatter)
        known = *slot = arena_copy(
            &s->arena,
            &(Known){scheduler_add_kernel(s, kernel_kind_names[spec->plan.kind], spec), spec->body},
            sizeof(Known));
    s->specs->at[known->number].fallback &= spec->fallback;
    return known->number;
}

/* About how many instructions run the same kernel. */
static int count_alike(const Instr *origin)
{
    int count = 0;
    FOR_INSTRS (instr, origin->parent) {
        bool alike =
            instr->op == origin->op && instr->shape == origin->shape && instr->arity == origin->arity;
        for (int i = 0; alike && i < instr->arity; i++)
            alike = instr->operands[i]->shape == origin->operands[i]->shape;
        count += alike;
    }
    return count;
}

/* A kernel that runs only briefly cannot repay the time that it takes to compile others. */
static GemmConfigs configs_to_time(Scheduler *s, const Instr *origin, const KernelSpec *spec)
{
    /* The more are wanted, the shorter a kernel may be, and the more the cost model is doubted. */
    const double min_microseconds = 100.0 / fmax(s->tune, 1), doubt = 1 + 0.04 * s->tune;
    Buf key = {0};
    describe(spec->body, &key);
    buf_putc(&key, (char)(4 * spec->more_copies + 2 * spec->rounds_to_bf16 + spec->approximates));
    void **slot = map_slot_copy(&s->arena, &s->gemms, (Str){key.at, key.len});
    buf_free(&key);
    if (*slot)
        return *(GemmConfigs *)*slot;
    GemmConfigs configs = gemm_configs(&s->module->arena, s->machine, spec,
                                       plan_divides_exactly(spec->body) ? 1 : (int)max64(s->tune, 1));
    double best = configs.at->microseconds, total = best * count_alike(origin);
    while (configs.len > 1 &&
           (total < min_microseconds || configs.at[configs.len - 1].microseconds > doubt * best))
        configs.len--;
    *slot = arena_copy(&s->arena, &configs, sizeof configs);
    return configs;
}

void schedule_launch(Walk *w, Instr *origin, KernelSpec spec, Buffers buffers, int64_t number)
{
    spec.buffer_count = buffers.len;
    if (spec.plan.kind == KERNEL_GEMM && !spec.gemm)
        spec.gemm = configs_to_time(w->s, origin, &spec).at;
    int kernel = find_kernel(w->s, &spec);
    Step *step = walk_add_step(w, STEP_KERNEL, origin);
    step->work = describe_work(&w->s->arena, w->s->machine, &spec);
    step->kernel = kernel;
    step->number = number;
    for (int i = 0; i < buffers.len; i++) {
        PUSH(&w->s->program->arena, step->buffers, buffers.at[i]);
        step->buffers.at[i].written = !kernel_only_reads(&spec, i);
    }
}

bool scheduler_start_spec(Scheduler *s, Instr *instr, const Computation *body, KernelSpec *spec)
{
    Arena *arena = &s->module->arena;
    int leaves = body->root->shape->leaves, *overwrites = NEW_ARRAY(arena, int, leaves);
    for (int leaf = 0; leaf < leaves; leaf++)
        overwrites[leaf] = -1;
    *spec = (KernelSpec){.body = body, .overwrites = overwrites};
    return plan_computation(arena, &s->machine->hardware, body, &spec->outputs, &spec->plan) ||
           diag_error(s->diag, instr_span(s->module, instr),
                      "cannot compile %s: it needs more than the %d buffers of a kernel",
                      instr_name(s->module, instr), MAX_BUFFERS);
}

int fusion_target(Arena *arena, const Instr *fusion, int leaf)
{
    const Instr *root = instr_callee(fusion, 0)->root;
    if ((root->op != OP_SCATTER && root->op != OP_DYNAMIC_UPDATE_SLICE) ||
        leaf >= plan_targets(root, plan_kind_of(arena, root)))
        return -1;
    return (int)attr_int(root->operands[leaf], A_NUMBER);
}

/* A row kernel must be done with its row by the end of the pass that stores it. A small one may become part
 * of a persistent kernel, in which each thread reads a whole row. */
static bool stores_last(const KernelPlan *plan)
{
    return plan->kind == KERNEL_LOOP || (plan->kind == KERNEL_ROW && plan->count > MAX_PERSISTENT_ELEMENTS &&
                                         !ints_contain(plan->reduce.levels, plan->reduce.store_level + 1));
}

bool kernel_reads_in_step(const KernelSpec *spec, const Instr *parameter)
{
    if (!stores_last(&spec->plan) || parameter->shape->count != spec->plan.count)
        return false;
    FOR_INSTRS (instr, spec->body) {
        instr->mark = instr == parameter;
        for (int i = 0; i < instr->arity && !instrs_contain(spec->plan.heroes, instr); i++)
            instr->mark |= instr->operands[i]->mark;
        if (instr->mark && instr->arity && !op_has(instr->op, ELEMENTWISE) && instr->op != OP_RESHAPE &&
            instr->op != OP_TUPLE)
            return false;
    }
    return true;
}

/* An operand that the kernel can overwrite with a leaf of its result as it goes: the one that now holds the
 * place that the leaf wants, or else a large temporary. -1 if there is none. */
static int operand_to_overwrite(const Walk *w, const KernelSpec *spec, Value **operands, const Value *value,
                                int leaf)
{
    for (int i = 0; shape_leaf(spec->body->root->shape, leaf)->count == spec->plan.count &&
                    i < spec->body->parameters.len;
         i++) {
        const Value *operand = operands[i];
        bool suits = value->preferred ? operand->place == value->preferred
                                      : operand->place->temporary && value->bytes > MAX_SMALL_BUFFER;
        if (suits && operand->place->occupant == operand && operand->bytes == value->bytes &&
            operand->last_use == w->now && operand->current_uses == 1 &&
            kernel_reads_in_step(spec, spec->body->parameters.at[i]))
            return i;
    }
    return -1;
}

bool schedule_zeros(Walk *w, Instr *origin, Buffer buffer, int64_t bytes)
{
    Module *module = w->s->module;
    Builder b = {computation_new(module, "zeros"), NULL, origin};
    b.computation->root = build_splat(&b, shape_array(&module->shapes, TYPE_U32, INTS(bytes / 4)), 0);
    KernelSpec spec;
    if (!scheduler_start_spec(w->s, origin, b.computation, &spec))
        return false;
    schedule_launch(w, origin, spec, (Buffers){&buffer, 1, 1}, 0);
    return true;
}

static bool add_scan(Walk *w, Instr *origin, KernelSpec spec, Buffers buffers)
{
    int64_t bytes = scan_plan(w->s->machine, &spec).state_bytes;
    Place *state = bytes ? walk_scratch(w, bytes) : NULL;
    if (state && !schedule_zeros(w, origin, state->buffer, bytes))
        return false;
    if (state)
        PUSH(&w->s->arena, buffers, state->buffer);
    schedule_launch(w, origin, spec, buffers, 0);
    if (state)
        walk_free_scratch(w, state);
    return true;
}

/* A stable sort of keys, which also gives their numbers in the new order. */
static const Computation *build_sort_of_keys(Module *module, const Instr *origin, ElemType type,
                                             int64_t count)
{
    Builder less = {computation_new(module, "less"), NULL, origin};
    for (int i = 0; i < 4; i++)
        computation_add_parameter(less.computation, shape_scalar(&module->shapes, type));
    Instr *compare = instr_new(module, OP_COMPARE, NULL, less.computation->parameters.at, 2);
    attr_of(compare, A_DIRECTION)->i = DIRECTION_LT;
    less.computation->root = build_finish(&less, compare, (ShapeHint){0});

    Builder b = {computation_new(module, "sort_keys"), NULL, origin};
    const Shape *shape = shape_array(&module->shapes, type, INTS(count));
    Instr *operands[] = {computation_add_parameter(b.computation, shape),
                         instr_insert(b.computation, NULL, instr_new(module, OP_IOTA, shape, NULL, 0))};
    Instr *sort = instr_new(module, OP_SORT, NULL, operands, COUNT_OF(operands));
    attr_of(sort, A_DIMENSIONS)->ints = ints_fill(&module->arena, 1, 0);
    attr_of(sort, A_TO_APPLY)->computation = less.computation;
    b.computation->root = build_finish(&b, sort, (ShapeHint){0});
    return b.computation;
}

static bool add_sorted_scatter(Walk *w, Instr *origin, KernelSpec spec, Buffers buffers)
{
    Scheduler *s = w->s;
    ScatterUnits units = scatter_units(&s->arena, spec.plan.heroes.at[0]);
    KernelSpec sort;
    if (!scheduler_start_spec(s, origin, build_sort_of_keys(s->module, origin, units.type, units.count),
                              &sort))
        return false;
    enum { KEYS, SORTED_KEYS, SORTED_UNITS, SCRATCH };
    Place *places[SCRATCH];
    Buffer scratch[SCRATCH];
    for (int i = 0; i < SCRATCH; i++)
        scratch[i] = (places[i] = walk_scratch(w, units.count * type_size(units.type)))->buffer;
    PUSH(&s->arena, buffers, scratch[KEYS]);
    spec.scatter = SCATTER_KEYS;
    schedule_launch(w, origin, spec, buffers, 0);
    if (!schedule_sort(w, origin, sort, (Buffers){scratch, SCRATCH, SCRATCH}))
        return false;
    buffers.at[buffers.len - 1] = scratch[SORTED_KEYS];
    PUSH(&s->arena, buffers, scratch[SORTED_UNITS]);
    spec.scatter = SCATTER_SORTED;
    schedule_launch(w, origin, spec, buffers, 0);
    for (int i = 0; i < SCRATCH; i++)
        walk_free_scratch(w, places[i]);
    return true;
}

/* Buckets fill in any order. With empty ones, gathering only writes the constant that a sorted scatter starts
 * from. */
static bool add_gathered_scatter(Walk *w, Instr *origin, KernelSpec spec, Buffers buffers)
{
    bool sorted = scatter_needs_sort(&w->s->arena, spec.plan.heroes.at[0], w->s->program->deterministic);
    Place *scratch = walk_scratch(w, scatter_bucket_bytes(spec.plan.heroes.at[0]));
    Buffers all = {buffers.at, buffers.len, buffers.len};
    PUSH(&w->s->arena, all, scratch->buffer);
    for (spec.scatter = SCATTER_CLEAR; spec.scatter <= SCATTER_OVERFLOW; spec.scatter++)
        if (!sorted || spec.scatter == SCATTER_CLEAR || spec.scatter == SCATTER_GATHER)
            schedule_launch(w, origin, spec, all, 0);
    walk_free_scratch(w, scratch);
    return !sorted || add_sorted_scatter(w, origin, spec, buffers);
}

void scheduler_add_launch(Scheduler *s, Steps *steps, Instr *origin, KernelSpec spec, Buffers buffers)
{
    schedule_launch(&(Walk){.s = s, .steps = steps}, origin, spec, buffers, 0);
}

Alternatives scheduler_tunings(Scheduler *s, Instr *origin, KernelSpec spec, Buffers buffers, bool has_rival)
{
    GemmConfigs configs =
        spec.plan.kind == KERNEL_GEMM ? configs_to_time(s, origin, &spec) : (GemmConfigs){.len = 1};
    bool is_timed = configs.at && s->tune &&
                    (has_rival ? gemm_is_worth_timing(&s->arena, &spec, configs.at) : configs.len > 1);
    Alternatives all = {0};
    for (int i = 0; i < (is_timed ? configs.len : 1); i++) {
        Steps steps = {0};
        spec.gemm = configs.at ? &configs.at[i] : NULL;
        spec.fallback = has_rival || is_timed;
        scheduler_add_launch(s, &steps, origin, spec, buffers);
        s->program->kernels.at[steps.at->kernel].is_candidate |= is_timed;
        PUSH(&s->program->arena, all, steps);
    }
    return all;
}

void walk_add_tuned(Walk *w, Instr *fusion, KernelSpec spec, Buffers buffers)
{
    Arena *arena = &w->s->program->arena;
    Alternatives all = scheduler_tunings(w->s, fusion, spec, buffers, false);
    Step step = *all.at->at;
    if (all.len > 1) {
        Step choice = {STEP_CHOICE, step.name, step.source, step.work, .bodies = {all.at, all.len, all.len}};
        int parameters = spec.body->parameters.len;
        for (int i = 0; i < buffers.len; i++) {
            int own = i % (buffers.len / (1 + spec.more_copies));
            choice_add_buffer(arena, &choice, step.buffers.at[i],
                              own < parameters ? instr_type(spec.body->parameters.at[own])
                                               : shape_leaf(spec.body->root->shape, own - parameters)->type);
        }
        step = choice;
    }
    PUSH(arena, *w->steps, step);
}

/* One that skips masked tiles is launched again, for what it finds that it should not have skipped. */
static void add_attention(Walk *w, Instr *origin, KernelSpec spec, Buffers buffers)
{
    Scheduler *s = w->s;
    AttentionPlan plan = attention_plan(&s->arena, s->machine, spec.body);
    if (!attention_skips(&plan)) {
        scheduler_add_launch(s, w->steps, origin, spec, buffers);
        return;
    }
    Place *flags = walk_scratch(w, plan.blocks * (int64_t)sizeof(int32_t));
    PUSH(&s->arena, buffers, flags->buffer);
    PUSH(&s->arena, buffers, {0});
    for (int32_t launch = 0; launch < 2; launch++) {
        buffers.at[buffers.len - 1] = scheduler_constant(s, &launch, sizeof launch);
        scheduler_add_launch(s, w->steps, origin, spec, buffers);
        Step *step = &w->steps->at[w->steps->len - 1];
        step->buffers.at[buffers.len - 1].written = false;
        step->work = launch ? (WorkEstimate){0} : step->work;
    }
    walk_free_scratch(w, flags);
}

bool schedule_fusion(Walk *w, Instr *fusion)
{
    Scheduler *s = w->s;
    KernelSpec spec;
    if (!scheduler_start_spec(s, fusion, instr_callee(fusion, 0), &spec))
        return false;
    int count;
    Value **operands = walk_operands(w, fusion, &count), **results = walk_leaves(w, fusion);
    Buffers buffers = {0};
    for (int i = 0; i < count; i++)
        PUSH(&s->arena, buffers, operands[i]->place->buffer);
    for (int leaf = 0; leaf < fusion->shape->leaves; leaf++) {
        if ((spec.plan.kind == KERNEL_SORT || spec.plan.kind == KERNEL_SCAN) && leaf < 64 &&
            results[leaf]->last_use == w->now)
            spec.unread |= (uint64_t)1 << leaf;
        if (spec.plan.kind == KERNEL_SCAN && !kernel_result_is_read(&spec, leaf))
            results[leaf]->bytes = min64(results[leaf]->bytes, 1); /* it is not stored */
        int target = fusion_target(&s->arena, fusion, leaf);
        const Instr *parameter = target < 0 ? NULL : spec.body->parameters.at[target];
        if (parameter && parameter->first_use->next) { /* it is read too, so the kernel writes to a copy */
            walk_place(w, results[leaf]);
            walk_copy(w, results[leaf]->place->buffer, buffers.at[target], results[leaf]->bytes);
            target = -1;
        } else if (parameter ||
                   (target = operand_to_overwrite(w, &spec, operands, results[leaf], leaf)) >= 0) {
            walk_place_over(w, results[leaf], operands[target]);
            buffers.at[target] = results[leaf]->place->buffer;
        } else {
            walk_place(w, results[leaf]);
        }
        ((int *)spec.overwrites)[leaf] = target;
        if (target < 0)
            PUSH(&s->arena, buffers, results[leaf]->place->buffer);
    }
    if (spec.plan.kind == KERNEL_SCATTER && plan_scatter_gathers(spec.plan.heroes.at[0]))
        return add_gathered_scatter(w, fusion, spec, buffers);
    if (spec.plan.count && spec.plan.kind == KERNEL_SCATTER &&
        scatter_needs_sort(&s->arena, spec.plan.heroes.at[0], s->program->deterministic))
        return add_sorted_scatter(w, fusion, spec, buffers);
    if (spec.plan.count && spec.plan.kind == KERNEL_SORT)
        return schedule_sort(w, fusion, spec, buffers);
    if (spec.plan.count && spec.plan.kind == KERNEL_SCAN)
        return add_scan(w, fusion, spec, buffers);
    if (spec.plan.count && spec.plan.kind == KERNEL_GEMM)
        walk_add_tuned(w, fusion, spec, buffers);
    else if (spec.plan.kind == KERNEL_ATTENTION)
        add_attention(w, fusion, spec, buffers);
    else if (spec.plan.count)
        schedule_launch(w, fusion, spec, buffers, 0);
    return true;
}

/* The state is a key of 0 and a counter. It lives among the constants, and so lasts from run to run. */
bool schedule_rng_state(Walk *w, Instr *instr)
{
    Scheduler *s = w->s;
    Value *result = walk_leaves(w, instr)[0];
    if (s->rng_state.region != REGION_CONSTANTS)
        s->rng_state = scheduler_constant(s, (const uint64_t[2]){0}, result->bytes);
    walk_place(w, result);
    walk_copy(w, result->place->buffer, s->rng_state, result->bytes);

    Builder b = {computation_new(s->module, "advance"), NULL, instr};
    Instr *state = computation_add_parameter(b.computation, instr->shape);
    Instr *delta = computation_add_parameter(b.computation, instr->shape);
    b.computation->root = build_binary(&b, OP_ADD, state, delta);
    KernelSpec spec;
    if (!scheduler_start_spec(s, instr, b.computation, &spec))
        return false;
    Buffer buffers[] = {result->place->buffer,
                        scheduler_constant(s, (const int64_t[]){0, attr_int(instr, A_DELTA)}, result->bytes),
                        s->rng_state};
    schedule_launch(w, instr, spec, (Buffers){buffers, COUNT_OF(buffers), COUNT_OF(buffers)}, 0);
    return true;
}
