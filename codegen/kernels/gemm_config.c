/* The configurations of a gemm, and the cost model that ranks them. Times are in clocks of one
 * multiprocessor. */
#include "codegen/kernels/gemm_config.h"

#include <math.h>

#include "codegen/kernels/gemm_epilogue.h"

enum {
    MAX_THREADS = 512,
    MAX_RESIDENT_THREADS = 2048,
    MAX_THREAD_REGISTERS = 255,
    RESERVED_BYTES = 1024, /* of shared memory, for each block */
    BARRIERS_BYTES = 256,
    MIN_REGISTERS =
        1 << 15, /* of a multiprocessor, whatever its arch line says, so that some tile always fits */
    MAX_STAGES = 8,
    LINE_BYTES = 128,
    LATENCY = 1000,
    START = 2500,
};

typedef struct {
    Arena *arena;
    const Machine *machine;
    const KernelSpec *spec;
    GemmProblem problem;
    bool has_async_atom, mappable;
    GemmConfigs best; /* in order */
    int wanted;
} Search;

static bool is_async(const GemmConfig *c)
{
    return c->atom->traits & ATOM_ASYNC;
}

static Loader loader_of(const Search *s, const GemmConfig *c, int number)
{
    const Operand *operand = gemm_operand(&s->problem, c, number);
    Loader loader = loader_new(s->machine, operand, c->atom, gemm_operand_type(&s->problem, c, operand->side),
                               c->tile[gemm_side(c, operand->side)], c->tile[DEPTH], c->specialized);
    loader.tile.has_zeros = c->more_taps && !number;
    return loader;
}

/* What one step of one block takes. */
typedef struct {
    int stage_bytes;
    bool computes; /* some operand can be loaded only one step ahead, as when it passes through registers */
    double registers;                   /* of a thread */
    double cache, shared, instructions; /* bytes, bytes, and instructions of a wave */
    double lines;                       /* of boxes */
    bool waits;                         /* for its products, since they read registers */
} StepCost;

/* The rest of add_operand, for a loader that goes in patches. */
static void add_patches(const GemmConfig *c, const Loader *loader, StepCost *cost)
{
    enum { LOAD = 2, DIRECT_LOAD = 3, COMPUTED_LOAD = 12, WINDOW = 3, TRANSPOSED_BYTES = 8, ADDRESSES = 4 };
    const Operand *operand = &loader->operand;
    const SharedTile *tile = &loader->tile;
    int dim = gemm_side(c, operand->side), threads = gemm_consumers(c), size = type_size(tile->type);
    Patch patch = loader_patch(loader, threads);
    bool direct = loader->kind == LOADER_ASYNC, turns = tile->minor != operand->storage.minor,
         windows = operand->product->op == OP_CONVOLUTION && !operand->side;
    double patches = ceil((double)c->tile[dim] * c->tile[DEPTH] / patch.along / patch.across / threads),
           loads = patches * patch.across, words = loads * ceil(patch.along * size / 4.0);
    double read = (double)loader_bytes(loader) * c->groups[!dim] * (1 + tile->has_zeros * c->more_taps),
           lanes = (double)atom_threads(c->atom) / layout_extent(&c->atom->c, ROW),
           depth = (double)c->tile[DEPTH] / c->groups[DEPTH];
    double width = tile->minor == ROW ? TRANSPOSED_BYTES : fmin(CHUNK_BYTES, depth * size / lanes);
    double each = loads * ((direct            ? DIRECT_LOAD
                            : loader->bounded ? LOAD
                                              : COMPUTED_LOAD) +
                           windows * WINDOW) +
                  !direct * patches * (turns ? 2 * patch.along : 1) +
                  turns * words * (size == 1 ? 3 : size == 2) + ADDRESSES;
    cost->instructions += (each * threads + 1.5 * read / width) / c->atom->wave_size;
    cost->shared += read + loader_bytes(loader);
    double fragment = fmax(atom_depth(c->atom) * size / lanes, width) / 4 * layout_registers(&c->atom->a) *
                      lanes / atom_depth(c->atom),
           fragments = fragment * c->tile[dim] / c->groups[dim] / layout_extent(&c->atom->c, ROW);
    /* The next batch is read meanwhile. All taps share the registers for the kernel's fragments. */
    cost->registers +=
        (dim == ROW ? 2 * fragments : fmin(2 * fragments, 2 * BATCH_WORDS) / (1 + c->more_taps)) +
        !direct * words + windows * 2 * patches;
    if (tile->has_zeros) /* each read has an address of its own */
        cost->registers += read / width / threads;
    cost->computes = true;
}

