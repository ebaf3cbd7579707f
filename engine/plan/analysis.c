/* Plans a kernel by following symbolic indexes from its outputs back to its inputs. That tells how
 * often each instruction would be computed, whether each read coalesces, and whether a reduction is
 * wanted only for the row that the threads are working on. */
#include "engine/plan/internal.h"

#include <math.h>
#include <stdlib.h>

#include "base/checked.h"
#include "hlo/dims.h"

#define COMPUTED_SLOWDOWN 1.5 /* of a product whose operands cannot be copied in the background */
#define PRODUCT_SLOWDOWN 3.0  /* of other operations inside a product */

enum { MAX_ACCESSES = 16, MAX_TILES = 2, WORST_COALESCING = 4 };

static inline void add_node(Analysis *a, Instr *instr)
{
    instr->mark = a->nodes.len;
    PUSH(a->arena, a->nodes, {.instr = instr});
}

static int64_t count_of(const Instr *instr)
{
    return shape_leaf(instr->shape, 0)->count;
}

void plan_request(Analysis *a, const Instr *instr, const Index *index, double times)
{
    PlanNode *node = node_of(a, instr);
    if (kernel_reduces(a->plan->kind) && !(index->tags & TAG_COLUMN))
        times = fmin(times, a->threads * a->plan->lanes);
    for (Access *access = node->accesses; access; access = access->next) {
        if (access->index == index) {
            access->times = fmax(access->times, times);
            return;
        }
    }
    node->accesses = arena_copy(a->arena, &(Access){index, times, node->accesses}, sizeof(Access));
    a->failed |=
        ++node->access_count > MAX_ACCESSES && node - a->nodes.at < a->member_count && instr->arity > 1;
}

/* A position that this analysis does not follow. */
static void request_somewhere(Analysis *a, const Instr *instr, double times)
{
    plan_request(a, instr, index_variable(&a->pool, instr->shape->count, TAG_FAST | TAG_COLUMN, NULL), times);
}

static void follow_hero(Analysis *a, const Instr *hero)
{
    KernelKind kind = a->plan->kind;
    for (int i = 0; i < hero->arity; i++) {
        const Instr *operand = hero->operands[i];
        double times = (double)operand->shape->count;
        if (kernel_reduces(kind) && i < hero->arity / 2)
            plan_request(a, operand, a->full, times);
        else if (kind == KERNEL_TRANSPOSE || i >= plan_targets(hero, kind))
            request_somewhere(a, operand, times);
    }
}

/* Whether the instruction, read only here, can be computed by the whole block ahead of its users. */
static bool becomes_hero(Analysis *a, const PlanNode *node)
{
    KernelPlan *plan = a->plan;
    bool at_home = node->access_count == 1 && node->accesses->index == a->home;
    if (node->hero) {
        a->failed |= !at_home && !plan->span;
        return true;
    }
    TransposeShape shape;
    if (!at_home || node->instr->op != OP_TRANSPOSE || node->instr->shape->count != plan->count ||
        (plan->kind != KERNEL_LOOP && plan->kind != KERNEL_TRANSPOSE) || plan->heroes.len == MAX_TILES ||
        !plan_transpose_shape(a->arena, node->instr, &shape) ||
        (plan->heroes.len && memcmp(&shape, &plan->transpose, sizeof shape) != 0))
        return false;
    plan->kind = KERNEL_TRANSPOSE;
    plan->transpose = shape;
    PUSH(a->arena, plan->heroes, node->instr);
    return true;
}

/* Elements that share a divisor share its reciprocal. */
static bool is_costly(const Instr *instr)
{
    if (instr->op == OP_DIVIDE && type_is(instr->shape->type, KIND_FLOAT))
        return instr->operands[1]->op != OP_BROADCAST && instr->operands[1]->op != OP_CONSTANT;
    return op_has(instr->op, COSTLY);
}

/* A division has a branch, behind which a gemm's loads would wait for each other. */
static bool stalls_loader(const Analysis *a, const PlanNode *node)
{
    return a->plan->kind == KERNEL_GEMM && !node->downstream && node->instr->op == OP_DIVIDE;
}

/* A kernel that computes a convolution element by element has few instructions to spare for its input. */
static bool burdens_window(const Analysis *a, const Instr *instr, const Access *access)
{
    return a->plan->window.convolution && is_costly(instr) && access->times > (double)instr->shape->count &&
           instr->shape->count >= a->plan->count;
}

