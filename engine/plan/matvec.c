/* Planning matrix-vector kernels. Their heroes are dots of a large matrix and a few vectors, and statistics:
 * the reductions of those vectors that a norm takes first. */
#include <math.h>
#include <stdlib.h>

#include "base/checked.h"
#include "engine/plan/internal.h"
#include "engine/plan/product_index.h"
#include "hlo/dims.h"

enum { TAG_BATCH = 4, TAG_VECTOR = 8, TAG_OUTPUT = 16, TAG_DEPTH = 32 };
enum { MAX_PARTS = 4, WAVE = 32 };

static MatvecShape shape_of(Arena *arena, const Instr *dot)
{
    GemmShape shape = dims_gemm_shape(arena, dot);
    return (MatvecShape){shape.batch, min64(shape.m, shape.n), max64(shape.m, shape.n), shape.k,
                         shape.n > shape.m};
}

static bool is_member(const Analysis *a, const PlanNode *node)
{
    return node - a->nodes.at < a->member_count;
}

/* Gives each node the set of the products that it is computed from element by element. */
static void follow_products(Analysis *a, InstrVec *products)
{
    for (PlanNode *node = a->nodes.at; is_member(a, node); node++) {
        const Instr *instr = node->instr;
        for (int i = 0; i < instr->arity; i++)
            node->products |= node_of(a, instr->operands[i])->products;
        a->failed |= node->products && !op_has(instr->op, ELEMENTWISE) && instr->op != OP_RESHAPE;
        if (!node->hero || instr->op != OP_DOT || (a->failed |= products->len == MAX_PARTS * MAX_TEAMS))
            continue;
        node->products = 1U << products->len;
        PUSH(a->arena, *products, node->instr);
    }
}

/* The products that must meet the first of `set` in some output. */
static unsigned connected_products(const Analysis *a, InstrVec outputs, unsigned set)
{
    for (unsigned before = 0; before != set;) {
        before = set;
        FOR_EACH (output, outputs)
            set |= node_of(a, *output)->products & set ? node_of(a, *output)->products : 0;
    }
    return set;
}

static void add_part(Analysis *a, InstrVec outputs, InstrVec products, unsigned set)
{
    MatvecPart part = {.shape = shape_of(a->arena, products.at[__builtin_ctz(set)])};
    for (int p = 0; p < products.len; p++) {
        if (!(set >> p & 1))
            continue;
        MatvecShape shape = shape_of(a->arena, products.at[p]);
        a->failed |= memcmp(&shape, &part.shape, sizeof shape) != 0;
        PUSH(a->arena, part.products, products.at[p]);
    }
    a->failed |= part.products.len > MAX_TEAMS;
    const Index *home =
        index_variable(&a->pool, part.products.at[0]->shape->count, TAG_OUTPUT | TAG_FAST, NULL);
    for (PlanNode *node = a->nodes.at; is_member(a, node); node++) {
        if (!(node->products & set))
            continue;
        for (int i = 0; !node->hero && i < node->instr->arity; i++)
            if (!node_of(a, node->instr->operands[i])->products)
                PUSH(a->arena, part.terms, node->instr->operands[i]);
    }
    FOR_EACH (output, outputs) {
        if (!(node_of(a, *output)->products & set))
            continue;
        PUSH(a->arena, part.outputs, *output);
        plan_request(a, *output, home, (double)(*output)->shape->count);
    }
    PUSH(a->arena, a->plan->matvec.parts, part);
}

static bool is_statistic(const Instr *reduce)
{
    enum { MAX_TERMS = 1 << 17 };
    Scalar identity;
    return reduce->arity == 2 && reduce->shape->count <= MAX_MATVEC_VECTORS &&
           reduce->operands[0]->shape->count <= MAX_TERMS && type_is(instr_type(reduce), KIND_FLOAT) &&
           reducer_identity(instr_callee(reduce, 0), &identity);
}

