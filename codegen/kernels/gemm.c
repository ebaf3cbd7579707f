/* The gemm kernel, for any configuration.
 *
 * A block multiplies a tile step by step along the depth, stages the sums in shared memory, and runs the
 * epilogue from there. A specialized block stays for many tiles, and its waves have roles:
 *
 *     consumers   multiply, and stage the sums
 *     producer    loads the operands, and goes on to the next tile as stages come free
 *     helpers     run the epilogue while the consumers are at the next tile; on the last, the consumers join
 * them */
#include "codegen/kernels/gemm_epilogue.h"
#include "codegen/tile/pipeline.h"

enum { STAGED, FINISHED, CONSUMERS_BARRIER = 1 };

typedef struct {
    Emitter *e;
    GemmProblem problem;
    const GemmConfig *config;
    Pipeline pipeline;
    Staging staging;
    LLVMValueRef barriers; /* between the consumers and the helpers */
    const Index *block, *lane;
    const Index *split; /* the block's number among those that share its tile */
    LLVMValueRef wave;
    int consumer_waves;
    LLVMValueRef *buffers, maps; /* of all copies */
    Corner corner;               /* of the current tile */
    RaggedVisit visit;
} Gemm;

/* Tiles are taken down a band of rows and then along it, so that those that run at once share operands in the
 * cache. */
static Corner corner_of(const Gemm *g, const Index *number)
{
    enum { BAND_ROWS = 2048 };
    Emitter *e = g->e;
    IndexPool *pool = &e->pool;
    const GemmConfig *c = g->config;
    int64_t rows = gemm_tiles_along(&g->problem, c, ROW), columns = gemm_tiles_along(&g->problem, c, COLUMN);
    int64_t band = min64(round_up(ceil_div(rows, ceil_div(rows * c->tile[ROW], BAND_ROWS)), 2), rows);
    const Index *in_batch = index_mod(pool, number, rows * columns),
                *in_band = index_mod(pool, in_batch, band * columns);
    const Index *top = index_affine(pool, band, index_div(pool, in_batch, band * columns), 0);
    const Index *at[] = {index_add(pool, top, 1, index_mod(pool, in_band, band)),
                         index_div(pool, in_band, band)};
    if (rows % band) {
        LLVMValueRef whole = index_within(e, top, 0, rows - band);
        const Index *in_last[] = {index_add(pool, top, 1, index_mod(pool, in_band, rows % band)),
                                  index_div(pool, in_band, rows % band)};
        for (int dim = ROW; dim <= COLUMN; dim++)
            at[dim] =
                index_of_value(e, ir_select(e, whole, index_i32(e, at[dim]), index_i32(e, in_last[dim])),
                               dim == ROW ? rows : columns);
    }
    Corner corner = {.batch =
                         index_mod(pool, index_div(pool, number, rows * columns), g->problem.shape.batch)};
    for (int dim = ROW; dim <= COLUMN; dim++)
        corner.at[dim] = index_affine(pool, gemm_tile_stride(c, dim),
                                      index_of_value(e, index_value(e, at[dim]), at[dim]->max + 1), 0);
    return corner;
}

/* The most that a block has in one tile. */
static int64_t step_count(const Gemm *g)
{
    return ceil_div(gemm_steps(&g->problem, g->config), g->config->splits);
}

/* The last of the blocks that share a tile may have fewer. */
static LLVMValueRef own_steps(const Gemm *g)
{
    IndexPool *pool = &g->e->pool;
    const Index *left = index_affine(pool, -step_count(g), g->split, gemm_steps(&g->problem, g->config));
    return index_i32(g->e, index_clamp(pool, left, 0, step_count(g)));
}

/* From here on, the emitter has the buffers and the tensor maps of the tile's copy of the work. */
static void enter_tile(Gemm *g, const Index *number)
{
    Emitter *e = g->e;
    g->corner = corner_of(g, number);
    g->visit = g->problem.ragged ? ragged_visit(e, &g->problem, g->config, &g->corner)
                                 : (RaggedVisit){.steps = own_steps(g)};
    if (g->problem.copies == 1)
        return;
    const Index *copy = index_div(&e->pool, number, gemm_tiles(&g->problem, g->config) / g->problem.copies);
    int count = kernel_buffers_of_copy(e->spec);
    e->number =
        ir_binary(e, LLVMAdd, g->maps,
                  ir_resize(e, index_value(e, index_affine(&e->pool, TENSOR_MAP_BYTES, copy, 0)), 64, false));
    e->buffers = arena_copy(e->arena, (const void *)g->buffers, (size_t)count * sizeof *g->buffers);
    for (int i = count; i < e->spec->buffer_count; i++)
        e->buffers[i % count] =
            ir_select(e, index_within(e, copy, i / count, i / count), g->buffers[i], e->buffers[i % count]);
}

