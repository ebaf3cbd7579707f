/* Fusion works on one computation in four steps, and changes the graph only in the last:
 *
 *  1. group.c decides which values are stored. Each of those starts a group, which also holds
 *     the producers that are computed on demand. This step is one pass and needs no cost model.
 *  2. merge.c joins a group with a producer or a sibling where the planner says that one kernel
 *     beats two. That is how a residual add, two reductions and a normalization become one row kernel.
 *  3. rematerialize.c has kernels compute a large value again where that beats storing and reading it.
 *     The groups that it changes, and their readers, go through step 2 once more.
 *  4. rebuild.c builds a fusion instruction for each group.
 *
 * Each decision of the first three steps is a firing: of fuse_producers, merge_kernels and rematerialize.
 * Without any, step 4 gives each operation a kernel of its own, which is the firing of make_kernels. That one
 * is counted first, so that the fuel may end at any decision and the graph still shows those before it. */
#ifndef ENGINE_FUSION_INTERNAL_H
#define ENGINE_FUSION_INTERNAL_H

#include "engine/pass.h"
#include "engine/plan/plan.h"

/* An address takes two scalar registers, and a wave of an AMD GPU has about a hundred. */
enum { MAX_MERGED_BUFFERS = 40 };

typedef struct Group Group;
typedef VEC(Group *) GroupVec;

struct Group {
    bool kernel;      /* otherwise it is one instruction that stays as it is */
    bool alone;       /* it must not be merged */
    bool settled;     /* step 2 has seen it as it is */
    InstrVec members; /* in operand order; a cheap producer may be a member of many groups */
    InstrVec outputs; /* the members that are stored */
    InstrVec inputs;  /* the other values that it reads */
    KernelKind kind;
    int64_t count, rows; /* as in its plan */
    double microseconds; /* 0 until it has been planned */
    int position;        /* in Fuser.order */
    Group *merged_into;
    int stamp, tried; /* for merge.c */
};

/* What a group would become. */
typedef struct {
    Group *group;
    InstrVec members, outputs; /* they may be in the scratch arena */
    KernelPlan plan;
} Draft;

typedef struct {
    int position;     /* in the computation */
    bool emittable;   /* codegen can compute it inside a kernel */
    bool stored;      /* it is in memory, and `group` puts it there */
    bool on_demand;   /* kernels that may fuse it compute it themselves */
    KernelKind kind;  /* that it needs to itself */
    Group *group;     /* use group_of */
    GroupVec readers; /* use group_resolve on each */
    int stamp;
    Instr *copy;   /* what stands for it in the body being built */
    Instr *result; /* what stands for it in the rebuilt computation */

    /* How the users in step 1 reach it. */
    Instr *owner; /* the root of the one group that wants it, unless `shared` */
    bool shared;  /* several groups want it, or one does at several positions */
    uint64_t path;
    double times;
    int depth;       /* below the root, at most */
    int size;        /* of the group that it is the root of */
    bool pinned;     /* for the moment, it must be read from memory */
    bool duplicated; /* it may be a member of several groups */
} Facts;

typedef struct {
    PassContext *context;
    const RuleSet *rules;
    Hardware hardware;
    Computation *computation;
    InstrVec instrs; /* as it was */
    Arena arena, scratch;
    const int *numbers; /* each instruction's position in the computation, by Instr.id */
    Facts *facts;       /* by position */
    GroupVec order;     /* a valid schedule; NULL where a group was merged away */
    int stamp, round;
} Fuser;

void fusion_group(Fuser *f);
void fusion_merge(Fuser *f);
/* Whether it changed anything. */
bool fusion_rematerialize(Fuser *f);
void fusion_explain(Fuser *f);
const char *group_why_unmerged(Fuser *f, Group *early, Group *late);

/* ---- sets.c: a group's instructions, which are kept in the computation's order. */

void fusion_sort(Fuser *f, InstrVec instrs);
/* The union of two sets, and the members on which the outputs depend. Both are in f->scratch. */
InstrVec fusion_join(Fuser *f, InstrVec a, InstrVec b);
InstrVec fusion_needed(Fuser *f, InstrVec members, InstrVec outputs);
void draft_adopt(Fuser *f, const Draft *draft);
/* Sets what the group keeps of its plan, unless that is known. */
void group_plan(Fuser *f, Group *group);
/* Sets group->inputs from its members. */
void group_find_inputs(Fuser *f, Group *group);

static inline Facts *facts_of(const Fuser *f, const Instr *instr)
{
    return &f->facts[f->numbers[instr->id]];
}

static inline Group *group_resolve(Group *group)
{
    while (group && group->merged_into)
        group = group->merged_into;
    return group;
}

/* NULL for what is there from the start, such as a parameter. */
static inline Group *group_of(const Fuser *f, const Instr *instr)
{
    Facts *facts = facts_of(f, instr);
    return facts->group = group_resolve(facts->group);
}

#endif
