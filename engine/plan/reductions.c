/* Planning row and column kernels: how threads share a row, and where the row stays between passes. */
#include <math.h>

#include "base/checked.h"
#include "engine/plan/internal.h"
#include "hlo/dims.h"

enum { WAVE = 32, MAX_BLOCK_SIZE = 1024, UNROLL = 4, CODE_SIZE = 1200 };

static const Index *operand_index(Analysis *a, const Instr *reduce, const Index *row, const Index *column)
{
    Ints dims = instr_dims(reduce->operands[0]),
         kept = ints_others(a->arena, dims.len, attr_ints(reduce, A_DIMENSIONS));
    Ints reduced = ints_others(a->arena, dims.len, kept);
    return index_add(&a->pool, index_spread(&a->pool, row, dims, kept), 1,
                     index_spread(&a->pool, column, dims, reduced));
}

/* The extent of the run of dimensions, all reduced or all kept, that ends the operand. */
static int64_t last_run(const KernelPlan *plan)
{
    Ints dims = plan->reduce.dims, side = plan->kind == KERNEL_ROW ? plan->reduce.reduced : plan->reduce.kept;
    int64_t extent = 1;
    for (int d = dims.len - 1; d >= 0 && (dims.at[d] == 1 || ints_contain(side, d)); d--)
        extent *= dims.at[d];
    return extent;
}

static bool are_monoids(InstrVec heroes)
{
    Scalar identity;
    FOR_EACH (hero, heroes)
        if (!reducer_identity(instr_callee(*hero, 0), &identity))
            return false;
    return true;
}

/* Sets the levels of the heroes and of the stores from those of the nodes, and returns the last. */
static int collect_levels(Analysis *a, InstrVec outputs)
{
    KernelPlan *plan = a->plan;
    int64_t *levels = NEW_ARRAY(a->arena, int64_t, plan->heroes.len), last = 0;
    for (int h = 0; h < plan->heroes.len; h++)
        last = max64(last, levels[h] = node_of(a, plan->heroes.at[h])->level);
    plan->reduce.levels = (Ints){levels, plan->heroes.len};
    plan->reduce.store_level = 0;
    FOR_EACH (output, outputs)
        if (shape_leaf((*output)->shape, 0)->count != plan->reduce.rows)
            plan->reduce.store_level = (int)max64(plan->reduce.store_level, node_of(a, *output)->level + 1);
    return (int)max64(last, plan->reduce.store_level);
}

/* The inputs that are as large as what is reduced, or 1. */
static int64_t count_arrays(const Analysis *a)
{
    int64_t arrays = 0;
    for (int i = a->member_count; i < a->nodes.len; i++)
        arrays += a->nodes.at[i].instr->shape->count == a->plan->count;
    return max64(arrays, 1);
}

/* Whether a row would take so many registers that a multiprocessor had room for only one block, whose loads,
 * arithmetic and stores would then not overlap. */
static bool is_long_row(const Analysis *a)
{
    int64_t room = a->hardware->registers / (a->plan->reduce.rows > a->hardware->processors ? 4 : 2);
    return a->plan->reduce.columns > room / count_arrays(a);
}

static void set_turns(Analysis *a, int64_t per_row, int64_t most_in_one_trip)
{
    KernelPlan *plan = a->plan;
    int64_t turns = ceil_div(plan->reduce.steps, per_row),
            unroll =
                min64(turns <= most_in_one_trip ? turns : UNROLL, max64(CODE_SIZE / a->member_count / 2, 1));
    plan->reduce.per_row = (int)per_row;
    plan->reduce.unroll = plan->window.convolution ? plan->window.run : (int)unroll;
    plan->reduce.turns = plan->window.convolution   ? turns * plan->window.run
                         : plan->kind == KERNEL_ROW ? turns
                                                    : round_up(turns, unroll);
}

enum { BLOCK = 128, IN_REGISTERS = 8 };

/* A reducer that is no monoid takes the elements of a row one by one, and a short row in order. */
static bool must_keep_order(const KernelPlan *plan)
{
    enum { IN_ORDER = 64 };
    return plan->reduce.columns <= IN_ORDER && !are_monoids(plan->heroes);
}