static const Index *depth_of(const Gemm *g, const Index *step)
{
    Emitter *e = g->e;
    if (g->problem.ragged == RAGGED_DEPTH)
        step = index_of_value(e, ir_binary(e, LLVMAdd, index_value(e, step), g->visit.first_step),
                              step_count(g));
    return index_affine(&e->pool, g->config->tile[DEPTH], step, 0);
}

/* The number of the tap that reads so far into the window. */
static int64_t tap_at(const Gemm *g, int64_t place)
{
    return g->problem.line.reversed ? g->problem.line.size - 1 - place : place;
}

/* The input's tile is that of the tap which no padding along the line reaches, and starts as many rows early
 * as the first tap needs. Each later stream is the kernel's tile for the next place in the window. */
static Corner locate_taps(const Gemm *g, int stream, const Index *step)
{
    IndexPool *pool = &g->e->pool;
    const GemmProblem *p = &g->problem;
    int64_t in_tap = p->features / g->config->tile[DEPTH];
    const Index *tap = index_affine(pool, p->line.size, index_div(pool, step, in_tap),
                                    tap_at(g, stream ? stream - 1 : p->line.low));
    return (Corner){g->corner.batch,
                    {stream ? g->corner.at[COLUMN] : index_affine(pool, 1, g->corner.at[ROW], -p->line.low),
                     index_add(pool, depth_of(g, index_mod(pool, step, in_tap)), p->features, tap)}};
}

static Corner locate(const void *context, int stream, const Index *step)
{
    const Gemm *g = context;
    if (g->config->more_taps)
        return locate_taps(g, stream, step);
    IndexPool *pool = &g->e->pool;
    const Operand *operand = gemm_operand(&g->problem, g->config, stream);
    int64_t in_tap = gemm_tiles_along(&g->problem, g->config, DEPTH);
    step = index_add(pool, step, step_count(g), g->split);
    return (Corner){
        operand->in_taps ? index_div(pool, step, in_tap) : g->corner.batch,
        {g->corner.at[gemm_side(g->config, operand->side)], depth_of(g, index_mod(pool, step, in_tap))}};
}

/* The tiles of this block. */
typedef struct {
    bool started;
    Var number, parity;
    Block block;
    LLVMValueRef is_last;
} TileLoop;

static bool tile_next(Gemm *g, TileLoop *loop)
{
    Emitter *e = g->e;
    int64_t tiles = gemm_tiles(&g->problem, g->config);
    if (!loop->started) {
        loop->started = true;
        loop->number =
            var_new(e, (Val){.re = index_i32(e, index_div(&e->pool, g->block, g->config->splits))}, false);
        loop->parity = var_new(e, (Val){.re = ir_i32(e, 0)}, false);
        loop->block = while_begin(e);
        const Index *number = index_of_value(e, var_get(e, loop->number).re, tiles);
        loop->is_last = index_within(e, number, tiles - g->config->blocks, tiles);
        enter_tile(g, number);
        return true;
    }
    var_set(e, loop->number,
            (Val){.re = ir_with_int(e, LLVMAdd, var_get(e, loop->number).re, g->config->blocks)});
    var_set(e, loop->parity, (Val){.re = ir_with_int(e, LLVMXor, var_get(e, loop->parity).re, 1)});
    while_test(e, loop->block, LLVMBuildNot(e->builder, loop->is_last, ""));
    while_end(e, loop->block);
    return false;
}

static const Index *consumer_thread(const Gemm *g)
{
    return index_add(&g->e->pool, g->lane, g->e->wave_size, index_of_value(g->e, g->wave, g->consumer_waves));
}

/* The number of a consumer's group along a dimension. */
static const Index *group_along(const Gemm *g, const Index *thread, int dim)
{
    const int *groups = g->config->groups;
    const Index *group = index_div(&g->e->pool, thread, atom_threads(g->config->atom));
    return index_coordinate(&g->e->pool, group, INTS(groups[DEPTH], groups[COLUMN], groups[ROW]),
                            DEPTH - dim);
}

