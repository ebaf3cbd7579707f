#include "codegen/kernels/gemm_epilogue.h"

static SharedTile staged_tile(const GemmProblem *p, const GemmConfig *c)
{
    return (SharedTile){gemm_narrows_early(p, c) ? p->narrow_type : p->type,
                        {c->tile[ROW], c->tile[COLUMN] / c->chunks},
                        .minor = gemm_side(c, p->output_side)};
}

int staging_bytes(const GemmProblem *p, const GemmConfig *c)
{
    SharedTile tile = staged_tile(p, c);
    return p->products.len * c->groups[DEPTH] * shared_bytes(&tile);
}

int staging_lanes(const GemmProblem *p, const GemmConfig *c)
{
    SharedTile tile = staged_tile(p, c);
    int piece = tile.extents[tile.minor] / c->groups[tile.minor];
    return plan_lanes(gcd64(gcd64(gemm_extent(p, c, tile.minor), piece), p->output_side ? p->span : 0),
                      (int)max64(type_size(tile.type), p->output_size));
}

static int staged_vectors(const GemmProblem *p, const GemmConfig *c)
{
    return c->tile[ROW] * c->tile[COLUMN] / c->chunks / staging_lanes(p, c);
}

int staging_run(const GemmProblem *p, const GemmConfig *c)
{
    SharedTile tile = staged_tile(p, c);
    int lanes = staging_lanes(p, c);
    return lanes * (int)gcd64(tile.extents[tile.minor] / lanes, c->atom->wave_size);
}

int staging_turns(const GemmProblem *p, const GemmConfig *c)
{
    enum { MAX_TURNS = 8, CODE_SIZE = 200, BASE_SIZE = 6 };
    int turns = c->overlapped ? MAX_TURNS : MAX_TURNS / 2, vectors = staged_vectors(p, c);
    while (turns > 1 &&
           (turns * gemm_consumers(c) * c->splits > vectors ||
            turns * (p->instructions + BASE_SIZE) > CODE_SIZE || vectors % (turns * c->atom->wave_size)))
        turns /= 2;
    return turns;
}

static SharedTile tile_at(Emitter *e, const Staging *s, int product, const Index *layer)
{
    SharedTile tile = staged_tile(s->problem, s->config);
    const Index *number = index_affine(&e->pool, s->problem->products.len, layer, product);
    tile.base = emit_address(e, s->memory, TYPE_U8, index_affine(&e->pool, shared_bytes(&tile), number, 0));
    return tile;
}

static Val narrow(Emitter *e, const GemmProblem *p, int product, Val sum)
{
    const Instr *last = p->products.at[product];
    Val value = emit_convert(e, instr_type(last), p->type, sum);
    FOR_EACH (step, p->narrowing[product]) {
        Val operands[2];
        for (int i = 0; i < (*step)->arity; i++)
            operands[i] = (*step)->operands[i] == last ? value : emit_scalar(e, (*step)->operands[i]);
        value = emit_elementwise(e, last = *step, operands);
    }
    return emit_convert(e, p->narrow_type, instr_type(last), value);
}

/* A chunk has the same part of each group's columns. */
static void store_chunk(Emitter *e, const Staging *s, const Tile *sums, int product, const Index *layer,
                        int chunk)
{
    const GemmConfig *c = s->config;
    SharedTile tile = tile_at(e, s, product, layer);
    bool joined = gemm_joins_products(s->problem, c);
    sums += joined ? 0 : product;
    Tile placed = *sums;
    placed.origin[COLUMN] = index_div(&e->pool, sums->origin[COLUMN], c->chunks);
    int count = sums->counts[COLUMN] / (1 + joined) / c->chunks,
        first = (joined * product * c->chunks + chunk) * count;
    emitter_set_lanes(e, tile.minor == COLUMN ? plan_lanes(tile_run(sums), type_size(tile.type)) : 1);
    for (int column = 0; column < count; column += e->lanes) {
        for (int row = 0; row < sums->counts[ROW]; row++) {
            Val value = tile_get(e, sums, row, first + column);
            const Index *index = shared_index(e, &tile, tile_coordinate(e, &placed, ROW, row),
                                              tile_coordinate(e, &placed, COLUMN, column));
            emit_store(e, tile.base, tile.type, index_add(&e->pool, index, 1, e->lane),
                       gemm_narrows_early(s->problem, c) ? narrow(e, s->problem, product, value) : value);
        }
    }
}