static bool add_operand(const Search *s, const GemmConfig *c, int number, StepCost *cost)
{
    enum { OUTSIDE_LINES = 3 }; /* a line that a copy fills with zeros takes as long as so many more */
    enum { COPY_INSTRUCTIONS = 6, COMPUTE_INSTRUCTIONS = 14, WINDOW_INSTRUCTIONS = 8 };
    Loader loader = loader_of(s, c, number);
    const Operand *operand = &loader.operand;
    const Storage *storage = &operand->storage;
    int dim = gemm_side(c, operand->side), size = type_size(loader.tile.type), minor = loader.tile.minor;
    if (shared_panel_width(&loader.tile) < (is_async(c) ? MIN_PANEL_BYTES : CHUNK_BYTES) ||
        (is_async(c) && dim == COLUMN && !atom_reads_shared(c->atom, minor)) ||
        (c->clustered && dim == COLUMN && loader.tile.extents[!minor] % 16))
        return false;
    cost->stage_bytes += shared_bytes(&loader.tile);

    double rows = (double)min64(c->tile[dim], operand->extents[ROW]),
           depth = (double)min64(c->tile[DEPTH], operand->extents[COLUMN]);
    double run = (storage->minor == ROW ? rows : depth) * storage->size,
           whole = (double)operand->extents[storage->minor] * storage->size;
    double scattering = run < whole ? 1 + 0.25 * fmax(LINE_BYTES / run - 1, 0) : 1;
    cost->cache += rows * depth * storage->size * scattering / (c->clustered && dim == COLUMN ? 2 : 1);

    if (loader.in_patches) {
        add_patches(c, &loader, cost);
        return true;
    }
    if (loader.kind == LOADER_TENSOR)
        cost->lines += (double)loader_bytes(&loader) / shared_panel_width(&loader.tile) *
                       (c->clustered && dim == COLUMN ? 0.75 : 1) *
                       (1 + OUTSIDE_LINES * (1 - rows / c->tile[dim]));

    bool twice = s->problem.products.len > 1 &&
                 s->problem.operand_of[0][operand->side] == s->problem.operand_of[1][operand->side] &&
                 !gemm_joins_products(&s->problem, c);
    double bytes = loader_bytes(&loader) * (1 + twice), readers = c->groups[!dim];
    if (is_async(c))
        cost->shared += dim == COLUMN ? bytes * c->tile[ROW] / layout_extent(&c->atom->c, ROW)
                                      : bytes * (atom_reads_shared(c->atom, minor) || size == 4 ? 1 : 4);
    else
        cost->shared +=
            bytes * readers * (size != 2 && minor == ROW ? 2 : 1) * (c->atom->instruction ? 1 : 4);
    if (!atom_reads_shared(c->atom, minor)) {
        cost->waits = true;
        bool in_matrices =
            c->atom->instruction && (minor == COLUMN || (size == 2 && s->machine->copies & COPY_MATRICES));
        cost->instructions += bytes * readers / c->atom->wave_size / (in_matrices ? CHUNK_BYTES : size) *
                              (c->atom->traits & ATOM_TF32 && !loader.tile.is_tf32 ? 3 : 1.2);
        cost->registers += (double)c->tile[dim] / c->groups[dim] *
                           (is_async(c) ? c->tile[DEPTH] : atom_depth(c->atom)) * size / 4 /
                           atom_threads(c->atom);
    }
    if (loader.kind == LOADER_TENSOR)
        return true;
    double vector = loader.kind == LOADER_ASYNC
                        ? (double)storage->copy_bytes / size
                        : plan_lanes(operand->extents[minor], (int)max64(size, storage->size));
    double turns = ceil(rows * c->tile[DEPTH] / vector / gemm_consumers(c));
    bool windows = operand->product->op == OP_CONVOLUTION && !operand->side;
    cost->instructions += turns * gemm_consumers(c) / c->atom->wave_size *
                          ((loader.kind == LOADER_ASYNC ? COPY_INSTRUCTIONS : COMPUTE_INSTRUCTIONS) +
                           windows * WINDOW_INSTRUCTIONS);
    cost->registers +=
        turns * (loader.kind == LOADER_ASYNC ? 1 + windows : 1 + windows + ceil(vector * storage->size / 4));
    if (!(s->machine->copies & (COPY_TENSOR | COPY_BOUNDED))) /* ptxas keeps whole addresses there */
        cost->registers += turns * (1 + windows);
    cost->shared += rows * c->tile[DEPTH] * size;
    cost->computes |= loader.kind == LOADER_COMPUTED;
    return true;
}

