/* Between the schedule, which says what kernels it needs, and the back end, which makes them. */
#ifndef CODEGEN_KERNEL_H
#define CODEGEN_KERNEL_H

#include "codegen/codegen.h"
#include "engine/plan.h"

/* A kernel's buffers are the body's parameters, then each leaf of its outputs that does not
 * overwrite a parameter, then its scratch buffers. */
typedef struct {
    const Computation *body;
    InstrVec outputs;
    KernelPlan plan;
    const int *overwrites; /* for each leaf of the outputs: a parameter's number, or -1 */
    int buffer_count;
    bool merges;   /* of a sort's two kernels: the pass that merges, not the one that gathers */
    bool fallback; /* it stands in for a library call, so it is seldom loaded */
} KernelSpec;

typedef VEC(KernelSpec) KernelSpecs;

/* Fills in the program but for its objects and the launch dimensions of its kernels, and gives a
 * spec for each kernel. The specs live in the module's arena. */
bool schedule_module(const RuleSet *rules, Module *module, Program *program, KernelSpecs *specs, Diag *diag);

/* The type of the positions that a sort of rows of this length keeps. */
static inline ElemType sort_position_type(int64_t length)
{
    return length < INT32_MAX / 4 ? TYPE_S32 : TYPE_S64;
}

#endif