static void lay_out_rows(Analysis *a, int element_size, bool is_long)
{
    enum { WORTH_PEELING = 1000, LONG_ROW_BLOCK = 512 };
    KernelPlan *plan = a->plan;
    int64_t columns = plan->reduce.columns, rows = plan->reduce.rows;
    int widest = are_monoids(plan->heroes) ? plan_lanes(MAX_LANES, element_size) : 1;
    plan->lanes = (int)gcd64(last_run(plan), widest);
    plan->reduce.peels = plan->lanes < widest && last_run(plan) == columns && columns >= WORTH_PEELING;
    plan->lanes = plan->reduce.peels ? widest : plan->lanes;
    plan_window(a);
    int64_t steps = plan->reduce.steps = (columns - (plan->reduce.peels ? widest - 1 : 0)) / plan->lanes;
    int64_t per_row = clamp64(power_of_two_above(ceil_div(steps, IN_REGISTERS)),
                              clamp64(power_of_two_above(steps) / 2, 1, WAVE), MAX_BLOCK_SIZE);
    while (per_row < min64(MAX_BLOCK_SIZE, steps) &&
           (double)(rows * per_row) < a->hardware->threads_to_saturate)
        per_row *= 2;
    if (must_keep_order(plan))
        per_row = 1;
    if (is_long)
        per_row = rows > a->hardware->processors ? LONG_ROW_BLOCK : MAX_BLOCK_SIZE;
    set_turns(a, per_row, is_long ? 0 : IN_REGISTERS);
    if (is_long) /* a thread of so large a block has 64 registers, for the vectors of all arrays */
        plan->reduce.unroll = (int)clamp64(UNROLL / count_arrays(a), 1, plan->reduce.unroll);
    plan->reduce.block = (int)max64(BLOCK, per_row);
    a->threads = (double)(rows * per_row);
}

static void lay_out_columns(Analysis *a, int element_size)
{
    enum {
        COLUMN_BLOCK = 512,
        LINE_BYTES = 128,
        LONG = 32, /* turns, above which more loads in flight are worth more partial sums */
    };
    KernelPlan *plan = a->plan;
    plan->lanes = plan_lanes(last_run(plan), element_size);
    plan_window(a);
    int64_t groups = plan->reduce.rows / plan->lanes,
            steps = plan->reduce.steps = plan->reduce.columns / plan->window.run;
    /* A narrower block finds more of a convolution's windows in its own cache. */
    int64_t side_by_side = min64(power_of_two_above(groups), plan->window.convolution ? WAVE / 2 : WAVE),
            per_row = 1;
    /* Narrower blocks, down to a cache line, where there would be too few for the multiprocessors. */
    while (side_by_side > 1 && 2 * ceil_div(groups, side_by_side) <= a->hardware->processors &&
           side_by_side * plan->lanes * element_size > LINE_BYTES &&
           steps * side_by_side >= (int64_t)IN_REGISTERS * COLUMN_BLOCK)
        side_by_side /= 2;
    while (per_row < min64(COLUMN_BLOCK / side_by_side, steps) &&
           (double)(groups * per_row) < a->hardware->threads_to_saturate * (steps / per_row > LONG ? 1.5 : 1))
        per_row *= 2;
    if (must_keep_order(plan))
        per_row = 1;
    set_turns(a, per_row, IN_REGISTERS);
    plan->reduce.block = (int)max64(BLOCK, per_row * side_by_side);
    a->threads = (double)(groups * per_row);
}

static const Instr *before_widening(const Instr *x)
{
    while (x->op == OP_CONVERT && type_holds(instr_type(x), instr_type(x->operands[0])))
        x = x->operands[0];
    return x;
}

/* The hero that `shift` repeats along the row, if that is the maximum of `x`. It may have been replaced where
 * it is not finite, as logsumexp does. */
static const Instr *maximum_behind(const Analysis *a, const Instr *shift, const Instr *x)
{
    Scalar value;
    x = before_widening(x);
    while (node_of(a, shift) - a->nodes.at < a->member_count && !node_of(a, shift)->hero) {
        if (shift->op == OP_SELECT && shift->operands[0]->op == OP_IS_FINITE &&
            shift->operands[0]->operands[0] == shift->operands[1] &&
            instr_splat_value(shift->operands[2], &value) && isfinite(value.re))
            shift = shift->operands[1];
        else if (instr_is_view(shift) ||
                 (shift->op == OP_CONVERT && type_holds(instr_type(shift), instr_type(x))))
            shift = shift->operands[0];
        else
            return NULL;
    }
    return node_of(a, shift)->hero && computation_as_binary(instr_callee(shift, 0)) == OP_MAXIMUM &&
                   type_is(instr_type(shift), KIND_FLOAT) && type_holds(TYPE_F32, instr_type(shift)) &&
                   before_widening(shift->operands[0]) == x &&
                   instr_splat_value(shift->operands[1], &value) && value.re == -INFINITY
               ? shift
               : NULL;
}

/* The maximum, if the hero is the f32 sum of exp(x - maximum of x). */
static const Instr *running_maximum(const Analysis *a, const Instr *hero)
{
    const Instr *power = hero->operands[0];
    if (computation_as_binary(instr_callee(hero, 0)) != OP_ADD || instr_type(hero) != TYPE_F32 ||
        power->op != OP_EXP || node_of(a, power) - a->nodes.at >= a->member_count)
        return NULL;
    const Instr *difference = power->operands[0];
    if (difference->op != OP_SUBTRACT || node_of(a, difference) - a->nodes.at >= a->member_count)
        return NULL;
    return maximum_behind(a, difference->operands[1], difference->operands[0]);
}