void plan_start_matvec(Analysis *a, InstrVec outputs)
{
    KernelPlan *plan = a->plan;
    InstrVec products = {0};
    follow_products(a, &products);
    FOR_EACH (hero, plan->heroes)
        a->failed |= (*hero)->op != OP_DOT && !is_statistic(*hero);
    FOR_EACH (output, outputs)
        a->failed |= !node_of(a, *output)->products;
    for (unsigned left = (1U << products.len) - 1; left && !a->failed;) {
        unsigned set = connected_products(a, outputs, left & -left);
        add_part(a, outputs, products, set);
        left &= ~set;
    }
    a->failed |= plan->matvec.parts.len > MAX_PARTS;
    plan->count = shape_leaf(outputs.at[0]->shape, 0)->count;
    plan->lanes = plan->window.run = 1;
    a->threads = a->hardware->threads_to_saturate;
}

/* Roughly how many threads compute each element of a vector. */
static double vector_readers(MatvecShape shape)
{
    return (double)shape.outputs / MAX_LANES;
}

static void follow_statistic(Analysis *a, const PlanNode *node)
{
    const Instr *reduce = node->instr;
    for (const Access *access = node->accesses; access; access = access->next)
        a->failed |= (access->index->tags & ~(unsigned)TAG_VECTOR) != 0;
    Ints dims = instr_dims(reduce->operands[0]),
         kept = ints_others(a->arena, dims.len, attr_ints(reduce, A_DIMENSIONS));
    int64_t terms = reduce->operands[0]->shape->count, rows = reduce->shape->count;
    const Index *row = index_variable(&a->pool, rows, TAG_VECTOR, NULL),
                *column = index_variable(&a->pool, terms / rows, TAG_DEPTH, NULL);
    plan_request(a, reduce->operands[0],
                 index_add(&a->pool, index_spread(&a->pool, row, dims, kept), 1,
                           index_spread(&a->pool, column, dims, ints_others(a->arena, dims.len, kept))),
                 (double)terms * a->hardware->processors);
    plan_request(a, reduce->operands[1], index_constant(&a->pool, 0), 1);
}

void plan_follow_matvec(Analysis *a, const PlanNode *node)
{
    const Instr *dot = node->instr;
    if (dot->op != OP_DOT) {
        follow_statistic(a, node);
        return;
    }
    MatvecShape shape = shape_of(a->arena, dot);
    const Index *batch = index_variable(&a->pool, shape.batch, TAG_BATCH, NULL),
                *k = index_variable(&a->pool, shape.depth, TAG_DEPTH, NULL);
    int side = (int)shape.matrix_side;
    double elements = (double)dot->operands[side]->shape->count;
    plan_request(a, dot->operands[side],
                 product_operand_index(&a->pool, dot, side, batch,
                                       index_variable(&a->pool, shape.outputs, TAG_OUTPUT, NULL), k, NULL),
                 elements);
    plan_request(a, dot->operands[!side],
                 product_operand_index(&a->pool, dot, !side, batch,
                                       index_variable(&a->pool, shape.vectors, TAG_VECTOR, NULL), k, NULL),
                 (double)dot->operands[!side]->shape->count * vector_readers(shape));
    a->operations += elements * (double)(shape.vectors + 1);
}

/* Sets how the part's first matrix lies in the largest input that it is made of. Returns the size of that
 * input's elements. */
static int find_storage(Analysis *a, MatvecPart *part)
{
    const Instr *dot = part->products.at[0], *matrix = dot->operands[part->shape.matrix_side],
                *source = matrix;
    while (is_member(a, node_of(a, source)) && source->arity &&
           (op_has(source->op, ELEMENTWISE) || instr_is_view(source) || source->op == OP_DYNAMIC_SLICE)) {
        bool second =
            source->arity > 1 && source->operands[0]->op == OP_BROADCAST && op_has(source->op, ELEMENTWISE);
        source = source->operands[second];
    }
    const PlanNode *node = node_of(a, source);
    bool is_stored = !is_member(a, node) && source->shape->count >= matrix->shape->count;
    const Access *access = (is_stored ? node : node_of(a, matrix))->accesses;
    part->depth_major = llabs(index_sample(access->index, TAG_DEPTH) - index_sample(access->index, 0)) == 1;
    return type_size(instr_type(is_stored ? source : matrix));
}