void staging_store(Emitter *e, const Staging *s, const Tile *sums, const Index *layer, const Index *chunk)
{
    for (int i = 0; i < s->config->chunks; i++) {
        Block this_chunk = if_begin(e, index_within(e, chunk, i, i));
        for (int product = 0; product < s->problem->products.len; product++)
            store_chunk(e, s, sums, product, layer, i);
        if_end(e, this_chunk);
    }
}

/* A vector that the epilogue is at. */
typedef struct {
    Emitter *e;
    const Staging *staging;
    const Index *at[2]; /* in the staged tile */
} Place;

static const Instr *staged_instr(const Staging *s, int product)
{
    InstrVec steps = s->problem->narrowing[product];
    return gemm_narrows_early(s->problem, s->config) && steps.len ? steps.at[steps.len - 1]
                                                                  : s->problem->products.at[product];
}

static const Val *load_product(Emitter *e, const Staging *s, int product, const Index *index)
{
    ElemType type = staged_tile(s->problem, s->config).type;
    Val sum = {0};
    int layers = s->config->groups[DEPTH], splits = s->config->splits;
    for (int i = 0; i < splits * layers; i++) {
        LLVMValueRef base = tile_at(e, s, product, index_constant(&e->pool, i % layers)).base;
        Val part = emit_load(e, splits > 1 ? e->target->async->cluster_address(e, base, i / layers) : base,
                             type, index);
        sum = i ? emit_arithmetic(e, OP_ADD, type, sum, part) : part;
    }
    sum = emit_convert(e, instr_type(staged_instr(s, product)), type, sum);
    return arena_copy(e->arena, &sum, sizeof sum);
}

/* The plan has seen to it that a sum is only wanted within the span of the place. */
static const Val *supply_from_span(const void *context, const Instr *instr, const Index *index)
{
    const Place *place = context;
    Emitter *e = place->e;
    IndexPool *pool = &e->pool;
    const Staging *s = place->staging;
    int product = 0, span = s->problem->span, along = gemm_side(s->config, 1);
    while (product < s->problem->products.len && staged_instr(s, product) != instr)
        product++;
    if (product == s->problem->products.len)
        return NULL;
    SharedTile tile = staged_tile(s->problem, s->config);
    const Index *at[2];
    at[along] = index_add(pool, index_mod(pool, index, span), span, index_div(pool, place->at[along], span));
    at[!along] = index_add(pool, place->at[!along], tile.minor != along, e->lane);
    return load_product(e, s, product, shared_index(e, &tile, at[ROW], at[COLUMN]));
}

/* Where a vector starts in the staged tile. They are numbered down strips that are as wide as a wave, or
 * divide one, so a thread seldom changes its place in a line. */
static void place_vector(Emitter *e, const Staging *s, const Index *number, const Index **at)
{
    IndexPool *pool = &e->pool;
    SharedTile tile = staged_tile(s->problem, s->config);
    int width = staging_run(s->problem, s->config) / e->lanes, lines = tile.extents[!tile.minor];
    number = index_clamp(pool, number, 0, staged_vectors(s->problem, s->config) - 1);
    at[tile.minor] = index_affine(pool, e->lanes,
                                  index_add(pool, index_mod(pool, number, width), width,
                                            index_div(pool, number, (int64_t)width * lines)),
                                  0);
    at[!tile.minor] = index_mod(pool, index_div(pool, number, width), lines);
}

/* A vector past the edge repeats the last one inside, store and all, since a branch would keep the loads of
 * several from being in flight together. Only a later chunk can have none inside. */