/* Fills in the stages, the chunks and the blocks. False if the multiprocessor has no room for `together`
 * blocks. */
static bool fit(const Search *s, GemmConfig *c, const StepCost *cost)
{
    enum { OTHER_REGISTERS = 40, CHUNK_REGISTERS = 24, REGISTER_UNIT = 8 };
    const GemmProblem *p = &s->problem;
    const Hardware *h = &s->machine->hardware;
    int room =
        (int)min64(s->machine->shared_bytes, max64(h->shared_bytes, s->machine->shared_bytes) / c->together -
                                                 (s->machine->copies & COPY_ASYNC ? RESERVED_BYTES : 0)) -
        (c->specialized ? BARRIERS_BYTES : 0);
    int64_t tiles = gemm_tiles(p, c), steps = gemm_steps(p, c);
    c->blocks =
        c->splits > 1 ? tiles * c->splits
        : c->specialized
            ? min64(tiles, (int64_t)c->together * h->processors / (1 + c->clustered) * (1 + c->clustered))
            : tiles;
    int fewest = c->specialized ? 3 : 1,
        most = c->specialized ? MAX_STAGES : (int)min64(steps + (steps > 1), cost->computes ? 2 : MAX_STAGES);
    int sums_room = gemm_reuses_stages(p, c) ? room : room - (fewest + !c->overlapped) * cost->stage_bytes;
    Layout layout = atom_sums(c->atom);
    int pieces = c->tile[COLUMN] / c->groups[COLUMN] / layout_extent(&layout, COLUMN);
    for (c->chunks = 1; staging_bytes(p, c) > sums_room || pieces % c->chunks; c->chunks++)
        if (c->overlapped || c->splits > 1 || c->chunks >= pieces)
            return false;
    assert(cost->stage_bytes);
    c->stages =
        (int)min64((room - (gemm_reuses_stages(p, c) ? 0 : staging_bytes(p, c))) / cost->stage_bytes, most);

    int columns = c->chunks > 1 ? c->tile[COLUMN] / c->groups[COLUMN] / c->chunks : c->tile[COLUMN];
    if (p->span && (c->swapped ? c->tile[ROW] : columns) % p->span)
        return false;

    double sums = (double)p->products.len * c->tile[ROW] * c->tile[COLUMN] * c->groups[DEPTH] /
                  gemm_consumers(c) * type_size(p->type) / 4;
    sums *= c->atom->traits & ATOM_SHORT_SUMS ? 2 : 1;
    int threads =
        (int)round_up((int64_t)gemm_threads(c) * c->together, (int64_t)h->simds * c->atom->wave_size);
    int registers = (int)min64(max64(h->registers, MIN_REGISTERS) / threads / REGISTER_UNIT * REGISTER_UNIT,
                               MAX_THREAD_REGISTERS);
    return c->stages >= fewest && threads <= MAX_RESIDENT_THREADS && (!c->overlapped || tiles > c->blocks) &&
           (!c->specialized || tiles < INT32_MAX / 2) &&
           sums + cost->registers + OTHER_REGISTERS + (c->chunks > 1 ? CHUNK_REGISTERS : 0) <= registers;
}