static void add_tile(Emitter *e, const Tile *sums, const Tile *part)
{
    emitter_set_lanes(e, 1);
    for (int row = 0; row < sums->counts[ROW]; row++)
        for (int column = 0; column < sums->counts[COLUMN]; column++)
            tile_set(e, sums, row, column,
                     emit_arithmetic(e, OP_ADD, sums->type, tile_get(e, sums, row, column),
                                     tile_get(e, part, row, column)));
}

static void consumers_meet(const Gemm *g)
{
    Emitter *e = g->e;
    if (g->config->specialized)
        e->target->async->group_barrier(e, ir_i32(e, CONSUMERS_BARRIER), gemm_consumers(g->config), false);
    else
        emitter_barrier(e);
}

static void clear_outside_group(const Gemm *g, const PipelineLoop *k, const Index *thread)
{
    Emitter *e = g->e;
    const Index *depth = depth_of(g, k->step);
    Block partial = if_begin(e, ragged_is_partial(e, &g->visit, depth, g->config->tile[DEPTH]));
    for (int i = 0; i < g->pipeline.count; i++) {
        SharedTile tile = pipeline_tile(&g->pipeline, k, i);
        ragged_clear(e, &g->visit, depth, &tile, thread, gemm_consumers(g->config));
    }
    if (g->pipeline.async_atom)
        e->target->async->publish(e);
    consumers_meet(g);
    if_end(e, partial);
}

static void multiply_taps(const Gemm *g, const PipelineLoop *k, Product product)
{
    for (int place = 0; place <= g->config->more_taps; place++) {
        product.b = pipeline_tile(&g->pipeline, k, 1 + place);
        product.a_shift =
            (RowShift){place, place - (int)g->problem.line.low, g->corner.at[ROW], g->problem.width};
        tile_multiply(g->e, &product, 1);
    }
}

static void multiply_tile(Gemm *g, const Index *thread, Tile *sums)
{
    Emitter *e = g->e;
    const GemmConfig *c = g->config;
    Pipeline *p = &g->pipeline;
    int joined = 1 + gemm_joins_products(&g->problem, c), count = g->problem.products.len / joined,
        extents[3];
    const Index *origin[3];
    for (int dim = ROW; dim <= DEPTH; dim++) {
        extents[dim] = c->tile[dim] / c->groups[dim];
        origin[dim] = index_affine(&e->pool, extents[dim], group_along(g, thread, dim), 0);
    }
    extents[COLUMN] *= joined;
    bool in_parts = c->atom->traits & ATOM_SHORT_SUMS, async = c->atom->traits & ATOM_ASYNC;
    Product products[MAX_PRODUCTS];
    Tile parts[MAX_PRODUCTS];
    for (int i = 0; i < count; i++) {
        sums[i] = tile_of_sums(e, c->atom, g->problem.type, extents, thread, origin[ROW], origin[COLUMN]);
        tile_order_rows(&sums[i], c->atom,
                        p->streams[g->problem.operand_of[i][gemm_side(c, ROW)]].tile.minor);
        parts[i] =
            in_parts ? tile_of_sums(e, c->atom, g->problem.type, extents, thread, origin[ROW], origin[COLUMN])
                     : sums[i];
        products[i] = (Product){c->atom, &parts[i], .first = async ? NULL : origin[DEPTH],
                                .depth = extents[DEPTH], .overwrites = in_parts};
        tile_clear(e, &sums[i]);
    }
    for (PipelineLoop k = pipeline_begin_until(p, step_count(g), g->visit.steps); pipeline_next(p, &k);) {
        if (g->problem.ragged == RAGGED_DEPTH)
            clear_outside_group(g, &k, thread);
        for (int i = 0; i < count; i++) {
            products[i].a = pipeline_tile(p, &k, g->problem.operand_of[i][gemm_side(c, ROW)]);
            products[i].b = pipeline_tile(p, &k, g->problem.operand_of[i][gemm_side(c, COLUMN)]);
            products[i].b.extents[ROW] *= joined;
            for (int side = 0; side < 2 && async; side++) { /* its groups have whole panels */
                SharedTile *tile = side ? &products[i].b : &products[i].a;
                tile->base = shared_address(e, tile, index_constant(&e->pool, 0), origin[DEPTH]);
            }
        }
        if (c->more_taps)
            multiply_taps(g, &k, *products);
        else
            tile_multiply(e, products, count);
        pipeline_load_ahead(p, &k);
        tile_await(e, products, count, p->lags);
        for (int i = 0; i < count && in_parts; i++)
            add_tile(e, &sums[i], &parts[i]);
    }
    if (p->lags)
        tile_await(e, products, count, 0);
    Block any = if_begin(e, ir_icmp(e, LLVMIntNE, g->visit.steps, ir_i32(e, 0)));
    pipeline_drain(p);
    if_end(e, any);
}