static int64_t strips_of(const MatvecPart *part, int across)
{
    return part->shape.batch * ceil_div(part->shape.outputs, (int64_t)across * part->tile_outputs);
}

/* A multiprocessor gets only so many requests answered, whatever their size, so a strip is at least half a
 * cache line wide. It is wider while that leaves one for most multiprocessors. */
static void lay_out_part(Analysis *a, MatvecPart *part, double share)
{
    enum { NARROWEST_BYTES = 64, WIDEST_BYTES = 256, MAX_SHARED_SUMS = 8192 };
    const double enough = 0.9;
    MatvecShape shape = part->shape;
    int size = find_storage(a, part), block = a->plan->matvec.block,
        team = block / (int)power_of_two_above(part->products.len);
    part->tile_depth = part->depth_major ? plan_lanes(shape.depth, size) : (int)gcd64(shape.depth, MAX_LANES);
    part->tile_outputs =
        part->depth_major ? (int)gcd64(shape.outputs, MAX_LANES) : plan_lanes(shape.outputs, size);
    int line = part->tile_outputs * size,
        most = part->depth_major ? team / WAVE : (int)clamp64(WIDEST_BYTES / line, 1, WAVE);
    part->across = part->depth_major
                       ? (int)clamp64(team / power_of_two_above(shape.depth / part->tile_depth), 1, most)
                       : (int)clamp64(NARROWEST_BYTES / line, 1, most);
    while (2 * part->across <= most &&
           (double)strips_of(part, 2 * part->across) >= enough * share * a->hardware->processors &&
           (int64_t)block / WAVE * 2 * part->across * part->tile_outputs * shape.vectors <= MAX_SHARED_SUMS)
        part->across *= 2;
    part->along = team / part->across;
    part->strips = strips_of(part, part->across);
}

/* Doubles the blocks of a strip while there are too few in all, and each would still have work for all its
 * threads. */
static int choose_splits(const Analysis *a)
{
    int64_t strips = 0, most = a->hardware->cluster_blocks, splits = 1;
    FOR_EACH (part, a->plan->matvec.parts) {
        strips += part->strips;
        if (part->shape.vectors >
            2) /* a block then fills a multiprocessor, and larger clusters leave some idle */
            most = min64(most, 2);
        most = min64(most, part->shape.depth / part->tile_depth / part->along);
    }
    while (2 * splits <= most && 2 * splits * strips <= a->hardware->processors)
        splits *= 2;
    return (int)splits;
}

static double part_elements(const MatvecPart *part)
{
    return (double)part->products.len *
           (double)part->products.at[0]->operands[part->shape.matrix_side]->shape->count;
}

void plan_finish_matvec(Analysis *a)
{
    enum { BLOCK = 512, CACHE_SPEEDUP = 2, LINE_BYTES = 128 };
    KernelPlan *plan = a->plan;
    plan->matvec.block = BLOCK;
    double elements = 0;
    FOR_EACH (part, plan->matvec.parts)
        elements += part_elements(part);
    FOR_EACH (part, plan->matvec.parts)
        lay_out_part(a, part, part_elements(part) / elements);
    plan->matvec.splits = choose_splits(a);
    /* Every multiprocessor reads what the vectors are made of, in whole lines. */
    for (const PlanNode *input = a->nodes.at + a->member_count; input < a->nodes.at + a->nodes.len; input++) {
        double reads = 0, count = (double)input->instr->shape->count;
        int64_t size = type_size(instr_type(input->instr)), step = 1;
        for (const Access *access = input->accesses; access; access = access->next) {
            reads = fmax(reads, access->times);
            if (!(access->index->tags & TAG_OUTPUT))
                step = max64(step,
                             llabs(index_sample(access->index, TAG_DEPTH) - index_sample(access->index, 0)));
        }
        a->bytes += fmax(fmin(reads, count * a->hardware->processors / (double)step) - count, 0) *
                    (double)min64(step * size, LINE_BYTES) / CACHE_SPEEDUP;
    }
}