/* Of things that overlap, but not quite. */
static double overlap(double a, double b)
{
    return sqrt(sqrt(a * a * a * a + b * b * b * b));
}

static double product_clocks(const Search *s, const GemmConfig *c)
{
    const double without_async =
        0.62; /* the share of the rate that the older instructions reach, where there are newer */
    enum { PLAIN_RATE = 256 }; /* bytes of sums a clock */
    double work =
        (double)(s->problem.products.len + c->more_taps) * c->tile[ROW] * c->tile[COLUMN] * c->tile[DEPTH];
    if (!c->atom->instruction)
        return work * type_size(s->problem.type) / PLAIN_RATE;
    return work * atom_cost(c->atom, &s->machine->hardware) / s->machine->hardware.matrix_rate /
           (s->has_async_atom && !is_async(c) ? without_async : 1);
}

static double microseconds(const Search *s, const GemmConfig *c, const StepCost *cost)
{
    enum {
        ALONE_PERCENT = 115,
        BARRIER = 60,
        LINE_CLOCKS = 2,
        MIN_STEP = 320,
        GROUP_TURN = 150,
        MAP_START = 1500,
        CLUSTER_START = 400,
        VECTOR_INSTRUCTIONS = 10,
        STORE_BYTES = 32,
        REMOTE_BYTES = 24,
        WAVE_LATENCY = 3
    };
    const GemmProblem *p = &s->problem;
    const Hardware *h = &s->machine->hardware;
    double shares = (double)gemm_tiles(p, c) * c->splits;
    double each = ceil(shares / h->processors), together = fmin(c->together, each);
    double waves = (double)gemm_consumers(c) / c->atom->wave_size, steps = gemm_mean_steps(p, c);
    double busy = fmin(shares / h->processors, 1), products = product_clocks(s, c);

    /* A wave that takes several clocks to issue each instruction leaves the others little time to hide them
     * in. */
    double issuing = h->issue_clocks > 2 ? cost->instructions * h->issue_clocks / h->simds : 0;
    double step = (products + issuing) * fmax(h->simds / (together * waves), 1);
    step = overlap(overlap(step, cost->cache / h->cache_rate),
                   overlap(cost->shared / h->shared_rate,
                           cost->instructions * fmax(1.0 / h->simds, WAVE_LATENCY / (together * waves))));
    if (is_async(c) && cost->waits &&
        together * waves <= h->simds) /* its loads and its products take turns */
        step = fmax(step, 2 * products + cost->shared / h->shared_rate);
    if (issuing &&
        together * waves <=
            h->simds) /* no other wave runs while one waits for shared memory, or for its only stage */
        step = step * ALONE_PERCENT / 100 + (c->stages == 1) * LATENCY / together;
    step = fmax(step, fmax(cost->lines * LINE_CLOCKS, c->specialized * MIN_STEP / together));
    step = overlap(step, (c->stages == 1 ? LATENCY + step : (double)LATENCY / (c->stages - 1)) / together);
    step +=
        (!c->specialized ? BARRIER + is_async(c) * GROUP_TURN
                         : (double)GROUP_TURN / (cost->waits ? 1 : 4) / (c->groups[ROW] * c->groups[DEPTH])) /
        together;

    double elements = (double)min64(c->tile[ROW], gemm_extent(p, c, ROW)) *
                      (double)min64(c->tile[COLUMN], gemm_extent(p, c, COLUMN)) / c->splits;
    double staged = (double)staging_bytes(p, c) * c->chunks, operands = 0;
    for (int i = 0; i < p->operand_count; i++)
        operands += fmin((double)p->shape.batch * (double)p->operands[i].extents[ROW] * (double)p->shape.k,
                         (double)p->operands[i].instr->shape->count) *
                    p->operands[i].storage.size;
    double moved = fmax((s->spec->plan.bytes - operands) / (double)s->spec->plan.count,
                        p->output_size); /* for each element */
    double staging =
        staged / h->shared_rate *
            (gemm_side(c, p->output_side) == ROW && gemm_narrows_early(p, c) && type_size(p->narrow_type) < 4
                 ? 3
                 : 1.5) +
        2 * BARRIER * c->chunks + (c->splits > 1) * (staged / REMOTE_BYTES + 2 * CLUSTER_START);
    double finishers = c->overlapped ? HELPER_WAVES : waves, lanes = staging_lanes(p, c),
           vectors = (double)c->tile[ROW] * c->tile[COLUMN] / lanes / c->atom->wave_size / c->splits;
    double issued =
        vectors * (VECTOR_INSTRUCTIONS + lanes * (p->instructions + c->groups[DEPTH] * c->splits - 1));
    double waiting =
        vectors / finishers / staging_turns(p, c) * (moved > 1.2 * p->output_size ? LATENCY : BARRIER);
    double scattering = 1 + 0.25 * fmax(LINE_BYTES / (double)(staging_run(p, c) * p->output_size) - 1, 0);
    double throughput = fmax(elements * moved / STORE_BYTES * scattering, issued / h->simds),
           alone = fmax(throughput, waiting + 2 * issued / finishers);

    double main = steps * step, tile = main + staging + (c->specialized ? 0 : LATENCY / together);
    if (c->overlapped)
        tile = overlap(tile, staging + alone) + alone / 3 / each;
    else
        tile = fmax(tile + throughput / together, (tile + alone) / together);
    double memory = p->copies * s->spec->plan.bytes / h->bytes_per_microsecond / fmin(1.5 * busy, 1);
    return overlap((each * tile) / h->clock_mhz, memory) +
           (START + c->specialized * MAP_START + c->clustered * CLUSTER_START) / h->clock_mhz;
}

