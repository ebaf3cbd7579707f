/* The generated gemm, which also runs convolutions. gemm_config.c ranks the ways to tile a problem, gemm.c
 * emits one of them, and gemm_epilogue.c takes the sums from there to the outputs. */
#ifndef CODEGEN_KERNELS_GEMM_PROBLEM_H
#define CODEGEN_KERNELS_GEMM_PROBLEM_H

#include "base/checked.h"
#include "codegen/kernel.h"
#include "codegen/tile/operand.h"
#include "codegen/tile/shared.h"
#include "hlo/dims.h"

enum { DEPTH = 2, HELPER_WAVES = 3, MAX_ASYNC_COLUMNS = 256, MAX_GEMM_OPERANDS = 2 * MAX_PRODUCTS };

/* Products of one shape, which may share an operand. */
typedef struct {
    InstrVec products;
    GemmShape shape;
    int copies;    /* of all this, on other buffers */
    ElemType type; /* of the sums */
    Operand operands[MAX_GEMM_OPERANDS];
    Operand taps[2]; /* the operands as tensor maps give them, if the first has images */
    int operand_count, operand_of[MAX_PRODUCTS][2];
    int span;         /* as in KernelPlan */
    int output_side;  /* the one whose rows are neighbours in the first output */
    int output_size;  /* of the widest element that the epilogue stores */
    int instructions; /* of the epilogue */
    /* What narrows each sum before it waits in shared memory: a convert, after factors that are scalars. */
    InstrVec narrowing[MAX_PRODUCTS];
    ElemType narrow_type;
    /* Of a convolution whose taps along its last dimension can share a tile of the input: that dimension's
     * window and extent, and the features of a tap. Otherwise zeros. */
    WindowDim line;
    int64_t width, features;
    RaggedMode ragged;
    int64_t groups; /* of a ragged dot */
} GemmProblem;

struct GemmConfig {
    const MatrixAtom *atom;
    bool swapped;  /* a tile's rows are the right operand's */
    int tile[3];   /* rows, columns and depth, of a block's step */
    int groups[3]; /* among which it divides those */
    int stages;
    /* If not 0, a step takes so many more taps of a convolution. Neighbouring taps read neighbouring rows, so
     * one tile of the input serves all. Its last rows then only serve those before them, and have no result.
     */
    int more_taps;
    bool specialized; /* a producer wave loads, and blocks are persistent */
    bool overlapped;  /* helper waves run a tile's epilogue during the next tile's products */
    bool clustered;   /* two blocks have the same columns, and each loads half of them */
    int splits;       /* blocks that share a tile's depth, as a cluster; they have no other tile */
    int chunks;       /* of columns, which pass through shared memory one after another */
    int together;     /* blocks on a multiprocessor */
    int64_t blocks;
    double microseconds;
};

GemmProblem gemm_problem(Arena *arena, const KernelSpec *spec);

/* The side of the products that runs along a dimension of the tile, and the other way round. */
static inline int gemm_side(const GemmConfig *config, int dim)
{
    return dim ^ config->swapped;
}

static inline const Operand *gemm_operand(const GemmProblem *problem, const GemmConfig *config, int number)
{
    return config->specialized && problem->taps[0].in_taps ? &problem->taps[number]
                                                           : &problem->operands[number];
}

/* Along the depth, of one tap. */
static inline int64_t gemm_extent(const GemmProblem *problem, const GemmConfig *config, int dim)
{
    return dim == DEPTH             ? gemm_operand(problem, config, 0)->extents[COLUMN]
           : gemm_side(config, dim) ? problem->shape.n
                                    : problem->shape.m;
}

/* From one tile to the next. */
static inline int gemm_tile_stride(const GemmConfig *config, int dim)
{
    return config->tile[dim] - (dim == ROW ? config->more_taps : 0);
}

static inline int64_t gemm_tiles_along(const GemmProblem *problem, const GemmConfig *config, int dim)
{
    if (problem->ragged == RAGGED_ROWS && dim == gemm_side(config, 0))
        return problem->shape.m / config->tile[dim] + problem->groups + 1;
    return round_up(ceil_div(gemm_extent(problem, config, dim), gemm_tile_stride(config, dim)),
                    dim == ROW && config->clustered ? 2 : 1);
}

static inline int64_t gemm_steps(const GemmProblem *problem, const GemmConfig *config)
{
    return problem->shape.k / gemm_extent(problem, config, DEPTH) * gemm_tiles_along(problem, config, DEPTH) /
           (1 + config->more_taps);
}

static inline int64_t gemm_tiles(const GemmProblem *problem, const GemmConfig *config)
{
    return problem->copies * problem->shape.batch * gemm_tiles_along(problem, config, ROW) *
           gemm_tiles_along(problem, config, COLUMN);
}

static inline int gemm_consumers(const GemmConfig *config)
{
    return config->groups[ROW] * config->groups[COLUMN] * config->groups[DEPTH] * atom_threads(config->atom);
}

/* Of one block in one tile, on average. */
static inline double gemm_mean_steps(const GemmProblem *problem, const GemmConfig *config)
{
    double steps = (double)ceil_div(gemm_steps(problem, config), config->splits);
    return problem->ragged == RAGGED_DEPTH ? steps / (double)problem->groups + 1 : steps;
}

static inline int gemm_threads(const GemmConfig *config)
{
    return gemm_consumers(config) +
           config->atom->wave_size * (config->specialized + config->overlapped * HELPER_WAVES);
}

static inline ElemType gemm_operand_type(const GemmProblem *problem, const GemmConfig *config, int side)
{
    return config->atom->instruction ? config->atom->operands[side] : problem->type;
}

/* Whether two products are one of twice the columns, since their tiles follow each other in shared memory as
 * the halves of a larger one would. Their common operand is then read once. */
static inline bool gemm_joins_products(const GemmProblem *p, const GemmConfig *c)
{
    if (p->products.len != 2 || !c->specialized || c->swapped || p->operand_count != 3 ||
        p->operand_of[1][0] != p->operand_of[0][0] ||
        p->operands[1].storage.minor != p->operands[2].storage.minor)
        return false;
    int size = type_size(c->atom->operands[1]);
    return 2 * c->tile[COLUMN] <= MAX_ASYNC_COLUMNS &&
           c->tile[COLUMN] * c->tile[DEPTH] * size % TILE_ALIGNMENT == 0 &&
           (p->operands[1].storage.minor == ROW ? c->tile[COLUMN] * size % PANEL_BYTES == 0
                                                : c->tile[DEPTH] * size <= PANEL_BYTES);
}

/* Partial sums stay wide. */
static inline bool gemm_narrows_early(const GemmProblem *problem, const GemmConfig *config)
{
    return problem->narrow_type && config->groups[DEPTH] == 1 && config->splits == 1;
}

/* Whether the sums can wait where the operands were, since no other tile is on its way there. */
static inline bool gemm_reuses_stages(const GemmProblem *problem, const GemmConfig *config)
{
    return !config->overlapped && config->blocks >= gemm_tiles(problem, config);
}

#endif