static Pending compute_vector(Emitter *e, const Staging *s, Corner corner, const Index *chunk,
                              const Index *number)
{
    IndexPool *pool = &e->pool;
    const GemmProblem *p = s->problem;
    const GemmConfig *c = s->config;
    SharedTile tile = staged_tile(p, c);
    int piece = tile.extents[COLUMN] / c->groups[COLUMN];
    const Index *at[2] = {0}, *sides[2] = {0};
    place_vector(e, s, number, at);
    const Index *in_tile[] = {at[ROW], index_add(pool, index_add(pool, at[COLUMN], piece, chunk),
                                                 (int64_t)piece * (c->chunks - 1),
                                                 index_div(pool, at[COLUMN], piece))};
    LLVMValueRef valid = ir_bool(e, true);
    for (int dim = ROW; dim <= COLUMN; dim++) {
        int64_t unit = dim == tile.minor ? e->lanes : 1, last = gemm_extent(p, c, dim) / unit - 1;
        const Index *position = index_div(pool, index_add(pool, corner.at[dim], 1, in_tile[dim]), unit),
                    *inside = index_clamp(pool, position, 0, last);
        if (dim == COLUMN && c->chunks > 1) {
            valid = index_within(e, position, 0, last);
        } else if (inside != position) {
            const Index *moved = index_add(pool, inside, -1, index_div(pool, corner.at[dim], unit));
            at[dim] =
                index_affine(pool, unit, index_of_value(e, index_i32(e, moved), c->tile[dim] / unit), 0);
        }
        sides[gemm_side(c, dim)] = dim == tile.minor ? index_with_lanes(e, inside) : inside;
    }
    if (c->more_taps)
        valid = ir_and(e, valid, index_within(e, in_tile[ROW], 0, gemm_tile_stride(c, ROW) - 1));
    const Index *staged = index_add(pool, shared_index(e, &tile, at[ROW], at[COLUMN]), 1, e->lane);
    for (int product = 0; product < p->products.len && !p->span; product++)
        emit_provide(e, staged_instr(s, product), load_product(e, s, product, staged));
    Place place = {e, s, {at[ROW], at[COLUMN]}};
    e->supply = p->span ? supply_from_span : NULL;
    e->supplier = &place;
    if (p->ragged == RAGGED_ROWS) {
        valid = ir_and(e, valid, LLVMBuildNot(e->builder, ragged_is_partial(e, s->visit, sides[0], 1), ""));
        corner.batch = index_constant(pool, 0);
    }
    const Instr *first = p->products.at[0];
    Pending pending = outputs_compute(
        e, first->shape->count, product_result_index(pool, first, corner.batch, sides[0], sides[1]), valid);
    e->supply = NULL;
    e->supplier = NULL;
    return pending;
}

/* A wave takes a few vectors for each lane at a time, and computes all before it stores any. */
void staging_finish(Emitter *e, const Staging *s, Corner corner, const Index *chunk, const Index *lane,
                    LLVMValueRef wave, LLVMValueRef waves)
{
    int turns = staging_turns(s->problem, s->config), size = turns * e->wave_size;
    int64_t units = ceil_div(staged_vectors(s->problem, s->config), size);
    /* A cluster's second tile may lie past the edge, and so may the last visit of a ragged group. */
    LLVMValueRef exists = index_within(e, corner.at[ROW], 0, gemm_extent(s->problem, s->config, ROW) - 1);
    if (s->problem->ragged == RAGGED_ROWS)
        exists = ir_and(
            e, exists, index_within(e, corner.at[COLUMN], 0, gemm_extent(s->problem, s->config, COLUMN) - 1));
    Var cursor = var_new(e, (Val){.re = wave}, false);
    Block any = if_begin(e, ir_and(e, exists, ir_icmp(e, LLVMIntSLT, wave, ir_i32(e, units)))),
          loop = while_begin(e);
    LLVMValueRef unit = var_get(e, cursor).re;
    const Index *first = index_add(&e->pool, lane, size, index_of_value(e, unit, units));
    emitter_set_lanes(e, staging_lanes(s->problem, s->config));
    e->approximates = e->spec->approximates;
    Pending *pending = NEW_ARRAY(e->arena, Pending, turns);
    for (int turn = 0; turn < turns; turn++)
        pending[turn] = compute_vector(e, s, corner, chunk,
                                       index_affine(&e->pool, 1, first, (int64_t)turn * e->wave_size));
    for (int turn = 0; turn < turns; turn++)
        outputs_store(e, &pending[turn]);
    var_set(e, cursor, (Val){.re = ir_binary(e, LLVMAdd, unit, waves)});
    while_test(e, loop, ir_icmp(e, LLVMIntSLT, var_get(e, cursor).re, ir_i32(e, units)));
    while_end(e, loop);
    if_end(e, any);
}