/* So the planner sees that a rotary embedding after a norm stays within its row. */
static void request_part(Analysis *a, const Instr *joined, int i, const Index *index, double times)
{
    int64_t axis = attr_ints(joined, A_DIMENSIONS).at[0],
            inner = ints_strides(a->arena, instr_dims(joined)).at[axis],
            whole = instr_dims(joined).at[axis] * inner,
            length = instr_dims(joined->operands[i]).at[axis] * inner, start = 0;
    for (int k = 0; k < i; k++)
        start += instr_dims(joined->operands[k]).at[axis] * inner;
    if (length)
        plan_request(a, joined->operands[i], index_in_part(&a->pool, index, whole, start, length), times);
}

static void follow(Analysis *a, const PlanNode *node)
{
    enum { COSTLY_OPERATIONS = 12 };
    const Instr *instr = node->instr;
    if (!node->accesses || !count_of(instr))
        return;
    if (node->hero && a->plan->kind == KERNEL_MATVEC) {
        plan_follow_matvec(a, node);
        return;
    }
    if (becomes_hero(a, node)) {
        (a->plan->kind == KERNEL_GEMM ? plan_follow_product : follow_hero)(a, instr);
        return;
    }
    for (const Access *access = node->accesses; access; access = access->next) {
        if (op_has(instr->op, ELEMENTWISE))
            a->operations +=
                plan_passes(a, node) * access->times *
                (stalls_loader(a, node) || burdens_window(a, instr, access) ? 2 * COSTLY_OPERATIONS
                 : is_costly(instr)                                         ? COSTLY_OPERATIONS
                                                                            : 1);
        for (int i = 0; i < instr->arity; i++) {
            const Instr *operand = instr->operands[i];
            if (op_has(instr->op, ELEMENTWISE) || instr->op == OP_MAP) {
                plan_request(a, operand, access->index, access->times);
            } else if (instr_is_view(instr)) {
                plan_request(a, operand, index_through_view(&a->pool, instr, access->index), access->times);
            } else if (instr->op == OP_DYNAMIC_SLICE && i == 0) {
                const int64_t *strides = ints_strides(a->arena, instr_dims(operand)).at;
                plan_request(a, operand, index_restride(&a->pool, access->index, instr_dims(instr), strides),
                             access->times);
            } else if (instr->op == OP_DYNAMIC_SLICE) {
                plan_request(a, operand, index_constant(&a->pool, 0), 1);
            } else {
                double times = access->times * plan_reads_per_element(a->arena, instr, i);
                if (instr == a->plan->window.convolution && access->index == a->full)
                    times *= plan_window_share(a->plan, i);
                if (a->plan->kind == KERNEL_MATVEC && access->times > (double)count_of(instr))
                    a->operations += 32 * times; /* its loads wait for each other, in every block */
                a->operations +=
                    (a->plan->kind == KERNEL_GEMM && is_costly(instr) && instr->op != OP_REDUCE ? 1e3 : 4) *
                    times; /* a loop stalls a whole tile */
                if (instr->op == OP_CONCATENATE && a->plan->kind == KERNEL_ROW && node->level)
                    request_part(a, instr, i, access->index, times);
                else
                    request_somewhere(a, operand, times);
            }
        }
    }
}

static double bytes_read(const PlanNode *input)
{
    const Shape *shape = input->instr->shape;
    double elements = 0;
    for (const Access *access = input->accesses; access; access = access->next) {
        int64_t step = llabs(index_sample(access->index, TAG_FAST) - index_sample(access->index, 0));
        elements += fmin(access->times, (double)shape->count) * (double)clamp64(step, 1, WORST_COALESCING);
    }
    return fmin(elements, WORST_COALESCING * (double)shape->count) * type_size(shape->type);
}

int plan_widest_element(const Analysis *a, InstrVec outputs)
{
    int size = 1;
    FOR_EACH (output, outputs)
        if (count_of(*output) == a->plan->count)
            size = (int)max64(size, type_size(shape_leaf((*output)->shape, 0)->type));
    for (int i = a->member_count; i < a->nodes.len; i++)
        if (a->nodes.at[i].instr->shape->count * 4 >= a->plan->count)
            size = (int)max64(size, type_size(instr_type(a->nodes.at[i].instr)));
    return size;
}

