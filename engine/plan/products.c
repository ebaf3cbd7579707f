/* Planning the kernels that are built around matrix products. */
#include "engine/plan/internal.h"

#include <math.h>

#include "base/checked.h"
#include "engine/plan/product_index.h"

static bool keeps_elements_apart(const Instr *instr)
{
    return op_has(instr->op, ELEMENTWISE) || instr->op == OP_RESHAPE || instr->op == OP_TRANSPOSE;
}

static bool moves_along(const Instr *instr, int d)
{
    switch (instr->op) {
    case OP_REVERSE: return ints_contain(attr_ints(instr, A_DIMENSIONS), d);
    case OP_PAD:
        return attr_ints(instr, A_LOW).at[d] || attr_ints(instr, A_HIGH).at[d] ||
               attr_ints(instr, A_INTERIOR).at[d];
    default: return instr_dims(instr).at[d] != instr_dims(instr->operands[0]).at[d];
    }
}

/* The number of equal parts of its operands and result, such that it moves no element from one to another. 0
 * if it is not known to have any. */
static int64_t separate_parts(const Instr *instr)
{
    if (instr->op != OP_SLICE && instr->op != OP_CONCATENATE && instr->op != OP_REVERSE &&
        instr->op != OP_PAD)
        return 0;
    int64_t parts = 1;
    for (int d = 0; d < instr_dims(instr).len && !moves_along(instr, d) &&
                    (instr->op != OP_CONCATENATE || d < attr_ints(instr, A_DIMENSIONS).at[0]);
         d++)
        parts *= instr_dims(instr).at[d];
    return parts;
}

/* Marks what is computed from the products, and by which route. Returns their span, or 0 if they have none.
 */
static int64_t find_routes(Analysis *a)
{
    int64_t parts = a->plan->count;
    bool local = true;
    for (PlanNode *node = a->nodes.at; node < a->nodes.at + a->member_count; node++) {
        const Instr *instr = node->instr;
        node->downstream = node->hero;
        node->route = (InstrVec){0};
        for (int i = 0; !node->hero && i < instr->arity; i++) {
            const PlanNode *operand = node_of(a, instr->operands[i]);
            InstrVec route = operand->route;
            if (!operand->downstream)
                continue;
            if (!keeps_elements_apart(instr)) {
                local &= !route.len && separate_parts(instr);
                parts = gcd64(parts, separate_parts(instr));
            }
            if (node->downstream)
                local &= route.len == node->route.len &&
                         (!route.len || route.at[route.len - 1] == node->route.at[route.len - 1]);
            else
                node->route = (InstrVec){route.at, route.len, route.len};
            node->downstream = true;
        }
        if (node->downstream && instr->op == OP_TRANSPOSE) {
            local &= instr->shape->count == a->plan->count;
            PUSH(a->arena, node->route, node->instr);
        }
    }
    return local ? a->plan->count / parts : 0;
}

static bool may_span(Analysis *a, const Instr *product, int64_t span)
{
    enum { MAX_SPAN = 128 };
    return span > 1 && MAX_SPAN % span == 0 && product->op == OP_DOT &&
           type_size(product_type(product)) == 4 && dims_gemm_shape(a->arena, product).n % span == 0;
}

const Index *plan_output_index(IndexPool *pool, const KernelPlan *plan, int output, const Index *index)
{
    for (int i = 0; plan->routes && i < plan->routes[output].len; i++)
        index = index_into_transpose(pool, plan->routes[output].at[i], index);
    return index;
}

bool plan_share_operand(const Instr *a, const Instr *b, int side)
{
    AttrId batch = side ? A_RHS_BATCH : A_LHS_BATCH,
           contracting = side ? A_RHS_CONTRACTING : A_LHS_CONTRACTING;
    return a->op == OP_DOT && b->op == OP_DOT && a->operands[side] == b->operands[side] &&
           ints_equal(attr_ints(a, batch), attr_ints(b, batch)) &&
           ints_equal(attr_ints(a, contracting), attr_ints(b, contracting));
}

