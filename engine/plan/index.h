/* Symbolic positions in arrays. An Index is a row-major offset, written as a constant plus integer
 * multiples of atoms, each with a known range:
 *
 *     4 * thread + lane                        an element of f32[6272,768]
 *     4 * (thread % 192) + lane                the element of a bias f32[768] broadcast along it
 *
 * Ranges let division and remainder simplify, which is how fusion learns that a reshape and a
 * broadcast lead back to the same row, and how codegen learns that four loads are one vector.
 * Indexes are interned: equal forms are the same pointer. */
#ifndef ENGINE_PLAN_INDEX_H
#define ENGINE_PLAN_INDEX_H

#include "hlo/graph.h"

typedef struct Index Index;

typedef enum {
    ATOM_VARIABLE,
    ATOM_DIGIT, /* operand / divisor % modulus, where the operand is never negative; modulus 0 is none */
    ATOM_CLAMP, /* the operand, clamped to [min, max] */
} AtomKind;

typedef struct {
    AtomKind kind;
    int id;
    int64_t min, max;
    const Index *operand;
    int64_t divisor, modulus;
    unsigned tags;      /* the union of those of the variables in it; their meaning is the caller's */
    void *payload;      /* of a variable, for the caller */
    const Index *alone; /* the index that is just this atom */
    /* What index_sample last found, and the complement of the tags that it was for. Atoms share operands, so
     * following every path would take exponential time. */
    int64_t sample;
    unsigned sampled_tags;
} Atom;

typedef struct {
    const Atom *atom;
    int64_t factor;
} Term;

struct Index {
    int64_t constant, min, max;
    const Term *at; /* by the id of their atoms */
    int len;
    unsigned tags;
};

typedef struct {
    Arena *arena;
    Map indexes, atoms;
    const Index *zero;
    int atom_count;
} IndexPool;

const Index *index_constant(IndexPool *pool, int64_t value);
/* A new variable from 0 to extent - 1. */
const Index *index_variable(IndexPool *pool, int64_t extent, unsigned tags, void *payload);
/* a + factor * b */
const Index *index_add(IndexPool *pool, const Index *a, int64_t factor, const Index *b);
/* factor * a + constant */
const Index *index_affine(IndexPool *pool, int64_t factor, const Index *a, int64_t constant);
/* Both round toward minus infinity, and need a positive divisor. */
const Index *index_div(IndexPool *pool, const Index *a, int64_t divisor);
const Index *index_mod(IndexPool *pool, const Index *a, int64_t divisor);
const Index *index_clamp(IndexPool *pool, const Index *a, int64_t low, int64_t high);
/* The terms of `a` that have none of the tags, without its constant. */
const Index *index_without(IndexPool *pool, const Index *a, unsigned tags);

/* The coordinate along one dimension. */
const Index *index_coordinate(IndexPool *pool, const Index *offset, Ints dims, int d);
/* The sum of each coordinate of `offset` times a stride. */
const Index *index_restride(IndexPool *pool, const Index *offset, Ints dims, const int64_t *strides);
/* The offset in an array of `dims` of the position that `offset` has among its dimensions `subset`. */
const Index *index_spread(IndexPool *pool, const Index *offset, Ints dims, Ints subset);

/* Where a view (see instr_is_view) reads its operand. */
const Index *index_through_view(IndexPool *pool, const Instr *view, const Index *offset);

/* Where an element of a transpose's operand ends up. */
const Index *index_into_transpose(IndexPool *pool, const Instr *transpose, const Index *offset);

/* Where a concatenate reads the operand that has `length` of each `whole` elements, from `start` on. An
 * offset in another operand is clamped to this one. */
const Index *index_in_part(IndexPool *pool, const Index *offset, int64_t whole, int64_t start,
                           int64_t length);

/* The greatest divisor of `limit` that always divides the index. */
int64_t index_known_multiple(const Index *index, int64_t limit);
/* The value when the variables with any of the tags are 1 and the others 0. */
int64_t index_sample(const Index *index, unsigned tags);

#endif