static int64_t panels_deep(const GemmConfig *c)
{
    return ceil_div((int64_t)c->tile[DEPTH] * type_size(c->atom->operands[0]), PANEL_BYTES);
}

/* Configurations that differ in little more than their stages would time alike. */
static bool is_like(const GemmConfig *a, const GemmConfig *b)
{
    return a->atom == b->atom && a->tile[a->swapped] == b->tile[b->swapped] &&
           a->tile[!a->swapped] == b->tile[!b->swapped] && a->overlapped == b->overlapped &&
           a->more_taps == b->more_taps && a->clustered == b->clustered && a->splits == b->splits &&
           (!is_async(a) || (panels_deep(a) == panels_deep(b) && a->groups[DEPTH] == b->groups[DEPTH])) &&
           (!is_async(a) || a->together == b->together);
}

static void keep(Search *s, GemmConfig c)
{
    int at = 0;
    while (at < s->best.len && !is_like(&s->best.at[at], &c))
        at++;
    if (at == s->best.len && at < s->wanted)
        PUSH(s->arena, s->best, c);
    else if (c.microseconds >= s->best.at[at = (int)min64(at, s->best.len - 1)].microseconds)
        return;
    for (; at > 0 && s->best.at[at - 1].microseconds > c.microseconds; at--)
        s->best.at[at] = s->best.at[at - 1];
    s->best.at[at] = c;
}

/* Whether its products, or its loads, alone take longer than all of the last configuration that is kept. */
static bool is_hopeless(const Search *s, const GemmConfig *c)
{
    const GemmProblem *p = &s->problem;
    const Hardware *h = &s->machine->hardware;
    if (s->best.len < s->wanted)
        return false;
    double rows = (double)min64(c->tile[ROW], gemm_extent(p, c, ROW)) +
                  (double)min64(c->tile[COLUMN], gemm_extent(p, c, COLUMN)) / 2,
           bytes = rows * (double)min64(c->tile[DEPTH], gemm_extent(p, c, DEPTH)) *
                   (double)min64(p->operands[0].storage.size, p->operands[1].storage.size);
    double each = ceil((double)gemm_tiles(p, c) * c->splits / h->processors),
           clocks = each * gemm_mean_steps(p, c) * fmax(product_clocks(s, c), bytes / h->cache_rate);
    return (START + clocks) / h->clock_mhz > s->best.at[s->best.len - 1].microseconds;
}