static void run_tile(Gemm *g)
{
    Emitter *e = g->e;
    const Index *thread = consumer_thread(g);
    Tile sums[MAX_PRODUCTS];
    multiply_tile(g, thread, sums);
    for (Loop chunk = loop_over(g->config->chunks, 1); loop_next(e, &chunk);) {
        consumers_meet(g);
        staging_store(e, &g->staging, sums, group_along(g, thread, DEPTH), chunk.index);
        if (g->config->splits > 1)
            e->target->async->cluster_exchange(e);
        else
            consumers_meet(g);
        LLVMValueRef before = index_i32(e, index_affine(&e->pool, g->consumer_waves, g->split, 0));
        staging_finish(e, &g->staging, g->corner, chunk.index, g->lane,
                       ir_binary(e, LLVMAdd, before, g->wave),
                       ir_i32(e, (int64_t)g->consumer_waves * g->config->splits));
    }
}

static LLVMValueRef barrier_of(const Gemm *g, int which)
{
    return emit_address(g->e, g->barriers, TYPE_U64, index_constant(&g->e->pool, which));
}

static void run_tile_overlapped(Gemm *g, const TileLoop *loop)
{
    Emitter *e = g->e;
    const AsyncOps *async = e->target->async;
    const Index *zero = index_constant(&e->pool, 0);
    LLVMValueRef parity = var_get(e, loop->parity).re,
                 helps = ir_icmp(e, LLVMIntSGT, g->wave, ir_i32(e, g->consumer_waves));

    Block multiplying = if_begin(e, LLVMBuildNot(e->builder, helps, ""));
    const Index *thread = consumer_thread(g);
    Tile sums[MAX_PRODUCTS];
    multiply_tile(g, thread, sums);
    async->await(e, barrier_of(g, FINISHED), ir_with_int(e, LLVMXor, parity, 1));
    staging_store(e, &g->staging, sums, group_along(g, thread, DEPTH), zero);
    barrier_arrive_by_wave(e, barrier_of(g, STAGED), g->lane);
    if_end(e, multiplying);

    Block finishing = if_begin(e, ir_binary(e, LLVMOr, helps, loop->is_last));
    async->await(e, barrier_of(g, STAGED), parity);
    LLVMValueRef wave = ir_binary(
        e, LLVMAdd, g->wave, ir_select(e, helps, ir_i32(e, -g->consumer_waves - 1), ir_i32(e, HELPER_WAVES)));
    staging_finish(
        e, &g->staging, g->corner, zero, g->lane, wave,
        ir_select(e, loop->is_last, ir_i32(e, HELPER_WAVES + g->consumer_waves), ir_i32(e, HELPER_WAVES)));
    Block more = if_begin(e, LLVMBuildNot(e->builder, loop->is_last, ""));
    barrier_arrive_by_wave(e, barrier_of(g, FINISHED), g->lane);
    if_end(e, more);
    if_end(e, finishing);
}

static void run_specialized(Gemm *g)
{
    Emitter *e = g->e;
    Pipeline *p = &g->pipeline;
    if (g->config->overlapped) {
        g->barriers = emitter_shared(e, (int64_t)2 * BARRIER_BYTES, BARRIER_BYTES);
        Block first = if_begin(e, index_within(e, p->thread, 0, 0));
        e->target->async->init_barrier(e, barrier_of(g, STAGED), g->consumer_waves);
        e->target->async->init_barrier(e, barrier_of(g, FINISHED), HELPER_WAVES);
        if_end(e, first);
    }
    pipeline_publish(p);
    emitter_await_inputs(e);

    LLVMValueRef produces = ir_icmp(e, LLVMIntEQ, g->wave, ir_i32(e, g->consumer_waves));
    Block producer = if_begin(e, produces);
    pipeline_take_role(p, true);
    for (TileLoop tile = {0}; tile_next(g, &tile);)
        for (PipelineLoop k = pipeline_begin_until(p, step_count(g), g->visit.steps); pipeline_next(p, &k);)
            continue;
    if (g->config->splits > 1)
        e->target->async->cluster_exchange(e);
    if_end(e, producer);

    Block others = if_begin(e, LLVMBuildNot(e->builder, produces, ""));
    pipeline_take_role(p, false);
    for (TileLoop tile = {0}; tile_next(g, &tile);) {
        if (g->config->overlapped)
            run_tile_overlapped(g, &tile);
        else
            run_tile(g);
    }
    if_end(e, others);
    if (e->kernel->cluster) /* the others use this block's barriers, or its sums, until they end */
        e->target->async->cluster_barrier(e);
}