/* Gives each sum of exponentials the level of its maximum. */
static void find_running_sums(Analysis *a)
{
    KernelPlan *plan = a->plan;
    plan->reduce.maxima = NEW_ARRAY(a->arena, const Instr *, plan->heroes.len);
    int h = 0;
    for (PlanNode *node = a->nodes.at; node < a->nodes.at + a->member_count; node++) {
        const Instr *maximum = node->hero ? plan->reduce.maxima[h++] = running_maximum(a, node->instr) : NULL;
        node->level = 0;
        for (int k = 0; k < node->instr->arity; k++)
            node->level = (int)max64(node->level, node_of(a, node->instr->operands[k])->level);
        node->level += node->hero && !(maximum && node_of(a, maximum)->level == node->level);
        if (maximum && node_of(a, maximum)->level != node->level)
            plan->reduce.maxima[h - 1] = NULL;
    }
}

static unsigned pass_bit(int level)
{
    return 1U << min64(level, 31);
}

/* Notes the passes in which each node is computed or read. */
static void find_passes(Analysis *a, InstrVec outputs)
{
    FOR_EACH (output, outputs)
        if (shape_leaf((*output)->shape, 0)->count != a->plan->reduce.rows)
            node_of(a, *output)->passes |= pass_bit(a->plan->reduce.store_level);
    for (int i = a->member_count - 1; i >= 0; i--) {
        const PlanNode *node = &a->nodes.at[i];
        for (int k = 0; k < node->instr->arity; k++)
            node_of(a, node->instr->operands[k])->passes |= node->hero ? pass_bit(node->level) : node->passes;
    }
}

void plan_start_reduction(Analysis *a, InstrVec outputs)
{
    KernelPlan *plan = a->plan;
    const Instr *first = plan->heroes.at[0];
    Ints dims = plan->reduce.dims = instr_dims(first->operands[0]);
    plan->reduce.kept = ints_others(a->arena, dims.len, attr_ints(first, A_DIMENSIONS));
    plan->reduce.reduced = ints_others(a->arena, dims.len, plan->reduce.kept);
    plan->count = first->operands[0]->shape->count;
    plan->reduce.rows = shape_leaf(first->shape, 0)->count;
    plan->reduce.columns = plan->count / plan->reduce.rows;
    bool rows = plan->kind == KERNEL_ROW, several_passes = collect_levels(a, outputs) > 1;
    if (rows)
        lay_out_rows(a, plan_widest_element(a, outputs), several_passes && is_long_row(a));
    else
        lay_out_columns(a, plan_widest_element(a, outputs));
    if (rows && several_passes && plan_loops_over_row(plan)) {
        find_running_sums(a);
        collect_levels(a, outputs);
        find_passes(a, outputs);
    }

    const Index *column =
        index_variable(&a->pool, plan->reduce.columns, TAG_COLUMN | (rows ? TAG_FAST : 0), NULL);
    a->home = index_variable(&a->pool, plan->reduce.rows, rows ? 0 : TAG_FAST, NULL);
    a->full = operand_index(a, first, a->home, column);
    FOR_EACH (hero, plan->heroes)
        a->failed |= *hero != first && ((*hero)->operands[0]->shape->count != plan->count ||
                                        shape_leaf((*hero)->shape, 0)->count != plan->reduce.rows ||
                                        operand_index(a, *hero, a->home, column) != a->full);
}

void plan_stage_row(Analysis *a)
{
    enum { RESERVED = 2048 }; /* bytes that the system and the totals of the waves take */
    KernelPlan *plan = a->plan;
    int64_t turn_bytes = 0;
    for (PlanNode *input = a->nodes.at + a->member_count; input < a->nodes.at + a->nodes.len; input++) {
        input->staged = input->access_count == 1 && input->accesses->index == a->full &&
                        __builtin_popcount(input->passes) > 1;
        if (!input->staged)
            continue;
        PUSH(a->arena, plan->reduce.staged, {input->instr, input->passes});
        turn_bytes += (int64_t)plan->reduce.block * plan->lanes * type_size(instr_type(input->instr));
    }
    if (!turn_bytes)
        return;
    int64_t room = min64(a->hardware->shared_bytes / 2, a->hardware->block_shared_bytes) - RESERVED,
            turns = max64(room, 0) / turn_bytes;
    plan->reduce.staged_turns = (int)min64(turns, plan->reduce.turns);
}

double plan_passes(const Analysis *a, const PlanNode *node)
{
    const double cached = 0.6; /* what reading a row again costs, since the cache may still have it */
    const KernelPlan *plan = a->plan;
    if (!node->passes)
        return 1;
    double again = __builtin_popcount(node->passes) - 1;
    if (node - a->nodes.at < a->member_count)
        return 1 + again;
    return 1 + again * cached *
                   (node->staged ? 1 - (double)plan->reduce.staged_turns / (double)plan->reduce.turns : 1);
}