static void consider(Search *s, GemmConfig c)
{
    StepCost cost = {0};
    if (is_hopeless(s, &c))
        return;
    for (int i = 0; i < s->problem.operand_count + c.more_taps; i++)
        if (!add_operand(s, &c, (int)min64(i, s->problem.operand_count - 1), &cost))
            return;
    for (c.together = 1; c.together <= (is_async(&c) ? 2 : 4); c.together *= 2) {
        if (fit(s, &c, &cost)) {
            c.microseconds = microseconds(s, &c, &cost);
            keep(s, c);
        }
    }
}

/* Whether half of it would cover the problem too. `least` is the size that every configuration has. */
static bool is_wasteful(const Search *s, const GemmConfig *c, int dim, int least)
{
    return c->tile[dim] > least && c->tile[dim] >= 2 * gemm_extent(&s->problem, c, dim);
}

/* Where the tiles are too few, a cluster can share the depth of a larger one, and load less in all. */
static void search_splits(Search *s, GemmConfig c)
{
    /* A cluster lies within one group of multiprocessors, so those of four leave some unused. */
    const double usable = 0.91;
    const Hardware *h = &s->machine->hardware;
    int64_t tiles = gemm_tiles(&s->problem, &c), steps = gemm_steps(&s->problem, &c);
    if (!c.specialized || s->problem.ragged)
        return;
    for (c.splits = 2; c.splits <= h->cluster_blocks; c.splits *= 2)
        if ((double)tiles * c.splits <= h->processors * (c.splits > 2 ? usable : 1) &&
            ceil_div(steps, c.splits) * (c.splits - 1) < steps)
            consider(s, c);
}

static void search_ways(Search *s, GemmConfig c)
{
    bool may_cluster =
        s->machine->copies & COPY_MULTICAST && s->machine->hardware.processors > 1 &&
        (s->problem.ragged != RAGGED_ROWS || c.swapped); /* neighbouring rows may have different groups */
    search_splits(s, c);
    for (int way = 0; way < (!c.specialized ? 1 : may_cluster ? 4 : 2); way++) {
        c.overlapped = way & 1;
        c.clustered = way & 2;
        /* A lone group would leave the units idle between its steps, so two may share the depth. */
        int most = c.groups[ROW] == 1 && c.tile[DEPTH] * type_size(c.atom->operands[0]) > PANEL_BYTES ? 2 : 1;
        for (c.groups[DEPTH] = 1; c.groups[DEPTH] <= most; c.groups[DEPTH]++)
            consider(s, c);
    }
}

static void search_async(Search *s, GemmConfig c)
{
    enum { MAX_GROUPS = 3, MIN_COLUMNS = 16, MAX_PANELS = 4 };
    int rows = layout_extent(&c.atom->c, ROW), size = type_size(c.atom->operands[0]),
        least = atom_depth(c.atom);
    /* Short sums are added up after each panel. */
    int deepest = PANEL_BYTES / size * (c.atom->traits & ATOM_SHORT_SUMS ? 1 : MAX_PANELS);
    c.groups[COLUMN] = c.groups[DEPTH] = 1;
    c.specialized = s->mappable;
    for (c.tile[DEPTH] = least; c.tile[DEPTH] <= deepest && !is_wasteful(s, &c, DEPTH, least);
         c.tile[DEPTH] *= 2) {
        for (int shape = 0; shape < 2 * MAX_GROUPS; shape++) {
            c.groups[ROW] = 1 + shape / 2;
            c.tile[ROW] = c.groups[ROW] * rows * (1 + shape % 2);
            for (c.tile[COLUMN] = MIN_COLUMNS;
                 c.tile[COLUMN] <= MAX_ASYNC_COLUMNS && c.tile[ROW] <= MAX_ASYNC_COLUMNS;
                 c.tile[COLUMN] += MIN_COLUMNS)
                if (!is_wasteful(s, &c, ROW, rows) && !is_wasteful(s, &c, COLUMN, 2 * MIN_COLUMNS))
                    search_ways(s, c);
        }
    }
}