static void start_pipeline(Gemm *g, const Index *thread)
{
    Emitter *e = g->e;
    const GemmConfig *c = g->config;
    const GemmProblem *problem = &g->problem;
    Pipeline *p = &g->pipeline;
    bool async = c->atom->traits & ATOM_ASYNC;
    *p = (Pipeline){e,
                    .count = problem->operand_count + c->more_taps,
                    .stages = c->stages,
                    .specialized = c->specialized,
                    .clustered = c->clustered,
                    .lags = c->specialized && !(c->atom->traits & ATOM_SHORT_SUMS),
                    .async_atom = async,
                    .loads_late = async,
                    .unrolls = e->machine->copies & COPY_BOUNDED && c->atom->instruction && !problem->ragged,
                    .consumers = gemm_consumers(c),
                    .thread = thread,
                    .rank = index_mod(&e->pool, g->block, 2),
                    .context = g,
                    .locate = locate};
    for (int i = 0; i < p->count; i++) {
        const Operand *operand = gemm_operand(problem, c, (int)min64(i, problem->operand_count - 1));
        int dim = gemm_side(c, operand->side);
        p->streams[i] = loader_new(e->machine, operand, c->atom, gemm_operand_type(problem, c, operand->side),
                                   c->tile[dim], c->tile[DEPTH], c->specialized);
        Access reads[MAX_STREAMS];
        int shifts = i ? 0 : c->more_taps;
        for (int shift = 0; shift <= shifts; shift++) {
            reads[shift] = product_access(e->machine, c->atom, dim, &p->streams[i].tile,
                                          c->tile[DEPTH] / c->groups[DEPTH], NULL, NULL);
            reads[shift].first_row = shift;
        }
        loader_suit(e->machine, &p->streams[i], p->consumers, reads, 1 + shifts);
        p->streams[i].tile.has_zeros = shifts;
        p->streams[i].multicast = c->clustered && dim == COLUMN;
        p->lags &= atom_reads_shared(
            c->atom, operand->storage.minor); /* registers cannot be loaded while they are read */
    }
    int bytes = staging_bytes(problem, c);
    bool reuses = gemm_reuses_stages(problem, c);
    LLVMValueRef own = reuses ? NULL : emitter_shared(e, bytes, TILE_ALIGNMENT);
    pipeline_start(p, reuses ? bytes : 0);
    pipeline_feeds_main_loop(p);
    for (int stage = 0; stage < c->stages && c->more_taps; stage++) {
        SharedTile input = pipeline_tile(p, &(PipelineLoop){.stage = ir_i32(e, stage)}, 0);
        shared_write_zeros(e, &input, thread);
    }
    g->staging = (Staging){problem, c, reuses ? p->memory : own, &g->visit};
}

void emit_gemm_kernel(Emitter *e)
{
    const GemmConfig *c = e->spec->gemm;
    Gemm g = {e,
              gemm_problem(e->arena, e->spec),
              c,
              .consumer_waves = gemm_consumers(c) / e->wave_size,
              .buffers = e->buffers,
              .maps = e->number};
    const Index *thread;
    emitter_launch(e, c->blocks, gemm_threads(c), &g.block, &thread);
    e->kernel->cluster = c->clustered ? 2 : c->splits > 1 ? c->splits : 0;
    g.split = index_mod(&e->pool, g.block, c->splits);
    e->blocks_together = c->together;
    g.lane = index_mod(&e->pool, thread, e->wave_size);
    g.wave = index_value(e, emitter_wave(e, thread));
    start_pipeline(&g, thread);
    if (c->specialized) {
        run_specialized(&g);
        return;
    }
    emitter_await_inputs(e);
    enter_tile(&g, emitter_block_by_die(e, g.block));
    run_tile(&g);
}