static void start_loop(Analysis *a, InstrVec outputs)
{
    enum { WORTH_VECTORS = 1 << 14 }; /* a smaller array is better spread over more threads */
    KernelPlan *plan = a->plan;
    const Instr *root = outputs.at[0];
    bool in_place = plan->kind == KERNEL_UPDATE || plan->kind == KERNEL_SCATTER;
    plan->count = in_place ? root->operands[plan->kind == KERNEL_UPDATE ? 1 : root->arity - 1]->shape->count
                           : count_of(root);
    plan->lanes = plan->count < WORTH_VECTORS ? 1 : plan_lanes(plan->count, plan_widest_element(a, outputs));
    a->home = a->full = index_variable(&a->pool, count_of(root), TAG_FAST, NULL);
    plan_window(a);
    a->threads = (double)plan->count / plan->lanes / plan->window.run;
    a->failed |= plan->kind == KERNEL_SCAN && plan->count != count_of(plan->heroes.at[0]);
    /* These kinds write their own result, and nothing else. */
    a->failed |= plan->kind >= KERNEL_UPDATE && (outputs.len > 1 || root != plan->heroes.at[0]);
}

static bool may_share_kernel(KernelKind a, KernelKind b)
{
    return (a == b && kernel_reduces(a)) ||
           ((a == KERNEL_MATVEC || a == KERNEL_ROW) && (b == KERNEL_MATVEC || b == KERNEL_ROW));
}

static void find_heroes(Analysis *a, bool tile_products)
{
    KernelPlan *plan = a->plan;
    for (int i = 0; i < a->member_count; i++) {
        PlanNode *node = &a->nodes.at[i];
        for (int k = 0; k < node->instr->arity; k++)
            node->level = (int)max64(node->level, node_of(a, node->instr->operands[k])->level);
        KernelKind kind =
            op_has(node->instr->op, ELEMENTWISE) || instr_is_view(node->instr) || !node->instr->arity
                ? KERNEL_LOOP
                : plan_kind_of(a->arena, node->instr);
        if (kind == KERNEL_LOOP || ((kind == KERNEL_GEMM || kind == KERNEL_MATVEC) && !tile_products))
            continue;
        a->failed |= plan->heroes.len && !may_share_kernel(plan->kind, kind) &&
                     !(plan->kind == KERNEL_GEMM && kind == KERNEL_GEMM && !node->level &&
                       plan_may_pair(plan->heroes, node->instr));
        plan->kind = plan->kind == KERNEL_MATVEC ? plan->kind : kind;
        node->hero = true;
        node->level++;
        PUSH(a->arena, plan->heroes, node->instr);
    }
}

static void estimate(Analysis *a, InstrVec outputs)
{
    KernelPlan *plan = a->plan;
    int passes = 1;
    FOR_EACH (output, outputs) {
        for (int leaf = 0; leaf < (*output)->shape->leaves; leaf++)
            a->bytes += (double)min64(count_of(*output), plan->count) *
                        type_size(shape_leaf((*output)->shape, leaf)->type);
        if (plan->kind == KERNEL_COLUMN && plan_loops_over_row(plan))
            passes = (int)max64(passes, max64(node_of(a, *output)->level, plan->reduce.store_level));
    }
    plan->bytes = a->bytes;
    if (plan->kind == KERNEL_ROW)
        plan_stage_row(a);
    if (plan->kind == KERNEL_MATVEC)
        plan_finish_matvec(a);
    for (const PlanNode *input = a->nodes.at + a->member_count; input < a->nodes.at + a->nodes.len; input++) {
        double reads = 0;
        for (const Access *access = input->accesses; access; access = access->next)
            reads += access->times;
        plan->bytes += fmin(reads, (double)input->instr->shape->count) * type_size(instr_type(input->instr));
        a->bytes += passes * plan_passes(a, input) * bytes_read(input);
    }
    for (int i = 0; plan->heroes.len && i < plan_targets(plan->heroes.at[0], plan->kind); i++) {
        const PlanNode *target = node_of(a, plan->heroes.at[0]->operands[i]);
        a->failed |= target - a->nodes.at < a->member_count;
        a->bytes += target->accesses ? 2.0 * (double)shape_bytes(target->instr->shape)
                                     : 0; /* it must be copied first */
    }
    const Hardware *h = a->hardware;
    /* Arithmetic hides behind memory only in part. */
    double busy =
        hypot(a->bytes / h->bytes_per_microsecond, passes * a->operations / h->operations_per_microsecond);
    double idle = fmax(h->threads_to_saturate / fmax(a->threads, 1), 1);
    plan->microseconds = h->launch_microseconds + busy * idle;
    /* A product has many loads in flight in each of a few threads, which have little time to spare. */
    if (plan->kind == KERNEL_GEMM)
        plan->microseconds = h->launch_microseconds +
                             (a->computes_operand ? COMPUTED_SLOWDOWN : 1) *
                                 fmax(a->bytes / h->bytes_per_microsecond,
                                      a->unit_operations / h->operations_per_microsecond) +
                             PRODUCT_SLOWDOWN * a->operations * idle / h->operations_per_microsecond;
}