static void consider_taps(Search *s, GemmConfig c)
{
    enum { MAX_TAPS = 7 };
    const GemmProblem *p = &s->problem;
    if (!p->features || p->features % c.tile[DEPTH] || p->line.size > MAX_TAPS || c.swapped ||
        !loader_of(s, &c, 0).bounded)
        return;
    c.more_taps = (int)p->line.size - 1;
    consider(s, c);
}

static void search_waves(Search *s, GemmConfig c)
{
    enum { SIZES = 4, GROUPS = 4, PLAIN_DEPTH = 8, MIN_TILE = 16 };
    Layout sums = atom_sums(c.atom);
    int least[] = {layout_extent(&sums, ROW), layout_extent(&sums, COLUMN),
                   c.atom->instruction ? atom_depth(c.atom) : PLAIN_DEPTH};
    /* Each digit of the number is the logarithm of a wave's repetitions, or of a number of waves. */
    for (int number = 0; number < SIZES * SIZES * SIZES * GROUPS * GROUPS * GROUPS; number++) {
        bool useful = true;
        for (int dim = ROW, rest = number; dim <= DEPTH; dim++, rest /= SIZES * GROUPS) {
            c.groups[dim] = 1 << rest % GROUPS;
            c.tile[dim] = c.groups[dim] * least[dim] << rest / GROUPS % SIZES;
            useful &= !is_wasteful(s, &c, dim, (int)max64(least[dim], MIN_TILE));
        }
        if (useful && gemm_consumers(&c) <= MAX_THREADS) {
            consider(s, c);
            consider_taps(s, c);
        }
    }
}

GemmConfigs gemm_configs(Arena *arena, const Machine *machine, const KernelSpec *spec, int count)
{
    Search s = {arena, machine, spec, gemm_problem(arena, spec), .mappable = true, .wanted = count};
    const Instr *first = s.problem.products.at[0];
    const MatrixAtom *async = machine_atom(machine, first, true),
                     *usual = machine_atom(machine, first, false);
    s.has_async_atom = async;
    for (int i = 0; async && i < s.problem.operand_count; i++)
        s.mappable &= loader_can_map(machine, gemm_operand(&s.problem, &(GemmConfig){.specialized = true}, i),
                                     async->operands[s.problem.operands[i].side]);
    for (int swapped = 0; swapped < 2; swapped++) {
        if (async && (!swapped || async->operands[0] == async->operands[1]))
            search_async(&s, (GemmConfig){async, .swapped = swapped, .splits = 1});
        for (const MatrixAtom *atom = usual; atom; atom = machine_next_shape(machine, atom))
            if (!swapped || atom->operands[0] == atom->operands[1])
                search_waves(&s, (GemmConfig){atom, .swapped = swapped, .splits = 1});
    }
    assert(s.best.len);
    return s.best;
}

bool gemm_is_worth_timing(Arena *arena, const KernelSpec *spec, const GemmConfig *c)
{
    enum { MIN_WORK = 1 << 14, NARROW = 256, FEW_FEATURES = 32, DEEPEST = 8192 };
    const Instr *product = spec->plan.heroes.at[0];
    GemmShape shape = dims_gemm_shape(arena, product);
    if (!c->atom->instruction || (double)product->shape->count * (double)shape.k < MIN_WORK)
        return false;
    if (c->specialized || (is_async(c) && !(c->atom->traits & ATOM_TF32)))
        return true;
    if (product->op == OP_CONVOLUTION) /* a library is weak only where there are few features */
        return shape.k / max64(ints_product(attr_ints(product, A_SIZE)), 1) < FEW_FEATURES &&
               shape.k <= DEEPEST;
    return shape.k <= DEEPEST && min64(min64(shape.m, shape.n), shape.k) <= NARROW;
}