bool plan_may_pair(InstrVec products, const Instr *dot)
{
    const Instr *first = products.at[0];
    return products.len < MAX_PRODUCTS &&
           (plan_share_operand(first, dot, 0) || plan_share_operand(first, dot, 1)) &&
           instr_same_operation(first, dot) && first->operands[0]->shape == dot->operands[0]->shape &&
           first->operands[1]->shape == dot->operands[1]->shape;
}

void plan_start_product(Analysis *a, InstrVec outputs)
{
    enum { READ_BY_A_THREAD = 4 };
    KernelPlan *plan = a->plan;
    const Instr *hero = plan->heroes.at[0];
    if ((a->failed |= hero->shape->count != plan->count))
        return;
    int64_t span = find_routes(a);
    plan->span = may_span(a, hero, span) ? (int)span : 0;
    plan->routes = NEW_ARRAY(a->arena, InstrVec, outputs.len);
    const Index *next = index_constant(&a->pool, plan->count > 1);
    for (int i = 0; i < outputs.len; i++) {
        plan->routes[i] = node_of(a, outputs.at[i])->route;
        FOR_EACH (transpose, plan->routes[i])
            if ((a->failed |= (*transpose)->shape->count != plan->count))
                return;
        /* The kernel turns its tiles to suit the first output, and the others must lie the same way. */
        a->failed |= !node_of(a, outputs.at[i])->downstream ||
                     (plan_output_index(&a->pool, plan, i, next) == next) !=
                         (plan_output_index(&a->pool, plan, 0, next) == next);
    }

    a->home = a->full = index_variable(&a->pool, plan->count, plan->routes->len ? 0 : TAG_FAST, NULL);
    for (int i = 0; i < hero->arity; i++)
        a->threads = fmax(a->threads, (double)hero->operands[i]->shape->count / READ_BY_A_THREAD);
}

/* A tile is read in whichever direction is contiguous. */
static void request_in_tiles(Analysis *a, const Instr *operand, double times)
{
    plan_request(a, operand, index_variable(&a->pool, operand->shape->count, 0, NULL), times);
}

void plan_follow_product(Analysis *a, const Instr *hero)
{
    enum { UNIT_SPEEDUP = 8, THIN = 32 }; /* over elementwise operations; a product that has narrow tiles */
    GemmShape shape = dims_gemm_shape(a->arena, hero);
    a->unit_operations += (double)hero->shape->count * (double)shape.k / UNIT_SPEEDUP;
    for (int side = 0; side < 2; side++) {
        int64_t own = side ? shape.n : shape.m, other = side ? shape.m : shape.n;
        const PlanNode *source = node_of(a, hero->operands[side]), *inputs = a->nodes.at + a->member_count;
        while (source < inputs && (instr_is_view(source->instr) || source->instr->op == OP_DYNAMIC_SLICE))
            source = node_of(a, source->instr->operands[0]);
        a->computes_operand |= source < inputs;
        request_in_tiles(a, hero->operands[side],
                         (double)shape.batch * (double)own * (double)shape.k *
                             (double)ceil_div(other, own <= THIN ? THIN : PRODUCT_TILE));
    }
}

/* Kernels multiply by the reciprocal there, which rounds to the same bf16. */
static bool divides_bf16_by_constant(const Instr *divide)
{
    Scalar divisor;
    return instr_type(divide) == TYPE_BF16 && instr_splat_value(divide->operands[1], &divisor) &&
           fabs(log2(fabs(divisor.re))) < 100;
}

bool plan_divides_exactly(const Computation *body)
{
    FOR_INSTRS (instr, body)
        if ((instr->op == OP_DIVIDE && !divides_bf16_by_constant(instr)) || instr->op == OP_SQRT)
            return true;
    return false;
}