static void start_at_outputs(Analysis *a, InstrVec outputs)
{
    KernelPlan *plan = a->plan;
    (kernel_reduces(plan->kind) ? plan_start_reduction : start_loop)(a, outputs);
    if (plan->kind == KERNEL_GEMM)
        plan_start_product(a, outputs);
    FOR_EACH (output, outputs) {
        int64_t count = count_of(*output),
                home = kernel_reduces(plan->kind) ? plan->reduce.rows : count_of(outputs.at[0]);
        a->failed |= count != home && !(kernel_reduces(plan->kind) && count == plan->count);
        plan_request(a, *output,
                     count == home ? plan_output_index(&a->pool, plan, (int)(output - outputs.at), a->home)
                                   : a->full,
                     (double)count);
    }
}

static bool analyze(Arena *arena, const Hardware *hardware, InstrVec members, InstrVec outputs,
                    bool tile_products, KernelPlan *plan)
{
    *plan = (KernelPlan){0};
    Analysis a = {.arena = arena,
                  .hardware = hardware,
                  .pool = {.arena = arena},
                  .plan = plan,
                  .member_count = members.len};
    a.nodes.cap = 2 * members.len + 4;
    a.nodes.at = arena_take(arena, (size_t)a.nodes.cap * sizeof(PlanNode));
    FOR_EACH (member, members)
        add_node(&a, *member);
    FOR_EACH (member, members)
        for (int i = 0; i < (*member)->arity; i++)
            if (!node_of(&a, (*member)->operands[i]))
                add_node(&a, (*member)->operands[i]);
    find_heroes(&a, tile_products);
    plan->buffers = a.nodes.len - members.len + outputs.len;
    if (a.failed || plan->buffers > MAX_BUFFERS)
        return false;

    (plan->kind == KERNEL_MATVEC ? plan_start_matvec : start_at_outputs)(&a, outputs);
    for (int i = members.len - 1; i >= 0 && !a.failed; i--)
        follow(&a, &a.nodes.at[i]);
    if (!a.failed)
        estimate(&a, outputs);
    return !a.failed;
}

bool plan_kernel(Arena *arena, const Hardware *hardware, InstrVec members, InstrVec outputs, KernelPlan *plan)
{
    /* A product that cannot be tiled where it stands is computed element by element. */
    return analyze(arena, hardware, members, outputs, true, plan) ||
           ((plan->kind == KERNEL_GEMM || plan->kind == KERNEL_MATVEC) &&
            analyze(arena, hardware, members, outputs, false, plan));
}

/* Its kernel is laid out by code generation. */
static bool plan_chain(Arena *arena, const Hardware *h, const Computation *body, KernelPlan *plan)
{
    *plan = (KernelPlan){KERNEL_ATTENTION, .count = count_of(body->root),
                         .buffers = body->parameters.len + body->root->arity};
    FOR_EACH (parameter, body->parameters)
        plan->bytes += (double)shape_bytes((*parameter)->shape);
    for (int i = 0; i < body->root->arity; i++)
        plan->bytes += (double)shape_bytes(body->root->operands[i]->shape);
    double clocks = 0;
    FOR_INSTRS (instr, body)
        if (instr->op == OP_DOT)
            clocks += (double)instr->shape->count * (double)dims_gemm_shape(arena, instr).k / h->matrix_rate /
                      h->processors;
    plan->microseconds =
        h->launch_microseconds + fmax(plan->bytes / h->bytes_per_microsecond, clocks / h->clock_mhz);
    return plan->buffers <= MAX_BUFFERS;
}

bool plan_computation(Arena *arena, const Hardware *hardware, const Computation *body, InstrVec *outputs,
                      KernelPlan *plan)
{
    Instr *root = body->root;
    InstrVec members = {0};
    FOR_INSTRS (instr, body)
        if (instr->op != OP_PARAMETER && instr->op != OP_TUPLE)
            PUSH(arena, members, instr);
    *outputs = (InstrVec){0};
    for (int i = 0; i < (root->op == OP_TUPLE ? root->arity : 1); i++)
        PUSH(arena, *outputs, root->op == OP_TUPLE ? root->operands[i] : root);
    return body->is_chain ? plan_chain(arena, hardware, body, plan)
                          : plan_kernel(arena, hardware, members, *outputs, plan);
}
